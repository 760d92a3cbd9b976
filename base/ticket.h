/* Tickets: the handles that callers hold, kept apart from the objects that they stand for.
 *
 * An object's memory is reused as soon as it ends, while its ticket stays cancelled until thousands
 * of others have been issued. So a handle that is used after its end is noticed, and does not reach
 * the next owner of that memory.
 *
 * The owner of a set of tickets keeps issuing and cancelling apart. Any thread may read one. */
#ifndef ORR_BASE_TICKET_H
#define ORR_BASE_TICKET_H

#include "base/vec.h"

typedef struct orr_ticket {
    _Atomic(void *) object; /* NULL once it is cancelled. */
} orr_ticket;

/* Zeroed, it is empty. */
typedef struct orr_tickets {
    ORR_VEC(orr_ticket *) blocks;
    size_t live;
    size_t next; /* Goes round all of the blocks. */
} orr_tickets;

orr_status orr_ticket_issue(orr_heap *heap, orr_tickets *tickets, void *object,
                            orr_ticket **ticket);

/* Sets `*ticket` to NULL, and does nothing if it is so already. */
void orr_ticket_cancel(orr_tickets *tickets, orr_ticket **ticket);

void orr_tickets_free(orr_tickets *tickets);

/* For a call that ends a handle. It leaves the message alone, which may say why the handle ended.
 */
static inline bool orr_ticket_is_live(const void *handle)
{
    const orr_ticket *ticket = handle;
    return ticket != NULL && atomic_load_explicit(&ticket->object, memory_order_relaxed) != NULL;
}

/* For orr_ticket_object(). */
void orr_ticket_explain(const void *handle, const char *call, const char *name);

/* What a caller's handle stands for. NULL, with a message that names the public function `call` and
 * its parameter `name`, if the handle is NULL or has ended. */
static inline void *orr_ticket_object(const void *handle, const char *call, const char *name)
{
    const orr_ticket *ticket = handle;
    void *object =
        ticket != NULL ? atomic_load_explicit(&ticket->object, memory_order_relaxed) : NULL;
    if (ORR_UNLIKELY(object == NULL)) {
        orr_ticket_explain(handle, call, name);
    }
    return object;
}

#endif

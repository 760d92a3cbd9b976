/* Which callbacks a thread is inside.
 *
 * The library calls back while it holds locks, or is half way through a change. A call from there
 * into the same database would wait for its own thread, so each public function that takes a lock
 * looks here first. A database is known by its heap, which every layer has. */
#ifndef ORR_BASE_CALLBACK_H
#define ORR_BASE_CALLBACK_H

#include "base/error.h"

/* Lives on the stack of the thread that calls back. */
typedef struct orr_callback_scope {
    const void *heap;
    const char *name; /* For messages: "a skip handler". */
    const void *lent; /* The one transaction that the callback may use, or NULL. */
    bool is_hook;     /* The allocator or the log, which can run under even the innermost locks. */
    const void *results; /* The orr_results that its caller is filling, or NULL. */
    const struct orr_callback_scope *outer;
} orr_callback_scope;

extern ORR_HOT_THREAD_LOCAL const orr_callback_scope *orr_innermost_callback;

/* How many callbacks and iterations it is inside, of any database. With none, nothing is refused
 * for being called from where it is. */
extern ORR_HOT_THREAD_LOCAL size_t orr_enclosures;

static inline void orr_callback_enter(orr_callback_scope *scope)
{
    scope->outer = orr_innermost_callback;
    orr_innermost_callback = scope;
    orr_enclosures++;
}

static inline void orr_callback_leave(const orr_callback_scope *scope)
{
    orr_innermost_callback = scope->outer;
    orr_enclosures--;
}

/* For the two functions below. */
orr_status orr_callback_check(const void *heap, const void *through, bool only_hooks,
                              const char *call);

/* Refuses the public function `call` from a callback of this database, unless it is made `through`
 * the transaction that the callback was lent. `through` may be NULL. */
static inline orr_status orr_refuse_in_callback(const void *heap, const void *through,
                                                const char *call)
{
    return ORR_LIKELY(orr_innermost_callback == NULL)
               ? ORR_OK
               : orr_callback_check(heap, through, false, call);
}

/* For a call that takes only the innermost locks. */
static inline orr_status orr_refuse_in_hook(const void *heap, const char *call)
{
    return ORR_LIKELY(orr_innermost_callback == NULL) ? ORR_OK
                                                      : orr_callback_check(heap, NULL, true, call);
}

#endif

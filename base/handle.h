/* Handles: the pointers that callers hold, kept apart from the objects that they stand for.
 *
 * An object's memory is reused as soon as it ends, while its handle stays closed until thousands
 * of others have been opened. So a handle that is used after its end is noticed, and does not reach
 * the next owner of that memory.
 *
 * The owner of a set of handles keeps opening and closing apart. Any thread may read one. */
#ifndef ORR_BASE_HANDLE_H
#define ORR_BASE_HANDLE_H

#include "base/vec.h"

typedef struct orr_handle {
    _Atomic(void *) object; /* NULL once it is closed. */
} orr_handle;

/* Zeroed, it is empty. */
typedef struct orr_handle_table {
    ORR_VEC(orr_handle *) blocks;
    size_t live;
    size_t next; /* Goes round all of the blocks. */
} orr_handle_table;

orr_status orr_handle_open(orr_heap *heap, orr_handle_table *handles, void *object,
                           orr_handle **handle);

/* Sets `*handle` to NULL, and does nothing if it is so already. */
void orr_handle_close(orr_handle_table *handles, orr_handle **handle);

void orr_handle_table_free(orr_handle_table *handles);

/* For a call that ends a handle. It leaves the message alone, which may say why the handle ended.
 */
static inline bool orr_handle_is_live(const void *given)
{
    const orr_handle *handle = given;
    return handle != NULL && atomic_load_explicit(&handle->object, memory_order_relaxed) != NULL;
}

/* For orr_handle_object(). */
void orr_handle_explain(const void *given, const char *call, const char *name);

/* What a caller's handle stands for. NULL, with a message that names the public function `call` and
 * its parameter `name`, if the handle is NULL or has ended. */
static inline void *orr_handle_object(const void *given, const char *call, const char *name)
{
    const orr_handle *handle = given;
    void *object =
        handle != NULL ? atomic_load_explicit(&handle->object, memory_order_relaxed) : NULL;
    if (ORR_UNLIKELY(object == NULL)) {
        orr_handle_explain(given, call, name);
    }
    return object;
}

#endif

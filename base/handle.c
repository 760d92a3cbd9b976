#include "base/handle.h"

/* The stride is odd, so it meets every handle of a block, and longer than a cache line, so threads
 * that begin together do not share one. */
enum { BLOCK = 4096, STRIDE = 9 };

static orr_status add_block(orr_heap *heap, orr_handle_table *handles)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, &handles->blocks, 1));
    orr_handle *block = ORR_NEW_ARRAY(heap, orr_handle, BLOCK);
    if (block == NULL) {
        return ORR_NO_MEMORY;
    }
    ORR_VEC_PUSH(&handles->blocks, block);
    return ORR_OK;
}

orr_status orr_handle_open(orr_heap *heap, orr_handle_table *handles, void *object,
                           orr_handle **handle)
{
    /* With half of them free, the search is short and a round is long. */
    if (2 * handles->live >= handles->blocks.count * BLOCK) {
        ORR_TRY(add_block(heap, handles));
    }
    orr_handle *found;
    do {
        handles->next = handles->next + 1 < handles->blocks.count * BLOCK ? handles->next + 1 : 0;
        found = &handles->blocks.items[handles->next / BLOCK][handles->next * STRIDE % BLOCK];
    } while (atomic_load_explicit(&found->object, memory_order_relaxed) != NULL);
    atomic_store_explicit(&found->object, object, memory_order_relaxed);
    handles->live++;
    *handle = found;
    return ORR_OK;
}

void orr_handle_close(orr_handle_table *handles, orr_handle **handle)
{
    if (*handle != NULL) {
        atomic_store_explicit(&(*handle)->object, NULL, memory_order_relaxed);
        handles->live--;
        *handle = NULL;
    }
}

void orr_handle_table_free(orr_handle_table *handles)
{
    for (size_t at = 0; at < handles->blocks.count; at++) {
        orr_free(handles->blocks.items[at]);
    }
    ORR_VEC_FREE(&handles->blocks);
}

void orr_handle_explain(const void *given, const char *call, const char *name)
{
    orr_set_message("%s: `%s` %s", call, name, given == NULL ? "is NULL" : "has ended already");
}

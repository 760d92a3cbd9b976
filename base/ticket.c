#include "base/ticket.h"

/* The stride is odd, so it meets every ticket of a block, and longer than a cache line, so threads
 * that begin together do not share one. */
enum { BLOCK = 4096, STRIDE = 9 };

static orr_status add_block(orr_heap *heap, orr_tickets *tickets)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, &tickets->blocks, 1));
    orr_ticket *block = ORR_NEW_ARRAY(heap, orr_ticket, BLOCK);
    if (block == NULL) {
        return ORR_NO_MEMORY;
    }
    ORR_VEC_PUSH(&tickets->blocks, block);
    return ORR_OK;
}

orr_status orr_ticket_issue(orr_heap *heap, orr_tickets *tickets, void *object, orr_ticket **ticket)
{
    /* With half of them free, the search is short and a round is long. */
    if (2 * tickets->live >= tickets->blocks.count * BLOCK) {
        ORR_TRY(add_block(heap, tickets));
    }
    orr_ticket *found;
    do {
        tickets->next = tickets->next + 1 < tickets->blocks.count * BLOCK ? tickets->next + 1 : 0;
        found = &tickets->blocks.items[tickets->next / BLOCK][tickets->next * STRIDE % BLOCK];
    } while (atomic_load_explicit(&found->object, memory_order_relaxed) != NULL);
    atomic_store_explicit(&found->object, object, memory_order_relaxed);
    tickets->live++;
    *ticket = found;
    return ORR_OK;
}

void orr_ticket_cancel(orr_tickets *tickets, orr_ticket **ticket)
{
    if (*ticket != NULL) {
        atomic_store_explicit(&(*ticket)->object, NULL, memory_order_relaxed);
        tickets->live--;
        *ticket = NULL;
    }
}

void orr_tickets_free(orr_tickets *tickets)
{
    for (size_t at = 0; at < tickets->blocks.count; at++) {
        orr_free(tickets->blocks.items[at]);
    }
    ORR_VEC_FREE(&tickets->blocks);
}

void orr_ticket_explain(const void *handle, const char *call, const char *name)
{
    orr_set_message("%s: `%s` %s", call, name, handle == NULL ? "is NULL" : "has ended already");
}

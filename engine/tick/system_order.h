/* A system, and the order and stages in which a set of them runs. The caller guards the lists. */
#ifndef ORR_ENGINE_TICK_SYSTEM_ORDER_H
#define ORR_ENGINE_TICK_SYSTEM_ORDER_H

#include "engine/query/query.h"

#include <orrery/tick.h>

/* What may stand between the names in a system's `before` and `after`. */
#define ORR_NAME_SEPARATORS " ,"

typedef struct orr_system {
    char name[ORR_MAX_NAME + 1];
    uint32_t group;
    uint32_t stage; /* Within its group. A serial system or a sync point has one to itself. */
    orr_chunk_fn *chunk;
    orr_serial_fn *serial;
    void *context;
    const char *before; /* Stored after the struct. */
    const char *after;
    orr_query_state *query; /* Of a chunk system, as are the batches: one for each worker. */
    orr_batch **batches;
    uint32_t batch_count;
    orr_bitset successors; /* By position in name order. */
    uint32_t waiting_for;  /* While they are being sorted. */
    size_t chunk_count;    /* Of its newest run. */
    double chunk_seconds;  /* The mean in the last run that had chunks, or 0. */
    /* The frame writes these, and any thread reads them. */
    _Atomic uint64_t runs;
    _Atomic double last_seconds;
    _Atomic double total_seconds;
    _Atomic double slowest_seconds[2]; /* By period, in turn. */
} orr_system;

typedef ORR_VEC(orr_system *) orr_system_list;

/* Where the system named by `length` bytes is in a list that is sorted by name, or would be. */
bool orr_systems_find(const orr_system_list *by_name, const char *name, size_t length,
                      uint32_t *position);

/* Whether each system that the constraints of `system` name is in the list. */
bool orr_systems_have_named(const orr_system_list *by_name, const orr_system *system);

/* Fills `order`, which has room for all, and gives each system its stage. Unless it `is_final`, a
 * constraint may name a system that is not there. Statuses: ORR_CYCLE, ORR_NOT_FOUND. */
orr_status orr_systems_order(const orr_system_list *by_name, bool is_final, orr_system_list *order);

#endif

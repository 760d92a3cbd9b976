/* Keeping a tick, in two steps. The first does all that can fail, and changes no answer. The second
 * comes once the tick is sure to end. So a fence that fails leaves no trace in the past. */
#ifndef ORR_SPATIAL_PAST_RECORD_H
#define ORR_SPATIAL_PAST_RECORD_H

#include "spatial/past/copies.h"

/* A row whose track changes. */
typedef struct orr_row_plan {
    const orr_chunk_copy *copy;
    uint32_t location;
    uint32_t next;       /* For a track that ends. */
    uint8_t steps;       /* What becomes of it: see spatial/past/record.c. */
    float corner[3];     /* These two are for a track that begins or goes on. */
    orr_node_entry room; /* With the row's category. */
} orr_row_plan;

/* A past, with what its next tick will change. */
typedef struct orr_past_recorder {
    orr_past past;
    uint64_t stamp;    /* The world's, at the newest tick. 0 if any chunk may have changed since. */
    uint64_t versions; /* The sum of the trees', likewise. */

    bool is_prepared;
    uint64_t next_stamp;
    uint64_t next_versions;
    orr_chunk_copies copies;
    ORR_VEC(orr_row_plan) rows;
    /* In the order of those rows. An arrival is given its child when its track is added. */
    orr_node_entries arrivals[ORR_PAST_TREES];
    orr_node_entries moves[ORR_PAST_LEAPS];
} orr_past_recorder;

orr_status orr_past_recorder_create(orr_heap *heap, const orr_rtree_config *config, uint32_t ticks,
                                    double teleport_distance, orr_past_recorder **recorder);

/* NULL is harmless. */
void orr_past_recorder_destroy(orr_past_recorder *recorder);

/* Prepares to keep what the source's trees answer by as `tick`, which follows any that are kept.
 * `stamp` is a new one. After a failure it is not prepared. Statuses: ORR_LIMIT. */
orr_status orr_past_prepare(orr_past_recorder *recorder, const orr_past_source *source,
                            uint64_t tick, uint64_t stamp);

/* Then one of these, before the source changes. Cancelling is harmless at any time. */
void orr_past_publish(orr_past_recorder *recorder, const orr_past_source *source);
void orr_past_cancel(orr_past_recorder *recorder);

#endif

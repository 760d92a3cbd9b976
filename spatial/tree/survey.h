/* Reading all of a tree's nodes, for its statistics or for a visitor, in ways that need not keep a
 * change waiting until the end. */
#ifndef ORR_SPATIAL_TREE_SURVEY_H
#define ORR_SPATIAL_TREE_SURVEY_H

#include "base/bytes.h"
#include "spatial/tree/nodes.h"

/* Zeroed, it has yet to begin. It holds its place by lanes and not by nodes, so the tree may change
 * between two steps. It may then miss some leaves, or count some twice, as a sample would. */
typedef struct orr_tree_survey {
    uint8_t lanes[ORR_MAX_HEIGHT]; /* By level: the first that is not done. */
    size_t leaves;
    size_t entries;
    double leaf_volume;
    double shared_volume;
} orr_tree_survey;

/* Reads a few more nodes. False once it has read the last. */
bool orr_survey_step(orr_tree_survey *survey, const orr_rtree *tree);

/* The bytes of its nodes and its working memory. */
size_t orr_survey_memory(const orr_rtree *tree);

void orr_survey_report(const orr_tree_survey *survey, const orr_rtree *tree, orr_tree_stats *stats);

/* Zeroed but for its first five members, it has yet to begin. */
typedef struct orr_tree_tour {
    orr_node_fn *callback;
    void *context;
    bool (*should_leave)(void *host); /* Asked before each call of `callback`. It may be NULL. */
    void *host;
    orr_heap *heap;

    /* What was left to show when it had to leave the tree, in order. */
    bool is_copying;
    size_t dimensions;
    orr_bytes levels;
    orr_vec64 entities;
    ORR_VEC(float) boxes;
} orr_tree_tour;

/* Shows the tree to the callback, until it should leave. It then copies all the rest, unless there
 * is no memory for that. */
void orr_tour_begin(orr_tree_tour *tour, const orr_rtree *tree);

/* Shows what was copied, and frees it. It does not read the tree. */
void orr_tour_end(orr_tree_tour *tour);

#endif

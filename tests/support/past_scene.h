/* A scene that keeps its past, with a saved copy of each kept tick for brute force. Every call here
 * fails the test unless it succeeds. */
#ifndef ORR_TESTS_PAST_SCENE_H
#define ORR_TESTS_PAST_SCENE_H

#include "tests/support/searches.h"

enum { PAST_SCENE_MOST_TICKS = 12 };

typedef struct saved_tick {
    scene world;
    bool *is_disabled; /* By body. */
} saved_tick;

typedef struct past_scene {
    scene world;
    uint32_t ticks;
    double teleport_distance;
    uint64_t oldest, newest;                 /* The ticks that should be kept, or 0. */
    orr_entity *disabled;                    /* By body: the entity, if that is disabled. */
    saved_tick saved[PAST_SCENE_MOST_TICKS]; /* By tick, in a ring. */
} past_scene;

past_scene past_scene_open(scene_plan plan, uint32_t ticks, double teleport_distance);
void past_scene_close(past_scene *past);

/* Moves some bodies, and then spawns, destroys, tags, disables and enables some. */
void past_scene_change(past_scene *past);

/* Ends the tick, and calls the next. */
void past_scene_fence(past_scene *past);

/* After a fence: saves a copy of its tick, and checks which are kept and the past's invariants. */
void past_scene_note_fence(past_scene *past);

/* Any of scene_pick_filter()'s, as of a kept moment, and sometimes about disabled entities. */
orr_filter past_scene_pick_filter(past_scene *past);

/* The scene that a search with this filter should see. Free it with scene_free_copy(). */
scene past_scene_moment(const past_scene *past, const orr_filter *filter);

#endif

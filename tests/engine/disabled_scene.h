/* A scene in which some bodies are disabled, by themselves or by one of a few parents. */
#ifndef ORR_TESTS_DISABLED_SCENE_H
#define ORR_TESTS_DISABLED_SCENE_H

#include "tests/support/scene.h"

#include <stdlib.h>

enum { PARENTS = 3, CHOICES = 3 };

static const uint32_t choices[CHOICES] = {0, ORR_ONLY_DISABLED, ORR_WITH_DISABLED};

/* It is of `entity` alone, so a body that is spawned again starts enabled. */
typedef struct standing {
    orr_entity entity;
    bool is_off;
    uint32_t parent; /* From 1, or 0. */
} standing;

typedef struct dimmed {
    scene world;
    standing *standings; /* One for each body. */
    standing parents[PARENTS + 1];
} dimmed;

static inline bool is_disabled(const dimmed *self, size_t body)
{
    const standing *own = &self->standings[body];
    return own->entity == self->world.bodies[body].entity &&
           (own->is_off || self->parents[own->parent].is_off);
}

static inline void flip(orr_txn *txn, standing *own)
{
    own->is_off = !own->is_off;
    EXPECT_OK(own->is_off ? orr_disable(txn, own->entity) : orr_enable(txn, own->entity));
}

/* Flips or reparents so many bodies, and now and then flips a parent. A tree places what flips by
 * its current value, so the array stays right only if the tree is up to date. */
static inline void stage_flips(dimmed *self, orr_txn *txn, size_t count)
{
    test_rng *rng = &self->world.rng;
    for (size_t done = 0; done < count; done++) {
        const size_t body = test_below(rng, self->world.plan.count);
        standing *own = &self->standings[body];
        if (own->entity != self->world.bodies[body].entity) {
            *own = (standing){.entity = self->world.bodies[body].entity};
        }
        if (test_below(rng, 4) > 0) {
            flip(txn, own);
        } else {
            own->parent = test_below(rng, PARENTS + 1);
            EXPECT_OK(orr_reparent(txn, own->entity, self->parents[own->parent].entity, 0));
        }
    }
    if (count > PARENTS && test_below(rng, 2) == 0) {
        flip(txn, &self->parents[1 + test_below(rng, PARENTS)]);
    }
}

static inline void commit_flips(dimmed *self, size_t count)
{
    orr_txn *txn = game_begin(self->world.db);
    stage_flips(self, txn, count);
    game_commit(txn);
}

/* Brings the tree up to date. */
static inline void settle(dimmed *self)
{
    scene_fence(&self->world);
    if (self->world.plan.tree >= SCENE_STATIC_IN_PLACE) {
        scene_reindex(&self->world);
    }
}

/* As scene_move(), whose query passes over the disabled bodies. */
static inline void move_some(dimmed *self, size_t count)
{
    scene before = scene_copy(&self->world);
    scene_move(&self->world, count);
    for (size_t at = 0; at < self->world.plan.count; at++) {
        if (self->world.bodies[at].is_unwritten) {
            EXPECT(is_disabled(self, at));
            self->world.bodies[at] = before.bodies[at];
        }
    }
    scene_free_copy(&before);
}

static inline dimmed dimmed_open(scene_plan plan)
{
    dimmed self = {scene_open(plan), calloc(plan.count, sizeof(standing)), {{0}}};
    EXPECT(self.standings != NULL);
    for (size_t at = 1; at <= PARENTS; at++) {
        self.parents[at].entity = game_spawn(self.world.db, 0);
    }
    return self;
}

static inline void dimmed_close(dimmed *self)
{
    free(self->standings);
    scene_close(&self->world);
}

/* A copy of the array, in which only those that the flags take have shapes. */
static inline scene seen_under(const dimmed *self, uint32_t flags)
{
    scene copy = scene_copy(&self->world);
    for (size_t at = 0; at < copy.plan.count && !(flags & ORR_WITH_DISABLED); at++) {
        copy.bodies[at].has_shape &= is_disabled(self, at) == ((flags & ORR_ONLY_DISABLED) != 0);
    }
    return copy;
}

#endif

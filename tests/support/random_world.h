/* A seeded random schema over every field type, storage mode and kind of list, and entities whose
 * values are random bits. Those written in place are often ones that no commit would take. */
#ifndef ORR_TESTS_RANDOM_WORLD_H
#define ORR_TESTS_RANDOM_WORLD_H

#include "tests/support/test.h"

enum { RANDOM_WORLD_MOST = 64 };

typedef struct random_world {
    orr_db *db;
    test_rng rng;
    orr_entity entities[RANDOM_WORLD_MOST]; /* Some are dead. */
    size_t count;
} random_world;

/* Registers the schema in `db`, which is new, and fills it. `is_wide` adds components with more
 * scalars than an SQLite table has columns. */
void random_world_fill(random_world *world, orr_db *db, uint64_t stream, bool is_wide);

#endif

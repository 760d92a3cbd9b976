/* Readings of any database, which must succeed. */
#ifndef ORR_TESTS_READINGS_H
#define ORR_TESTS_READINGS_H

#include "tests/support/test.h"

static inline orr_stats test_stats(orr_db *db)
{
    orr_stats stats = ORR_INIT(orr_stats);
    EXPECT_OK(orr_get_stats(db, &stats));
    return stats;
}

static inline orr_retained test_retained(orr_db *db)
{
    orr_retained kept = ORR_INIT(orr_retained);
    EXPECT_OK(orr_get_retained(db, &kept));
    return kept;
}

static inline uint64_t test_hash(orr_db *db)
{
    uint64_t hash;
    EXPECT_OK(orr_hash(db, &hash));
    return hash;
}

#endif

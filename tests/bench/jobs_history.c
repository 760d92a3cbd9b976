/* Jobs in a snapshot that is old. */
#include "jobs.h"

static size_t read_all(job_world *world)
{
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    for (size_t at = 0; at < world->size; at++) {
        int64_t gold;
        MUST(orr_get(world->txn, world->entities[at], world->gold, &gold, sizeof gold));
        JOB_EXPECT(gold == (int64_t)at);
    }
    return world->size;
}

const job history_jobs[] = {{"get", 100000, 1000, job_populate, read_all, true}, {0}};

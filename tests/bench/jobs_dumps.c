/* Jobs on a whole world: dumping it, loading it, and comparing two. */
#include "jobs.h"

static size_t dump(job_world *world)
{
    MUST(orr_dump(world->db, bench_disk_path("dump.sqlite").text, NULL));
    return world->size;
}

static void load_other(job_world *world)
{
    MUST(orr_open(NULL, &ORR_INIT(orr_options, .workers = 1), &world->other));
    MUST(orr_load(world->other, bench_disk_path("dump.sqlite").text, NULL));
}

static void populate_and_dump(job_world *world)
{
    job_populate(world);
    dump(world);
}

static size_t load(job_world *world)
{
    orr_stats stats = ORR_INIT(orr_stats);
    load_other(world);
    MUST(orr_get_stats(world->other, &stats));
    JOB_EXPECT(stats.entities == world->size);
    return world->size;
}

/* The two then differ in every tenth entity. */
static void copy_and_change(job_world *world)
{
    populate_and_dump(world);
    load_other(world);
    orr_txn *txn = job_begin(world);
    for (size_t at = 0; at < world->size; at += 10) {
        MUST(orr_set(txn, world->entities[at], world->gold, &(int64_t){-1}, sizeof(int64_t)));
    }
    MUST(orr_txn_commit(txn, NULL));
}

static bool count_change(void *count, const orr_log_change *change)
{
    *(size_t *)count += change->kind == ORR_CHANGE_SET;
    return true;
}

static size_t compare(job_world *world)
{
    size_t count = 0;
    MUST(orr_visit_differences(world->other, world->db, count_change, &count, NULL));
    JOB_EXPECT(count == (world->size + 9) / 10);
    return world->size;
}

const job dump_jobs[] = {{"dump", 100000, 300, job_populate, dump, false},
                         {"dump-load", 100000, 300, populate_and_dump, load, false},
                         {"dump-diff", 100000, 300, copy_and_change, compare, false},
                         {0}};

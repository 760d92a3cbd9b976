/* Jobs whose cost for each item must not grow with their size. The `growth` case times each at two
 * sizes, and tests/work/ counts the library's work at two smaller ones. */
#ifndef BENCH_JOBS_H
#define BENCH_JOBS_H

#include "bench.h"

/* An empty database in memory, with one worker and these components. */
typedef struct job_world {
    orr_db *db;
    size_t size;
    orr_component key;  /* Versioned: an i64 with an ordered index. */
    orr_component gold; /* Versioned: an i64. */
    orr_component spot; /* Versioned: two doubles, in a dynamic tree. */
    orr_component body; /* The same, single_version. */
    orr_component tag;
    orr_archetype thing; /* All but the tag. */

    orr_component link; /* Only after job_register_link(). */

    /* For the job. Each is freed afterwards if it is set. */
    orr_entity *entities; /* Room for `size`. */
    orr_db *other;
    orr_txn *txn;
    orr_query *query;
    orr_results results;
} job_world;

typedef struct job {
    const char *name;                  /* NULL ends a list. */
    size_t size;                       /* The smaller size in the benchmark. */
    size_t test_size;                  /* And in the test. */
    void (*prepare)(job_world *world); /* Not measured. It may be NULL. */
    size_t (*run)(job_world *world);   /* Checks its answers, and gives its number of items. */
    /* It only reads, so the longest that it keeps a fence waiting must not grow either. */
    bool is_sliced;
} job;

extern const job dump_jobs[];
extern const job hierarchy_jobs[];
extern const job history_jobs[];
extern const job key_jobs[];
extern const job list_jobs[];
extern const job query_jobs[];
extern const job reference_jobs[];
extern const job space_jobs[];
extern const job subtree_jobs[];
extern const job table_jobs[];

/* Of all the lists, or NULL past their end. */
const job *job_at(size_t number);

/* Takes over `db`, and registers the components in it, with that margin for the trees. */
job_world job_open(orr_db *db, size_t size, double margin);

job_world job_prepare(const job *one, size_t size, uint32_t vector_path);
void job_finish(job_world *world);

orr_txn *job_begin(const job_world *world);

/* Registers `link`: an entity field with that on_destroy rule, or with a `list_max` a list of them.
 */
void job_register_link(job_world *world, uint32_t storage, uint32_t rule, size_t list_max);

/* Commits `size` entities with no components, into `entities`. */
void job_spawn_bare(job_world *world);

/* Stages `size` spawns into `entities`. Entity i has key i, gold i, and its spot and body at
 * job_place(i). */
void job_stage_all(job_world *world, orr_txn *txn);

/* The same in a commit of its own, followed by a fence. */
void job_populate(job_world *world);

/* Rows of 1,000 points, one unit apart. */
static inline void job_place(size_t number, double point[2])
{
    const size_t row = number / 1000;
    point[0] = (double)(number % 1000);
    point[1] = (double)row;
}

#define JOB_EXPECT(condition)                                                                      \
    ((condition) ? (void)0 : bench_fail("%s:%d: expected %s", __FILE__, __LINE__, #condition))

#endif

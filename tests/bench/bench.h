/* The benchmark's harness: what was asked for, contests between sides, and their report.
 *
 * The benchmark is a program, not a library: a failed call or a wrong answer ends it. */
#ifndef BENCH_H
#define BENCH_H

#include <orrery/orrery.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { BENCH_MAX_SIDES = 8, BENCH_MAX_ROUNDS = 15, BENCH_ROUNDS = 5, BENCH_TINY_DIVISOR = 250 };

typedef struct bench_settings {
    char **cases; /* None means all. */
    size_t case_count;
    const char *variant; /* Shell patterns. */
    const char *peer;
    const char *folder;
    bool json;
    bool tiny;
    bool full_warm_up;
} bench_settings;

/* Starts the report. bench_finish() gives the number of rows in it. */
void bench_start(const bench_settings *settings);
size_t bench_finish(void);

bool bench_wants(const char *case_name, const char *variant);
bool bench_wants_case(const char *case_name);
bool bench_wants_peer(const char *peer);
bool bench_is_tiny(void);
bool bench_warms_fully(void);

/* A number of entities or operations, and a number of ticks: both far fewer in a tiny run. */
size_t bench_size(size_t full);
size_t bench_ticks(size_t full);

/* The variants of a case that is not spatial. */
typedef struct bench_variant {
    const char *name;
    size_t count;
} bench_variant;

extern const bench_variant bench_sizes[2];

/* What one side did in one round. All sides of a contest must agree on `digest` and `sum`. */
typedef struct bench_lap {
    double seconds; /* For one operation. */
    uint64_t digest;
    double sum; /* For answers that rounding may move. */
} bench_lap;

typedef bench_lap bench_round_fn(void *state, size_t round);

typedef struct bench_side {
    const char *name;
    bench_round_fn *round;
    void *state;
} bench_side;

/* Orrery is the first side, and the others are its baselines. */
typedef struct bench_contest {
    const char *name;
    const char *variant;
    const char *unit; /* "ns", "us" or "ms". */
    size_t rounds;    /* Default BENCH_ROUNDS. */
    double tolerance; /* Of `sum`, relative. */
    bench_side sides[BENCH_MAX_SIDES];
    size_t side_count;
} bench_contest;

void bench_enter(bench_contest *contest, const char *name, bench_round_fn *round, void *state);

/* Alternates the sides, compares their answers, and reports Orrery's median beside that of the
 * fastest baseline. One that can no longer be the fastest runs no more. */
void bench_run(const bench_contest *contest);

/* One row of the report. `peer` is NULL if there is no baseline. */
void bench_report(const char *name, const char *variant, const char *unit, double orrery,
                  const char *peer, double baseline);

/* A row with no baseline, for one more figure of a variant. */
void bench_report_part(const char *name, const char *variant, const char *part, const char *unit,
                       double value);

/* The ratio that a case is to reach, or 0. */
double bench_target(const char *case_name);

_Noreturn void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define MUST(call) bench_must((call), #call)
static inline void bench_must(orr_status status, const char *call)
{
    if (status != ORR_OK) {
        bench_fail("%s: %s: %s", call, orr_status_name(status), orr_error_message());
    }
}

/* Zeroed, aligned to 64 bytes, and given back with free(). */
void *bench_allocate(size_t count, size_t size);
void *bench_copy(const void *items, size_t count, size_t size);

/* The same on huge pages, as Orrery's large blocks are. */
void *bench_allocate_huge(size_t count, size_t size);

double bench_now(void);
double bench_cpu_now(void);

/* Until that time by bench_now(). */
void bench_sleep_until(double time);

/* Sorts `values`, and gives the least that `fraction` of them do not exceed. */
double bench_quantile(double *values, size_t count, double fraction);

/* A path on a real disk. It and whatever is made there last until bench_clear_disk(). */
typedef struct bench_path {
    char text[4096];
} bench_path;

bench_path bench_disk_path(const char *name);
void bench_clear_disk(void);

bool bench_is_in_memory(const char *path);

/* Removes a file, or a folder with all in it. */
void bench_remove(const char *path);

/* SplitMix64's finaliser. A sum of these is a digest that does not depend on order. */
static inline uint64_t bench_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

static inline uint64_t bench_random(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15U;
    return bench_mix(*state);
}

/* From 0 to below 1. */
static inline double bench_uniform(uint64_t *state)
{
    return (double)(bench_random(state) >> 11) * 0x1p-53;
}

/* A digest of `count` records of `size` bytes, a multiple of 4, in any order. */
uint64_t bench_digest(const void *records, size_t count, size_t size);

/* Short ways to call the library. */

/* The fixed step of each database. */
#define BENCH_STEP (1.0 / 32)

/* `path` is NULL for a database in memory, and 0 `workers` is one a core. */
orr_db *bench_open(const char *path, uint32_t workers, uint32_t vector_path);

/* Registers a component, and an archetype that has nothing else. */
orr_archetype bench_register_one(orr_db *db, const orr_component_desc *component);

/* orr_spawn_many() in a commit of its own. */
void bench_spawn(orr_db *db, orr_archetype archetype, size_t count, const orr_values *columns,
                 size_t column_count, orr_entity *entities);

orr_stats bench_stats(orr_db *db);

orr_query *bench_query(orr_db *db, const orr_term *terms, size_t term_count);
void bench_iterate(orr_query *query, orr_chunk_fn *visit, void *context);

/* The ids of the entities with a component, which must be `count`, in an array to free(). */
orr_entity *bench_entities_with(orr_db *db, orr_component component, size_t count);

/* Each gives the seconds that it took. The frame is one tick long. */
double bench_fence(orr_db *db);
double bench_frame(orr_db *db);

/* bench_digest() over every value of one component. */
uint64_t bench_digest_component(orr_db *db, orr_component component, size_t size);

/* Each runs those of its cases and variants that are wanted. */
void bench_observers(void);
void bench_grid(void);
void bench_rewind(void);
void bench_movers(void);
void bench_static(void);
void bench_entities(void);
void bench_transform(void);
void bench_lists(void);
void bench_prefabs(void);
void bench_destroy_rule(void);
void bench_events(void);
void bench_deltas(void);
void bench_commit(void);
void bench_durable_tick(void);
void bench_sparse_tick(void);
void bench_zone(void);
void bench_cluster(const char *connection); /* Only in a build with the cluster library. */
void bench_readers(void);
void bench_worst_tick(void);
void bench_memory(void);
void bench_kernels(void);
void bench_growth(void);

#endif

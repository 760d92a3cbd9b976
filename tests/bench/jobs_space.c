/* Jobs on spatial searches and joins. */
#include "jobs.h"

#include <math.h>
#include <stdlib.h>

enum { JOINED = 4, STRIDE = 7919 };

static const double origin[2] = {0, 0};
static const double east[2] = {1, 0};
static const double heap_at[2] = {3.3, 0}; /* No float is, so the tree's boxes are a little wide. */
static const double lowest[2] = {-1e5, -1e5};
static const double highest[2] = {1e5, 1e5};

/* Worlds */

typedef void place_fn(size_t number, size_t size, double point[2]);

/* About the origin. A search that grows its reach in a strip would hide a square root. */
static void in_square(size_t number, size_t size, double point[2])
{
    const size_t side = (size_t)sqrt((double)size);
    const size_t row = number / side;
    point[0] = (double)(number % side) - (double)side / 2;
    point[1] = (double)row - (double)side / 2;
}

static void in_line(size_t number, size_t size, double point[2])
{
    point[0] = (double)(number * STRIDE % size);
    point[1] = 0;
}

static void in_pile(size_t number, size_t size, double point[2])
{
    (void)number;
    (void)size;
    point[0] = heap_at[0];
    point[1] = heap_at[1];
}

static void spawn_all(job_world *world, place_fn *place)
{
    double(*points)[2] = calloc(world->size, sizeof *points);
    orr_txn *txn;
    JOB_EXPECT(points != NULL);
    for (size_t at = 0; at < world->size; at++) {
        place(at, world->size, points[at]);
    }
    const orr_values columns[] = {{world->spot, sizeof *points, points},
                                  {world->body, sizeof *points, points}};
    MUST(orr_txn_begin(world->db, NULL, &txn));
    MUST(orr_spawn_many(txn, world->thing, world->size, columns, COUNT_OF(columns),
                        world->entities));
    MUST(orr_txn_commit(txn, NULL));
    MUST(orr_fence(world->db, NULL));
    free(points);
}

static void make_square(job_world *world)
{
    spawn_all(world, in_square);
}

static void make_line(job_world *world)
{
    spawn_all(world, in_line);
}

static void make_pile(job_world *world)
{
    spawn_all(world, in_pile);
}

/* Its rows are in the opposite order to its ids. */
static void make_upturned_pile(job_world *world)
{
    make_pile(world);
    for (size_t at = world->size; at-- > 0;) {
        orr_txn *txn;
        MUST(orr_txn_begin(world->db, NULL, &txn));
        MUST(orr_add(txn, world->entities[at], world->tag, NULL, 0));
        MUST(orr_txn_commit(txn, NULL));
    }
}

/* Opens a snapshot of a square, which then shrinks to a speck in its middle. */
static void make_old_square(job_world *world)
{
    orr_txn *txn;
    make_square(world);
    MUST(orr_txn_begin(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY),
                       &world->txn));
    MUST(orr_txn_begin(world->db, NULL, &txn));
    for (size_t at = 0; at < world->size; at++) {
        double point[2];
        in_square(at, world->size, point);
        point[0] = point[0] * 1e-4 + 0.25;
        point[1] = point[1] * 1e-4 + 0.25;
        MUST(orr_set(txn, world->entities[at], world->spot, point, sizeof point));
    }
    MUST(orr_txn_commit(txn, NULL));
}

static void begin(job_world *world)
{
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
}

static void commit(job_world *world)
{
    MUST(orr_txn_commit(world->txn, NULL));
    world->txn = NULL;
}

/* Searches for one entity */

static orr_entity only_hit(const job_world *world)
{
    JOB_EXPECT(world->results.count == 1);
    return world->results.entities[0];
}

static orr_entity nearest_to(job_world *world, const double *point)
{
    MUST(orr_search_nearest(world->txn, world->spot, point, 1, INFINITY, NULL, &world->results));
    return only_hit(world);
}

static orr_entity nearest(job_world *world)
{
    return nearest_to(world, origin);
}

static orr_entity first_on_ray(job_world *world)
{
    MUST(orr_search_ray(world->txn, world->spot, origin, east, INFINITY,
                        &ORR_INIT(orr_filter, .limit = 1), &world->results));
    return only_hit(world);
}

static orr_entity first_in_box(job_world *world, uint32_t flags)
{
    MUST(orr_search_box(world->txn, world->spot, lowest, highest,
                        &ORR_INIT(orr_filter, .flags = flags, .limit = 1), &world->results));
    return only_hit(world);
}

static orr_entity any_in_box(job_world *world)
{
    return first_in_box(world, 0);
}

static orr_entity lowest_in_box(job_world *world)
{
    return first_in_box(world, ORR_ID_ORDER);
}

/* One transaction takes every entity in turn */

static size_t take_all(job_world *world, orr_entity (*find)(job_world *), bool destroys)
{
    begin(world);
    for (size_t at = 0; at < world->size; at++) {
        const double away[2] = {-1e6, 1e6};
        const orr_entity found = find(world);
        MUST(destroys ? orr_destroy(world->txn, found, 0)
                      : orr_set(world->txn, found, world->spot, away, sizeof away));
    }
    MUST(orr_search_box(world->txn, world->spot, lowest, highest, NULL, &world->results));
    JOB_EXPECT(world->results.count == 0);
    return world->size;
}

static size_t move_nearest(job_world *world)
{
    return take_all(world, nearest, false);
}

static size_t destroy_first_on_ray(job_world *world)
{
    return take_all(world, first_on_ray, true);
}

static size_t move_any_in_box(job_world *world)
{
    return take_all(world, any_in_box, false);
}

static size_t destroy_lowest_in_box(job_world *world)
{
    return take_all(world, lowest_in_box, true);
}

static size_t tag_nearest(job_world *world)
{
    const orr_filter untagged = ORR_INIT(orr_filter, .excluded = &world->tag, .excluded_count = 1);
    begin(world);
    for (size_t at = 0; at < world->size; at++) {
        MUST(orr_search_nearest(world->txn, world->body, origin, 1, INFINITY, &untagged,
                                &world->results));
        MUST(orr_add(world->txn, only_hit(world), world->tag, NULL, 0));
    }
    return world->size;
}

/* From another point each time. */
static size_t loot_pile(job_world *world)
{
    begin(world);
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(nearest_to(world, (double[]){0, (double)at}) == world->entities[at]);
        MUST(orr_destroy(world->txn, world->entities[at], 0));
    }
    return world->size;
}

static size_t search_old_square(job_world *world)
{
    const orr_filter counting = ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY);
    for (size_t at = 0; at < world->size; at++) {
        const double near[2] = {0.25, 0.25 + 0.01 * (double)at / (double)world->size};
        nearest_to(world, near);
        JOB_EXPECT(world->results.distances[0] > 0.3);
        MUST(orr_search_radius(world->txn, world->spot, near, 0.2, &counting, &world->results));
        JOB_EXPECT(world->results.total == 0);
    }
    return world->size;
}

/* Piles */

static size_t search_pile(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_entity (*const finds[])(job_world *) = {nearest, first_on_ray, lowest_in_box};
        begin(world);
        JOB_EXPECT(finds[at % COUNT_OF(finds)](world) == world->entities[0]);
        commit(world);
    }
    return world->size;
}

/* Each commit takes the first of the pile off it, and puts another on. */
static size_t churn_pile(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        const double away[2] = {100, (double)at};
        orr_entity added;
        begin(world);
        MUST(orr_set(world->txn, nearest(world), world->spot, away, sizeof away));
        MUST(orr_spawn(world->txn, 0, &added));
        MUST(orr_add(world->txn, added, world->spot, heap_at, sizeof heap_at));
        MUST(at > 0 ? orr_destroy(world->txn, world->entities[at - 1], 0) : ORR_OK);
        commit(world);
    }
    return world->size;
}

/* Joins */

static bool add_up_matches(orr_batch *batch, const orr_matches *matches, void *context)
{
    *(size_t *)context += matches->starts[orr_batch_count(batch)];
    return true;
}

static size_t matches_of(job_world *world, uint32_t kind, const orr_filter *filter)
{
    const orr_term term = {world->gold, 0};
    size_t total = 0;
    orr_query_destroy(world->query);
    MUST(orr_query_create(world->db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1),
                          &world->query));
    MUST(orr_join(world->query,
                  &ORR_INIT(orr_join_desc, .kind = kind, .component = world->body, .radius = 1,
                            .filter = filter),
                  add_up_matches, &total));
    return total;
}

static size_t join_lowest(job_world *world)
{
    const orr_filter few = ORR_INIT(orr_filter, .flags = ORR_ID_ORDER, .limit = JOINED);
    const size_t size = world->size;
    JOB_EXPECT(matches_of(world, ORR_JOIN_NEIGHBOURS, &few) == size * JOINED);
    JOB_EXPECT(matches_of(world, ORR_JOIN_PAIRS, &few) ==
               size * JOINED - JOINED * (JOINED + 1) / 2);
    return size;
}

static size_t join_counting(job_world *world)
{
    const orr_filter counting = ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY);
    const size_t size = world->size;
    JOB_EXPECT(matches_of(world, ORR_JOIN_NEIGHBOURS, &counting) == size * (size - 1));
    JOB_EXPECT(matches_of(world, ORR_JOIN_PAIRS, &counting) == size * (size - 1) / 2);
    return size;
}

/* Long reads */

static size_t list_all(job_world *world)
{
    const orr_filter by_id = ORR_INIT(orr_filter, .flags = ORR_ID_ORDER);
    size_t starts[2];
    begin(world);
    MUST(orr_search_box(world->txn, world->body, lowest, highest, &by_id, &world->results));
    JOB_EXPECT(world->results.count == world->size);
    MUST(orr_search_nearest(world->txn, world->spot, origin, world->size, INFINITY, NULL,
                            &world->results));
    JOB_EXPECT(world->results.count == world->size);
    MUST(orr_search_box_many(world->txn, world->spot, 1, lowest, highest, &by_id, &world->results,
                             starts));
    JOB_EXPECT(world->results.count == world->size);
    return world->size;
}

/* The radius searches are enough to build a grid. */
static size_t search_many(job_world *world)
{
    const size_t size = world->size;
    double(*points)[2] = calloc(size, sizeof *points);
    double *reaches = calloc(size, sizeof *reaches);
    size_t *starts = calloc(size + 1, sizeof *starts);
    JOB_EXPECT(points != NULL && reaches != NULL && starts != NULL);
    for (size_t at = 0; at < size; at++) {
        in_square(at, size, points[at]);
        reaches[at] = 0.5;
    }
    begin(world);
    MUST(orr_search_radius_many(world->txn, world->body, size, points[0], reaches, NULL,
                                &world->results, starts));
    JOB_EXPECT(world->results.count == size);
    MUST(orr_search_nearest_many(world->txn, world->spot, size, points[0], 1, reaches, NULL,
                                 &world->results, starts));
    JOB_EXPECT(world->results.count == size);
    free(starts);
    free(reaches);
    free(points);
    return size;
}

static size_t survey_tree(job_world *world)
{
    orr_tree_stats stats = ORR_INIT(orr_tree_stats);
    MUST(orr_get_tree_stats(world->db, world->body, &stats));
    JOB_EXPECT(stats.entries == world->size && stats.fill > 0.5);
    return world->size;
}

const job space_jobs[] = {
    {"take-nearest", 3000, 700, make_square, move_nearest, false},
    {"tag-nearest", 3000, 700, make_square, tag_nearest, false},
    {"take-on-ray", 3000, 700, make_line, destroy_first_on_ray, false},
    {"take-in-box", 3000, 700, make_square, move_any_in_box, false},
    {"take-lowest-in-box", 2000, 1000, make_square, destroy_lowest_in_box, false},
    {"take-from-pile", 2000, 500, make_pile, loot_pile, false},
    {"search-old-snapshot", 2000, 500, make_old_square, search_old_square, false},
    {"search-pile", 2000, 500, make_pile, search_pile, false},
    {"churn-pile", 1500, 400, make_pile, churn_pile, false},
    {"join-pile-lowest", 3000, 600, make_upturned_pile, join_lowest, false},
    {"join-pile-count", 10000, 600, make_pile, join_counting, false},
    {"search-all", 30000, 3000, make_square, list_all, true},
    {"search-many", 30000, 3000, make_square, search_many, true},
    {"tree-stats", 50000, 10000, make_square, survey_tree, true},
    {0}};

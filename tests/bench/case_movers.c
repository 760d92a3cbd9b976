/* Cases over moving boxes: box, maintain and fence_tail, which share one warmed-up world, then
 * static_free and parallel. */
#include "scene.h"
#include "trees.h"

#include <stdio.h>
#include <stdlib.h>

enum { TIMED_QUERIES = 50000, CHECKED_QUERIES = 2000 };

typedef struct rival {
    const struct match *match;
    const tree_peer *peer;
    movers crowd;
    void *tree;
} rival;

typedef struct match {
    scene world;
    rival rivals[MAX_TREE_PEERS];
    size_t rival_count;
    size_t ticks; /* In a round. */
    float *queries;
    size_t query_count;
    size_t checked_count; /* The first queries, whose every hit is compared. */
} match;

static const float *query_at(const match *game, size_t i)
{
    return game->queries + 2 * game->world.arena.dimensions * i;
}

static uint64_t digest_our_hits(const match *game)
{
    orr_results results = ORR_INIT(orr_results);
    orr_txn *txn = scene_read(&game->world);
    uint64_t digest = 0;
    for (size_t i = 0; i < game->checked_count; i++) {
        scene_search_box(txn, game->world.bounds, game->world.arena.dimensions, query_at(game, i),
                         &results);
        for (size_t hit = 0; hit < results.count; hit++) {
            digest += bench_mix(results.entities[hit] * CHECKED_QUERIES + i);
        }
    }
    orr_txn_rollback(txn);
    orr_results_free(&results);
    return digest;
}

static uint64_t digest_their_hits(const rival *side)
{
    const match *game = side->match;
    uint32_t keys[TREE_MAX_HITS];
    uint64_t digest = 0;
    for (size_t i = 0; i < game->checked_count; i++) {
        const size_t count = side->peer->box(side->tree, query_at(game, i), keys);
        for (size_t hit = 0; hit < count; hit++) {
            digest += bench_mix(game->world.movers[keys[hit]] * CHECKED_QUERIES + i);
        }
    }
    return digest;
}

static bench_lap our_boxes(void *state, size_t round)
{
    (void)round;
    const match *game = state;
    orr_results results = ORR_INIT(orr_results);
    size_t hits = 0;
    const double start = bench_now();
    orr_txn *txn = scene_read(&game->world);
    for (size_t i = 0; i < game->query_count; i++) {
        scene_search_box(txn, game->world.bounds, game->world.arena.dimensions, query_at(game, i),
                         &results);
        hits += results.count;
    }
    orr_txn_rollback(txn);
    const double seconds = bench_now() - start;
    orr_results_free(&results);
    return (bench_lap){seconds / (double)game->query_count, digest_our_hits(game), (double)hits};
}

static bench_lap their_boxes(void *state, size_t round)
{
    (void)round;
    const rival *side = state;
    const match *game = side->match;
    uint32_t keys[TREE_MAX_HITS];
    size_t hits = 0;
    const double start = bench_now();
    for (size_t i = 0; i < game->query_count; i++) {
        hits += side->peer->box(side->tree, query_at(game, i), keys);
    }
    const double seconds = bench_now() - start;
    return (bench_lap){seconds / (double)game->query_count, digest_their_hits(side), (double)hits};
}

static bench_lap our_ticks(void *state, size_t round)
{
    (void)round;
    match *game = state;
    const double seconds = scene_run(&game->world, game->ticks);
    return (bench_lap){seconds, digest_our_hits(game), 0};
}

static double run_rival(rival *side, size_t ticks)
{
    double seconds = 0;
    for (size_t tick = 0; tick < ticks; tick++) {
        movers_step(&side->crowd);
        const double start = bench_now();
        side->peer->maintain(side->tree);
        seconds += bench_now() - start;
    }
    return seconds / (double)ticks;
}

static bench_lap their_ticks(void *state, size_t round)
{
    (void)round;
    rival *side = state;
    const double seconds = run_rival(side, side->match->ticks);
    return (bench_lap){seconds, digest_their_hits(side), 0};
}

/* A peer's tree is built for only the last ticks of the warm-up, from the fat boxes that it would
 * have had by then, which spares it the decay of the earlier ones. An R-tree is packed full, and is
 * slower than it will be until each entry has been reinserted once. The others start as they go on.
 */
static size_t joining_tick(const tree_peer *peer, size_t warm_up)
{
    return bench_warms_fully() ? 0 : warm_up - (peer->is_rtree ? warm_up / 10 + 8 : 2);
}

static void warm_rivals(match *game, movers *crowd, size_t warm_up)
{
    const size_t dimensions = crowd->arena.dimensions;
    const tree_peer *peers[MAX_TREE_PEERS];
    game->rival_count = trees_list(dimensions, peers);
    float *fat = movers_fat_boxes(crowd);
    for (size_t tick = 0; tick < warm_up; tick++) {
        for (size_t i = 0; i < game->rival_count; i++) {
            rival *side = &game->rivals[i];
            if (tick == joining_tick(peers[i], warm_up)) {
                *side = (rival){game, peers[i], movers_copy(crowd), NULL};
                const tree_input input = {dimensions, crowd->count, side->crowd.boxes, fat};
                side->tree = peers[i]->create(&input);
                run_rival(side, warm_up - tick);
            }
        }
        movers_step(crowd);
        for (size_t at = 0; at < crowd->count * 2 * dimensions; at += 2 * dimensions) {
            tree_refatten(fat + at, crowd->boxes + at, dimensions);
        }
    }
    free(fat);
}

static void run_contest(match *game, bench_contest contest, bench_round_fn *ours,
                        bench_round_fn *theirs)
{
    if (!bench_wants(contest.name, contest.variant)) {
        return;
    }
    bench_enter(&contest, "Orrery", ours, game);
    for (size_t i = 0; i < game->rival_count; i++) {
        bench_enter(&contest, game->rivals[i].peer->name, theirs, &game->rivals[i]);
    }
    bench_run(&contest);
}

static void run_fence_tail(scene *world, const char *variant, size_t ticks)
{
    double *milliseconds = bench_allocate(ticks, sizeof(double));
    for (size_t tick = 0; tick < ticks; tick++) {
        scene_move(world);
        const double start = bench_cpu_now();
        MUST(orr_fence(world->db, NULL));
        milliseconds[tick] = (bench_cpu_now() - start) * 1e3;
    }
    const double tail = bench_quantile(milliseconds, ticks, 0.99);
    bench_report("fence_tail", variant, "ms", tail, "Its median",
                 bench_quantile(milliseconds, ticks, 0.5));
    free(milliseconds);
}

/* The first ticks after every mover has been given a fat box at once. */
static void run_first_fences(const movers_variant *variant, bool reopens)
{
    char name[64];
    snprintf(name, sizeof name, "%s-%s", variant->name, reopens ? "reopened" : "spawned");
    if (!bench_wants("fence_tail", name)) {
        return;
    }
    const bench_path path = bench_disk_path("fences");
    movers crowd = movers_make(variant);
    scene world =
        scene_open(bench_open(reopens ? path.text : NULL, 1, ORR_VECTOR_BEST), crowd.arena);
    scene_add_movers(&world, &crowd);
    if (reopens) {
        scene_close(&world);
        world = scene_open(bench_open(path.text, 1, ORR_VECTOR_BEST), crowd.arena);
    }
    run_fence_tail(&world, name, bench_ticks(120));
    scene_close(&world);
    movers_free(&crowd);
    bench_clear_disk();
}

static void run_match(const movers_variant *variant)
{
    const char *name = variant->name;
    const bool has_rivals = bench_wants("box", name) || bench_wants("maintain", name);
    if (!has_rivals && !bench_wants("fence_tail", name)) {
        return;
    }
    const bool large = variant->count > 100000;
    const size_t warm_up = bench_is_tiny() ? MOVERS_SETTLED : large ? 100 : 500;
    movers crowd = movers_make(variant);
    match game = {.world = scene_open(bench_open(NULL, 1, ORR_VECTOR_BEST), crowd.arena),
                  .ticks = bench_ticks(large ? 4 : 20),
                  .query_count = bench_size(TIMED_QUERIES),
                  .checked_count = bench_size(CHECKED_QUERIES)};
    scene_add_movers(&game.world, &crowd);
    scene_run(&game.world, warm_up);
    if (has_rivals) {
        warm_rivals(&game, &crowd, warm_up);
    }
    game.queries = movers_queries(&crowd, game.query_count, variant->clustered, 3);
    run_contest(&game, (bench_contest){.name = "box", .variant = name, .unit = "us"}, our_boxes,
                their_boxes);
    run_contest(&game, (bench_contest){.name = "maintain", .variant = name, .unit = "ms"},
                our_ticks, their_ticks);
    for (size_t i = 0; i < game.rival_count; i++) {
        game.rivals[i].peer->destroy(game.rivals[i].tree);
        movers_free(&game.rivals[i].crowd);
    }
    if (bench_wants("fence_tail", name)) {
        run_fence_tail(&game.world, name, bench_ticks(large ? 300 : 1000));
    }
    free(game.queries);
    scene_close(&game.world);
    movers_free(&crowd);
}

static bench_lap fences_of_scene(void *state, size_t round)
{
    (void)round;
    scene *world = state;
    const double seconds = scene_run(world, bench_ticks(200));
    const size_t size = movers_box_bytes(world->arena.dimensions);
    return (bench_lap){seconds, bench_digest_component(world->db, world->bounds, size), 0};
}

static void run_static_free(const movers_variant *variant)
{
    movers crowd =
        movers_make(&(movers_variant){.count = 10000, .dimensions = variant->dimensions});
    movers walls = movers_scatter(crowd.arena, bench_size(variant->count), 4);
    scene worlds[2];
    for (size_t i = 0; i < 2; i++) {
        worlds[i] = scene_open(bench_open(NULL, 1, ORR_VECTOR_BEST), crowd.arena);
        if (i == 0) {
            scene_add_walls(&worlds[i], &walls);
        }
        scene_add_movers(&worlds[i], &crowd);
        scene_run(&worlds[i], bench_ticks(500));
    }
    bench_contest contest = {
        .name = "static_free", .variant = variant->name, .unit = "us", .rounds = BENCH_MAX_ROUNDS};
    bench_enter(&contest, "Orrery", fences_of_scene, &worlds[0]);
    bench_enter(&contest, "No static entities", fences_of_scene, &worlds[1]);
    bench_run(&contest);
    scene_close(&worlds[0]);
    scene_close(&worlds[1]);
    movers_free(&walls);
    movers_free(&crowd);
}

static void count_neighbours(orr_batch *batch, void *context)
{
    const scene *world = context;
    const size_t dimensions = world->arena.dimensions;
    const float reach = (movers_query_side(dimensions) - 1) / 2;
    const float *boxes = orr_batch_read(batch, 0);
    Motion *motions = orr_batch_write(batch, 1);
    orr_txn *txn = orr_batch_txn(batch);
    orr_entity hits[TREE_MAX_HITS];
    orr_results results = ORR_INIT(orr_results, .entities = hits, .capacity = TREE_MAX_HITS);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        float query[6] = {0};
        for (size_t i = 0; i < 2 * dimensions; i++) {
            query[i] = boxes[2 * dimensions * row + i] + (i < dimensions ? -reach : reach);
        }
        scene_search_box(txn, world->bounds, dimensions, query, &results);
        motions[row].seen += (uint32_t)results.count;
    }
}

static bench_lap frame_of_scene(void *state, size_t round)
{
    (void)round;
    const scene *world = state;
    const double seconds = bench_frame(world->db);
    return (bench_lap){seconds, bench_digest_component(world->db, world->motion, sizeof(Motion)),
                       0};
}

static void run_parallel(const movers_variant *variant)
{
    movers crowd = movers_make(variant);
    scene worlds[2];
    for (uint32_t i = 0; i < 2; i++) {
        scene *world = &worlds[i];
        *world = scene_open(bench_open(NULL, 2 - i, ORR_VECTOR_BEST), crowd.arena);
        scene_add_movers(world, &crowd);
        const orr_term terms[] = {
            {world->bounds, ORR_READ}, {world->motion, ORR_WRITE}, {world->bounds, ORR_BY_ID}};
        MUST(orr_system_add(world->db, &ORR_INIT(orr_system_desc, .name = "neighbours",
                                                 .chunk = count_neighbours, .context = world,
                                                 .terms = terms, .term_count = COUNT_OF(terms))));
    }
    bench_contest contest = {.name = "parallel",
                             .variant = variant->name,
                             .unit = "ms",
                             .rounds = variant->count > 100000 ? BENCH_ROUNDS : BENCH_MAX_ROUNDS};
    bench_enter(&contest, "Orrery", frame_of_scene, &worlds[0]);
    bench_enter(&contest, "One worker", frame_of_scene, &worlds[1]);
    bench_run(&contest);
    scene_close(&worlds[0]);
    scene_close(&worlds[1]);
    movers_free(&crowd);
}

void bench_movers(void)
{
    for (size_t i = 0; i < MOVERS_VARIANTS; i++) {
        run_match(&movers_variants[i]);
    }
    for (size_t i = 0; i < PLAIN_VARIANTS; i++) {
        run_first_fences(&movers_variants[i], false);
        if (movers_variants[i].count <= 100000) {
            run_first_fences(&movers_variants[i], true);
        }
    }
    for (size_t i = 0; i < PLAIN_VARIANTS; i++) {
        if (bench_wants("static_free", movers_variants[i].name)) {
            run_static_free(&movers_variants[i]);
        }
    }
    for (size_t i = 0; i < PLAIN_VARIANTS; i++) {
        if (bench_wants("parallel", movers_variants[i].name)) {
            run_parallel(&movers_variants[i]);
        }
    }
}

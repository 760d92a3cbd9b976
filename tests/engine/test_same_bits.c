/* Poses come out right, and with the same bits in every floating-point mode and every build. */
#include "tests/support/game_db.h"

#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <time.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

static void set_local(orr_db *db, orr_entity entity, orr_transform local)
{
    game_write(db, WRITE_TRANSACTION, entity, ORR_LOCAL_TRANSFORM, &local);
}

static void expect_at(orr_db *db, orr_entity entity, float x, float y)
{
    orr_matrix world;
    game_fence(db);
    game_read(db, entity, ORR_LOCAL_TO_WORLD, &world);
    EXPECT_MSG(fabsf(world.m[12] - x) < 1e-5F && fabsf(world.m[13] - y) < 1e-5F, "it is at %g, %g",
               world.m[12], world.m[13]);
}

START_TEST(a_quaternion_of_any_finite_length_means_its_rotation)
{
    static const float lengths[] = {1e20F, FLT_MAX, 1e-20F, 1e-30F, FLT_TRUE_MIN, 1e15F, 3};
    const float length = lengths[_i / 2];
    orr_db *db =
        game_open(NULL, &ORR_INIT(orr_options, .vector_path = _i % 2 ? ORR_VECTOR_PORTABLE : 0));
    const orr_entity hub = game_spawn(db, NODE), arm = game_spawn(db, NODE);
    set_local(db, hub, (orr_transform){{0}, 1, {0, 0, length, length}});
    set_local(db, arm, ORR_TRANSFORM_AT(1, 0, 0));
    game_reparent(db, arm, hub, 0);
    expect_at(db, arm, 0, 1);
    game_reparent(db, arm, ORR_NONE, ORR_KEEP_WORLD);
    expect_at(db, arm, 0, 1);
    game_reparent(db, arm, hub, ORR_KEEP_WORLD);
    expect_at(db, arm, 0, 1);
    game_close(db);
}
END_TEST

START_TEST(children_are_not_detached_into_a_pose_that_is_not_finite)
{
    orr_db *db = game_open(NULL, NULL);
    orr_entity family[3];
    orr_commands *commands;
    orr_playback playback = ORR_INIT(orr_playback);
    game_spawn_many(db, NODE, 3, family);
    game_reparent(db, family[1], family[0], 0);
    game_reparent(db, family[2], family[0], 0);
    if (_i == 0) {
        game_write(db, WRITE_COLUMN, family[0], ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(NAN, 0, 0));
    } else {
        set_local(db, family[0], ORR_TRANSFORM_AT(FLT_MAX, 0, 0));
        set_local(db, family[2], ORR_TRANSFORM_AT(FLT_MAX, 0, 0));
    }
    const uint64_t hash = test_hash(db);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_destroy(txn, family[0], ORR_KEEP_CHILDREN), ORR_INVALID, "NaN or infinite");
    game_commit(txn);
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(orr_commands_destroy(commands, family[0], ORR_KEEP_CHILDREN));
    EXPECT_OK(orr_commands_play(commands, &playback));
    EXPECT(playback.skipped == 1 && test_hash(db) == hash);
    game_close(db);
}
END_TEST

/* The pause lets every worker have a share. */
static void slow_down(orr_batch *batch, void *context)
{
    (void)context;
    float *speeds = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        speeds[3 * row] = (speeds[3 * row] + 1e-30F) * 1e-10F;
        speeds[3 * row + 1] += orr_batch_dt(batch) / 7 + (float)row;
    }
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void flush_to_zero(void)
{
#if defined(__x86_64__)
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#else
    fenv_t mode;
    fegetenv(&mode);
    mode.__fpcr |= 1 << 24;
    fesetenv(&mode);
#endif
}

enum { FLUSHING, ROUNDING_UP, UNCHANGED };

/* The workers have started before the mode changes. */
static uint64_t hash_in_mode(int mode, uint32_t workers)
{
    orr_db *db = game_open(NULL, &ORR_INIT(orr_options, .workers = workers));
    game_spawn_many(db, MOVER, 16000, NULL);
    EXPECT_OK(orr_system_add(db, SYSTEM("slow", .group = ORR_GROUP_FRAME, .chunk = slow_down,
                                        TERMS({VELOCITY, ORR_WRITE}))));
    EXPECT_OK(orr_frame(db, 0.01, NULL));
    if (mode == FLUSHING) {
        flush_to_zero();
    } else if (mode == ROUNDING_UP) {
        fesetround(FE_UPWARD);
    }
    EXPECT_OK(orr_frame(db, 0.01, NULL));
    fesetenv(FE_DFL_ENV);
    const uint64_t hash = test_hash(db);
    game_close(db);
    return hash;
}

START_TEST(workers_take_the_floating_point_mode_of_the_frame)
{
    EXPECT(hash_in_mode(_i, 1) == hash_in_mode(_i, 4));
    EXPECT(hash_in_mode(_i, 1) != hash_in_mode(UNCHANGED, 1));
}
END_TEST

static float tenths(test_rng *rng)
{
    return (float)((int)test_below(rng, 199) - 99) / 10;
}

/* Gives some nodes turned boxes, and stores the bits of what a search from each other finds. */
static void store_distances(orr_db *db, const orr_entity *nodes, size_t count)
{
    for (size_t at = 1; at < count; at += 2) {
        game_add(db, nodes[at], HULL, NULL);
    }
    for (size_t at = 2; at < count; at += 10) {
        const double from[3] = {(double)at / 30 - 5, 1, 2}, to[3] = {from[0] + 1, 4, 5};
        orr_results found[2] = {ORR_INIT(orr_results), ORR_INIT(orr_results)};
        orr_txn *txn = game_begin(db);
        EXPECT_OK(orr_search_nearest(txn, HULL, from, 9, INFINITY, NULL, &found[0]));
        EXPECT_OK(
            orr_search_sweep(txn, HULL, from, to, (double[]){1, -2, -3}, 99, NULL, &found[1]));
        double sum = 0;
        for (int search = 0; search < 2; search++) {
            for (size_t hit = 0; hit < found[search].count; hit++) {
                sum += found[search].distances[hit];
            }
            orr_results_free(&found[search]);
        }
        float bits[3] = {0};
        memcpy(bits, &sum, sizeof sum);
        EXPECT_OK(orr_add(txn, nodes[at], VELOCITY, bits, sizeof bits));
        game_commit(txn);
    }
}

/* The hash is that of plain IEEE arithmetic in the order written, so it holds for every compiler,
 * -march and CPU. The seed is fixed for it. */
START_TEST(kept_poses_and_turned_boxes_have_one_hash_in_every_build)
{
    enum { NODES = 300 };
    orr_db *db = game_open(NULL, NULL);
    test_rng rng = {1};
    orr_entity nodes[NODES];
    game_spawn_many(db, NODE, NODES, nodes);
    for (size_t at = 0; at < NODES; at++) {
        float numbers[8];
        for (size_t each = 0; each < LENGTH(numbers); each++) {
            numbers[each] = each == 3 ? 1 + tenths(&rng) / 16 : tenths(&rng);
        }
        game_write(db, WRITE_TRANSACTION, nodes[at], ORR_LOCAL_TRANSFORM, numbers);
        game_reparent(db, nodes[at], at > 0 ? nodes[test_below(&rng, at)] : ORR_NONE,
                      ORR_KEEP_WORLD);
    }
    orr_txn *txn = game_begin(db);
    for (size_t at = 0; at < NODES; at += 10) {
        EXPECT_OK(orr_destroy(txn, nodes[at], ORR_KEEP_CHILDREN));
    }
    game_commit(txn);
    game_fence(db);
    /* The hash leaves matrices out, so a column of each is copied in. */
    for (size_t at = 1; at < NODES; at += 2) {
        orr_matrix world;
        game_read(db, nodes[at], ORR_LOCAL_TO_WORLD, &world);
        game_add(db, nodes[at], VELOCITY, &world.m[at / 2 % 4 * 4]);
    }
    store_distances(db, nodes, NODES);
    const uint64_t hash = test_hash(db);
    EXPECT_MSG(hash == 0x30c1fb78c9ccdc2U, "the hash is %" PRIx64, hash);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_quaternion_of_any_finite_length_means_its_rotation, 14);
    test_add_loop(children_are_not_detached_into_a_pose_that_is_not_finite, 2);
    test_add_loop(workers_take_the_floating_point_mode_of_the_frame, 2);
    test_add(kept_poses_and_turned_boxes_have_one_hash_in_every_build);
}

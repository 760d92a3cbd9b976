/* However a frame groups chunks into tasks, each system meets each chunk once, and commands are
 * played in the order that one worker gives them. */
#include "base/cpu.h"
#include "tests/support/game_db.h"

#include <stdatomic.h>

enum { KINDS = 16, SYSTEMS = 3 };

typedef struct job {
    orr_entity ledger;
    double seconds; /* That each chunk is to take. */
    atomic_size_t rows;
} job;

typedef struct side {
    orr_db *db;
    job jobs[SYSTEMS];
} side;

/* The order of the commands decides the new entities' ids, and the ledger's last value. */
static void work(orr_batch *batch, void *context)
{
    job *own = context;
    const orr_entity first = orr_batch_entities(batch)[0];
    orr_commands *commands = orr_batch_commands(batch);
    orr_entity made;
    own->rows += orr_batch_count(batch);
    EXPECT_OK(orr_commands_spawn(commands, 0, &made));
    EXPECT_OK(orr_commands_add(commands, made, TARGET, &first, sizeof first));
    EXPECT_OK(orr_commands_set(commands, own->ledger, TARGET, &first, sizeof first));
    for (const double until = orr_now() + own->seconds; orr_now() < until;) {
        orr_cpu_relax();
    }
}

static void open_side(side *self, uint32_t workers)
{
    static const char *const names[SYSTEMS] = {"a", "b", "c"};
    self->db = game_open(NULL, &ORR_INIT(orr_options, .workers = workers, .fixed_step = 1));
    for (size_t at = 0; at < SYSTEMS; at++) {
        job *own = &self->jobs[at];
        own->ledger = game_spawn(self->db, 0);
        game_add(self->db, own->ledger, TARGET, NULL);
        EXPECT_OK(
            orr_system_add(self->db, SYSTEM(names[at], .chunk = work, .context = own,
                                            TERMS({VELOCITY, at == 0 ? ORR_WRITE : ORR_READ}))));
    }
}

static void spawn_kind(orr_db *db, uint32_t kind, size_t count)
{
    static const orr_component extras[] = {HIT, SCRATCH, HEALTH, FROZEN};
    orr_txn *txn = game_begin(db);
    for (size_t made = 0; made < count; made++) {
        orr_entity entity;
        EXPECT_OK(orr_spawn(txn, 0, &entity));
        EXPECT_OK(orr_add(txn, entity, VELOCITY, NULL, 0));
        for (size_t at = 0; at < LENGTH(extras); at++) {
            EXPECT_OK(kind >> at & 1 ? orr_add(txn, entity, extras[at], NULL, 0) : ORR_OK);
        }
    }
    game_commit(txn);
}

START_TEST(any_grouping_of_chunks_gives_the_world_that_one_worker_does)
{
    static const double costs[] = {0, 0, 0, 3e-6, 60e-6};
    static side sides[2];
    test_rng rng = test_rng_start((uint64_t)_i);
    size_t population = 0;
    open_side(&sides[0], 1);
    open_side(&sides[1], 2 + (uint32_t)_i);
    for (size_t tick = 0; tick < test_scale(120); tick++) {
        const uint32_t kind = test_below(&rng, KINDS);
        const size_t count = test_below(&rng, tick % 30 == 29 ? 2000 : 3);
        population += count;
        sides[1].jobs[test_below(&rng, SYSTEMS)].seconds = costs[test_below(&rng, LENGTH(costs))];
        for (side *self = sides; self < sides + 2; self++) {
            spawn_kind(self->db, kind, count);
            EXPECT_OK(orr_frame(self->db, 1, NULL));
            for (size_t at = 0; at < SYSTEMS; at++) {
                EXPECT_EQ(atomic_exchange(&self->jobs[at].rows, 0), population);
            }
        }
        EXPECT_EQ(test_hash(sides[1].db), test_hash(sides[0].db));
    }
    game_close(sides[0].db);
    game_close(sides[1].db);
}
END_TEST

void test_register(void)
{
    test_add_loop(any_grouping_of_chunks_gives_the_world_that_one_worker_does, 3);
}

#include "tests/cluster/chaos_server.h"

#include "tests/cluster/chaos_audit.h"
#include "tests/cluster/chaos_game.h"
#include "tests/cluster/patience.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define TICK_SECONDS 0.025

/* One opening of the zone. */
typedef struct server {
    chaos_node *node;
    chaos_game game;
    pthread_t waiter;
    test_rng waiter_rng;
    atomic_bool is_closing;
} server;

void chaos_say(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("%.3f %s\n", test_now(), text);
    fflush(stdout);
}

static void hear_log(void *context, uint32_t level, const char *message)
{
    const server *self = context;
    const char *verbosity = getenv("CK_VERBOSITY"); /* NOLINT(concurrency-mt-unsafe): never set. */
    (void)level;
    self->game.ledger->events[SAW_SET_ASIDE] += strstr(message, "they are set aside") != NULL;
    if (verbosity != NULL && strcmp(verbosity, "verbose") == 0) {
        chaos_say("  node %u: %s", self->node->number, message);
    }
    /* No fault here takes a commit from PostgreSQL. */
    EXPECT_MSG(strstr(message, "PostgreSQL has lost") == NULL, "%s", message);
}

/* Acknowledgements */

static void acknowledge(const server *self, uint64_t sequence, uint64_t tick)
{
    chaos_raise(&self->game.tenure->shipped_sequence, sequence);
    chaos_raise(&self->game.tenure->shipped_tick, tick);
}

/* A thread that waits for commits, as one that answers players would. */
static void *await_commits(void *argument)
{
    server *self = argument;
    const chaos_game *game = &self->game;
    for (uint64_t last = 0; !self->is_closing;) {
        const uint64_t sequence = game->sequence;
        const uint64_t tick = test_below(&self->waiter_rng, 4) == 0 ? game->tick : 0;
        const orr_status status =
            orr_zone_wait(game->zone, tick > 0 ? ORR_EVERYTHING : sequence, 0.05);
        if (status == ORR_OK) {
            acknowledge(self, sequence, tick);
            game->ledger->acknowledgements[game->zone_number] += sequence > last;
            self->node->beats += sequence > last;
            last = sequence;
        } else if (status != ORR_TIMED_OUT) {
            EXPECT_STATUS(status, ORR_LEASE_LOST);
        }
        test_sleep(test_between(&self->waiter_rng, 0, 2 * TICK_SECONDS));
    }
    return NULL;
}

/* The roles */

static bool take_order(chaos_node *node, uint32_t order)
{
    return (atomic_fetch_and(&node->orders, ~order) & order) != 0;
}

static void step_down(server *self)
{
    chaos_game *game = &self->game;
    const orr_status status = orr_zone_step_down(game->zone, 2 * CHAOS_LEASE);
    if (status == ORR_OK) {
        acknowledge(self, game->sequence, game->tick);
        game->ledger->events[SAW_STEP_DOWN]++;
    } else if (status != ORR_TIMED_OUT) {
        EXPECT_STATUS(status, ORR_LEASE_LOST);
    }
}

static void begin_writing(server *self, uint64_t epoch)
{
    chaos_game_begin(&self->game, epoch);
    self->node->epoch = epoch;
    self->waiter_rng = (test_rng){test_random(&self->game.rng)};
    EXPECT(pthread_create(&self->waiter, NULL, await_commits, self) == 0);
}

/* It goes on with no lease too, which is the harder case. False once it has stepped down. */
static bool write_once(server *self, const orr_zone_state *state)
{
    chaos_game *game = &self->game;
    if (game->tenure == NULL) {
        begin_writing(self, state->epoch);
    }
    EXPECT_EQ(state->epoch, game->epoch);
    acknowledge(self, state->shipped_sequence, 0);
    if (take_order(self->node, ORDER_CHECKPOINT)) {
        EXPECT_OK(orr_zone_checkpoint(game->zone));
    }
    if (take_order(self->node, ORDER_CARGO)) {
        chaos_game_load_cargo(game);
    }
    chaos_game_tick(game);
    if (take_order(self->node, ORDER_STEP_DOWN)) {
        step_down(self);
        return false;
    }
    chaos_ledger_note_hash(game->ledger, orr_zone_db(game->zone));
    test_sleep(TICK_SECONDS);
    return true;
}

static void run_zone(server *self)
{
    chaos_game *game = &self->game;
    _Atomic uint64_t *events = game->ledger->events;
    orr_zone_state state = ORR_INIT(orr_zone_state);
    orr_status status = orr_zone_get_state(game->zone, &state);
    while (status == ORR_OK && !(self->node->orders & ORDER_EXIT)) {
        const bool was_standby = state.role == ORR_ZONE_STANDBY;
        if (state.role == ORR_ZONE_WRITER && !write_once(self, &state)) {
            return;
        }
        status = orr_zone_poll(game->zone, 2 * TICK_SECONDS, &state);
        events[SAW_TAKE_OVER] += was_standby && state.role == ORR_ZONE_WRITER;
        if (state.role == ORR_ZONE_STANDBY &&
            chaos_ledger_check_hash(game->ledger, orr_zone_db(game->zone))) {
            events[SAW_HASH]++;
            self->node->beats++;
        }
    }
    events[SAW_GONE] += status == ORR_GONE;
    events[SAW_LEASE_LOST] += status == ORR_LEASE_LOST;
    if (status != ORR_OK && status != ORR_GONE) {
        EXPECT_STATUS(status, ORR_LEASE_LOST);
    }
}

/* Opening and closing */

/* The limits are small, so that a run prunes the log and outlasts the backlog. */
static orr_status open_zone(server *self)
{
    chaos_node *node = self->node;
    test_rng *rng = &self->game.rng;
    const chaos_identity identity = chaos_audit_identify(&node->address, node->number, rng);
    const orr_options options =
        ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC, .workers = 1, .journal_bytes = 16 << 10,
                 .backlog_bytes = test_below(rng, 2) == 0 ? 16 << 10 : 0, .log = hear_log,
                 .log_context = self);
    node->is_opening = true;
    const orr_status status = chaos_game_open(
        &self->game,
        ORR_INIT(orr_zone_desc, .connection = identity.connection, .schema = node->schema.name,
                 .folder = node->folder, .options = &options, .lease_seconds = CHAOS_LEASE,
                 .checkpoint_bytes = (uint64_t)(32 << 10) << test_below(rng, 3)));
    node->is_opening = false;
    return status;
}

static void close_zone(server *self)
{
    self->is_closing = true;
    self->node->epoch = 0;
    EXPECT(self->game.tenure == NULL || pthread_join(self->waiter, NULL) == 0);
    const orr_status status = orr_zone_close(self->game.zone);
    if (status != ORR_OK && status != ORR_TIMED_OUT) {
        EXPECT_STATUS(status, ORR_LEASE_LOST);
    }
}

void chaos_serve(chaos_ledger *ledger, chaos_node *node)
{
    test_rng rng = {node->seed};
    while (!(node->orders & ORDER_EXIT)) {
        server self = {
            node, .game = {ledger, node->zone, .rng = {test_random(&rng)}, &node->dies_at_arrival}};
        const orr_status status = open_zone(&self);
        if (status == ORR_OK) {
            run_zone(&self);
            close_zone(&self);
        } else {
            /* A server that answers a ping between two broken connections seems to refuse. */
            EXPECT_MSG(status == ORR_UNREACHABLE || status == ORR_DENIED,
                       "node %u could not open its zone: %s \"%s\"", node->number,
                       orr_status_name(status), orr_error_message());
            test_sleep(2 * TICK_SECONDS);
        }
    }
}

/* cluster_server CONNECTION ZONE NEXT_ZONE FOLDER: serves a zone, or stands by to.
 *
 * Run it twice for a zone, with two folders, and the second takes over when the first ends. SIGTERM
 * or Ctrl-C steps down and loses nothing. SIGUSR1 closes the border. */
#include "game.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static atomic_bool is_stopping, is_border_closed;

static void take_signal(int number)
{
    atomic_store(number == SIGUSR1 ? &is_border_closed : &is_stopping, true);
}

/* What the library logs includes outages of PostgreSQL, which it rides out by itself. */
static void print_log(void *process, uint32_t level, const char *message)
{
    if (level != ORR_LOG_INFO) {
        fprintf(stderr, "%s: %s\n", (const char *)process, message);
    }
}

/* Polling applies the writer's records, and takes over when its lease has ended. */
static orr_status stand_by(orr_zone *zone, orr_zone_state *state)
{
    while (!is_stopping && state->role == ORR_ZONE_STANDBY) {
        TRY(orr_zone_poll(zone, 0.1, state));
    }
    return ORR_OK;
}

/* Polling lets players in and out, and fails if another process has become the writer. */
static orr_status run_ticks(game *world)
{
    for (double before = now(); !is_stopping;) {
        const double time = now();
        orr_frame_stats frame = ORR_INIT(orr_frame_stats);
        world->next_zone = is_border_closed ? NULL : world->next_zone;
        TRY(orr_zone_poll(world->zone, 0, NULL));
        TRY(orr_frame(orr_zone_db(world->zone), time - before, &frame));
        before = time;
        rest((1 - frame.fraction) * TICK_SECONDS - (now() - time));
    }
    return ORR_OK;
}

static orr_status serve(game *world, const char *process)
{
    orr_zone_state state = ORR_INIT(orr_zone_state);
    TRY(orr_zone_get_state(world->zone, &state));
    if (state.role == ORR_ZONE_STANDBY) {
        printf("%s: standing by for %s\n", process, world->name);
    }
    TRY(stand_by(world->zone, &state));
    if (is_stopping) {
        return ORR_OK;
    }
    TRY(game_start(world));
    printf("%s: writing %s from tick %" PRIu64 ", in epoch %" PRIu64 "\n", process, world->name,
           orr_current_tick(orr_zone_db(world->zone)), state.epoch);
    return run_ticks(world);
}

static orr_status report(const char *process, orr_status status)
{
    if (status != ORR_OK) {
        fprintf(stderr, "%s: %s: %s\n", process, orr_status_name(status), orr_error_message());
    }
    return status;
}

/* One stay in the zone, from opening to closing. Closing steps down. */
static orr_status join(const orr_zone_desc *desc, const char *next_zone)
{
    game world = {.name = desc->name, .next_zone = next_zone};
    TRY(report(desc->process, orr_zone_open(desc, &world.zone)));
    const orr_status served = report(desc->process, serve(&world, desc->process));
    const orr_status closed = report(desc->process, orr_zone_close(world.zone));
    return served != ORR_OK ? served : closed;
}

int main(int count, char **arguments)
{
    if (count != 5) {
        fputs("usage: cluster_server CONNECTION ZONE NEXT_ZONE FOLDER\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    signal(SIGINT, take_signal);
    signal(SIGTERM, take_signal);
    signal(SIGUSR1, take_signal);

    char *folder = arguments[4], *slash = strrchr(folder, '/');
    char *process = slash && slash[1] ? slash + 1 : folder;
    const orr_options options =
        ORR_INIT(orr_options, .flags = ORR_OPEN_SKIP_INVALID, .fixed_step = TICK_SECONDS,
                 .log = print_log, .log_context = process);
    /* A lease this short is for a demonstration. The default of 10 s rides out longer stalls. */
    const orr_zone_desc desc = ORR_INIT(
        orr_zone_desc, .flags = ORR_ZONE_CREATE, .connection = arguments[1], .name = arguments[2],
        .process = process, .folder = folder, .options = &options, .lease_seconds = 2);
    /* A writer that was replaced, and a standby that was left behind, join again as a standby. */
    orr_status status;
    do {
        status = join(&desc, arguments[3]);
    } while (!is_stopping && (status == ORR_LEASE_LOST || status == ORR_GONE));
    return status == ORR_OK ? 0 : 1;
}

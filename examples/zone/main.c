/* zone FOLDER RECEIPTS [--stop-at TICK | --crash-at TICK]: serves until that tick, or Ctrl-C.
 *
 *   zone world receipts --crash-at 60        kills itself in the middle of tick 60
 *   zone world receipts --stop-at 120        recovers, and finds every confirmed trade
 *   zone_next world receipts --stop-at 180   migrates the accounts
 */
#include "zone.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static atomic_int interrupted;

static void interrupt(int number)
{
    interrupted = number;
}

/* Leaving without orr_close() is as safe as a crash. */
static void must(orr_status status)
{
    if (status != ORR_OK) {
        fprintf(stderr, "zone: %s: %s\n", orr_status_name(status), orr_error_message());
        _Exit(1);
    }
}

static void print_log(void *context, uint32_t level, const char *message)
{
    (void)context;
    fprintf(stderr, "%s: %s\n", level == ORR_LOG_INFO ? "hint" : "warning", message);
}

static orr_status crash(orr_db *db, double dt, void *tick)
{
    (void)dt;
    if (orr_current_tick(db) >= *(uint64_t *)tick) {
        printf("crashing in tick %" PRIu64 "\n", orr_current_tick(db));
        raise(SIGKILL);
    }
    return ORR_OK;
}

static void *trade(void *world)
{
    must(zone_trade(world));
    return NULL;
}

static void start(zone *world, const char *folder)
{
    must(orr_open(
        folder,
        &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE | ORR_OPEN_SKIP_INVALID, .log = print_log),
        &world->db));
    orr_recovery found = ORR_INIT(orr_recovery);
    must(orr_get_recovery(world->db, &found));
    printf("%s at tick %" PRIu64 ", %" PRIu64 " commits replayed\n",
           found.was_clean ? "opened" : "recovered from a crash", found.tick,
           found.commits_replayed);
    must(zone_register(world));
    must(zone_stock(world));
    must(zone_admit(world));
    printf("%d logins, %zu of them new\n", CLIENTS, world->new_accounts);
    must(zone_add_systems(world));
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void serve(zone *world, uint64_t last_tick)
{
    pthread_t trader;
    if (pthread_create(&trader, NULL, trade, world) != 0) {
        fputs("zone: cannot start a thread\n", stderr);
        _Exit(1);
    }
    for (double before = now(); !interrupted && orr_current_tick(world->db) < last_tick;) {
        const double time = now();
        orr_frame_stats frame = ORR_INIT(orr_frame_stats);
        must(orr_frame(world->db, time - before, &frame));
        before = time;
        const double spare = (1 - frame.fraction) / 30 - (now() - time);
        nanosleep(&(struct timespec){.tv_nsec = spare > 0 ? (long)(spare * 1e9) : 0}, NULL);
    }
    atomic_store(&world->closing, true);
    pthread_join(trader, NULL);
}

static void report(const zone *world)
{
    const size_t *deeds = world->deeds;
    size_t in_view = 0;
    for (int at = 0; at < CLIENTS; at++) {
        in_view += world->clients[at].in_view;
    }
    printf("tick %" PRIu64 ": %zu trades, %zu mounts, %zu dismounts, %zu hits, %zu in view\n",
           orr_current_tick(world->db), world->confirmed, deeds[MOUNTED], deeds[DISMOUNTED],
           world->hits, in_view);
    printf("%zu logouts, %zu returns, %zu chests looted, %zu guilds joined, %zu disbanded\n",
           deeds[LOGGED_OUT], deeds[CAME_BACK], deeds[LOOTED], deeds[JOINED], deeds[DISBANDED]);
}

static bool is_sound(zone *world)
{
    bool books_agree, census_agrees;
    must(zone_audit(world, &books_agree));
    must(zone_take_census(world, &census_agrees));
    return books_agree && census_agrees;
}

int main(int count, char **arguments)
{
    char *end = NULL;
    uint64_t tick = count == 5 ? strtoull(arguments[4], &end, 10) : UINT64_MAX;
    const bool has_tick = end && arguments[4][0] >= '0' && *end == '\0';
    const bool crashes = has_tick && strcmp(arguments[3], "--crash-at") == 0;
    if (count != 3 && !crashes && !(has_tick && strcmp(arguments[3], "--stop-at") == 0)) {
        fputs("usage: zone FOLDER RECEIPTS [--stop-at TICK | --crash-at TICK]\n", stderr);
        return 2;
    }
    zone world = {.receipts = fopen(arguments[2], "a+")};
    if (!world.receipts) {
        perror(arguments[2]);
        return 1;
    }
    /* A crash would lose what is buffered. */
    setvbuf(world.receipts, NULL, _IOLBF, BUFSIZ);
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);

    start(&world, arguments[1]);
    if (crashes) {
        must(orr_system_add(world.db, &ORR_INIT(orr_system_desc, .name = "crash", .after = "fly",
                                                .serial = crash, .context = &tick)));
    }
    bool sound = is_sound(&world);
    if (sound) {
        serve(&world, crashes ? UINT64_MAX : tick);
        report(&world);
        sound = is_sound(&world);
    }
    must(orr_close(world.db));
    fclose(world.receipts);
    return sound ? 0 : 1;
}

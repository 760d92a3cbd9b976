/* take_over: from the end of a killed writer's lease to its standby's first finished tick. */
#include "server.h"

#include "tests/bench/zone.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 3 };

/* Under a longer lease a standby looks just as often. */
#define LEASE_SECONDS 2.0

static orr_zone *open_zone(const char *process)
{
    return server_open_zone(
        &(zone_wish){.name = "zone", .process = process, .lease_seconds = LEASE_SECONDS});
}

static _Noreturn void write_until_killed(const zone_plan *plan, int ready)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    orr_zone *zone = open_zone("writer");
    our_zone ours;
    our_zone_open(&ours, plan, orr_zone_db(zone));
    MUST(orr_zone_wait(zone, ORR_EVERYTHING, SERVER_PATIENCE));
    if (write(ready, "", 1) != 1) {
        bench_fail("take_over: the standby's process has gone");
    }
    for (double next = bench_now();; next += 1.0 / TICKS_A_SECOND) {
        bench_sleep_until(next);
        MUST(orr_zone_poll(zone, 0, NULL));
        our_zone_tick(&ours);
    }
}

/* Returns once the world is built and shipped. No database is open across the fork. */
static pid_t start_writer(const zone_plan *plan)
{
    int ends[2];
    const pid_t writer = pipe(ends) == 0 ? fork() : -1;
    if (writer == 0) {
        write_until_killed(plan, ends[1]);
    }
    char byte;
    if (writer < 0 || close(ends[1]) != 0 || read(ends[0], &byte, 1) != 1) {
        bench_fail("take_over: the writer did not start");
    }
    close(ends[0]);
    return writer;
}

static void follow(orr_zone *standby, double seconds)
{
    orr_zone_state state = ORR_INIT(orr_zone_state);
    for (const double until = bench_now() + seconds; bench_now() < until;) {
        MUST(orr_zone_poll(standby, 0.01, &state));
        if (state.role != ORR_ZONE_STANDBY) {
            bench_fail("take_over: the standby took over too soon");
        }
    }
}

static double take_over(const zone_plan *plan)
{
    /* The folder and the schema are made before the fork, so that both processes share them. */
    bench_disk_path("");
    server_settle();
    server_execute("SELECT");
    const pid_t writer = start_writer(plan);
    orr_zone *standby = open_zone("standby");
    follow(standby, LEASE_SECONDS);
    kill(writer, SIGKILL);
    waitpid(writer, NULL, 0);
    /* A renewal may have been under way. */
    follow(standby, LEASE_SECONDS / 10);
    const double lease_end = server_number("SELECT extract(epoch FROM heard + lease) FROM zones "
                                           "WHERE process = 'writer'");
    orr_zone_state state = ORR_INIT(orr_zone_state);
    for (const double until = bench_now() + SERVER_PATIENCE; state.role != ORR_ZONE_WRITER;) {
        MUST(orr_zone_poll(standby, 1, &state));
        if (bench_now() > until) {
            bench_fail("take_over: the standby did not take over: %s", state.message);
        }
    }
    our_zone ours;
    our_zone_resume(&ours, plan, orr_zone_db(standby));
    our_zone_tick(&ours);
    const double seconds =
        server_number("SELECT extract(epoch FROM clock_timestamp())") - lease_end;
    if (seconds < 0 || ours.world.arena.tick < 2) {
        bench_fail("take_over: the standby ticked before the lease's end, or had followed no tick");
    }
    MUST(orr_zone_close(standby));
    our_zone_free(&ours);
    server_clear();
    return seconds;
}

void bench_take_over(void)
{
    if (!bench_wants("take_over", "550k-2d")) {
        return;
    }
    zone_plan plan = zone_plan_make();
    const size_t rounds = bench_is_tiny() ? 1 : ROUNDS;
    double seconds[ROUNDS];
    for (size_t round = 0; round < rounds; round++) {
        seconds[round] = take_over(&plan);
    }
    bench_report("take_over", "550k-2d", "ms", 1e3 * bench_quantile(seconds, rounds, 0.5), "Budget",
                 1e3);
    zone_plan_free(&plan);
}

#include "tests/cluster/chaos_fleet.h"

#include "tests/cluster/chaos_audit.h"
#include "tests/cluster/child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The launcher. The proxies are threads, and the child of a process with threads may start none.
 * So a process that was forked before them is the parent of every server. */

enum { START = -1, STILL_RUNNING = -1 };

typedef struct request {
    uint32_t node;
    int signal; /* START, or 0 only to ask. The answer is STILL_RUNNING or a status of wait(). */
} request;

/* The child ends with its parent. */
static pid_t fork_child(void)
{
    fflush(stdout);
    const pid_t parent = getpid(), child = fork();
    EXPECT(child >= 0);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) {
        _exit(126);
    }
    return child;
}

static _Noreturn void launch(const chaos_fleet *fleet, int socket)
{
    pid_t servers[CHAOS_NODES] = {0};
    for (request asked; read(socket, &asked, sizeof asked) == sizeof asked;) {
        pid_t *server = &servers[asked.node];
        int status = STILL_RUNNING;
        if (asked.signal != START) {
            EXPECT(*server > 0 && kill(*server, asked.signal) == 0);
            *server =
                waitpid(*server, &status, asked.signal == SIGKILL ? 0 : WNOHANG) ? 0 : *server;
        } else if ((*server = fork_child()) == 0) {
            chaos_serve(fleet->ledger, fleet->machines[asked.node].node);
            exit(0); /* NOLINT(concurrency-mt-unsafe): it has one thread. This looks for leaks. */
        }
        EXPECT(write(socket, &status, sizeof status) == sizeof status);
    }
    _exit(0);
}

static void ask(chaos_fleet *fleet, chaos_machine *machine, int signal)
{
    chaos_node *node = machine->node;
    const request asked = {node->number, signal};
    int status;
    if (machine->is_running == (signal == START)) {
        return;
    }
    EXPECT(write(fleet->to_launcher, &asked, sizeof asked) == sizeof asked);
    EXPECT(read(fleet->to_launcher, &status, sizeof status) == sizeof status);
    machine->is_running = status == STILL_RUNNING;
    if (!machine->is_running) {
        EXPECT_MSG(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL),
                   "the server of node %u has failed, with the status %#x", node->number, status);
        machine->is_frozen = false;
        node->epoch = 0;
    }
}

/* Game servers */

void chaos_fleet_start(chaos_fleet *fleet, chaos_machine *machine)
{
    chaos_node *node = machine->node;
    if (!machine->is_running) {
        node->seed = test_random(&fleet->rng);
        node->orders = 0;
        node->is_opening = false;
        ask(fleet, machine, START);
    }
}

void chaos_fleet_freeze(chaos_fleet *fleet, chaos_machine *machine, bool is_frozen)
{
    ask(fleet, machine, is_frozen ? SIGSTOP : SIGCONT);
    machine->is_frozen = is_frozen && machine->is_running;
}

void chaos_fleet_kill(chaos_fleet *fleet, chaos_machine *machine)
{
    ask(fleet, machine, SIGKILL);
}

void chaos_fleet_wipe(chaos_fleet *fleet, chaos_machine *machine)
{
    chaos_fleet_kill(fleet, machine);
    test_remove(machine->node->folder);
}

void chaos_fleet_watch(chaos_fleet *fleet)
{
    for (size_t at = 0; at < CHAOS_NODES; at++) {
        ask(fleet, &fleet->machines[at], 0);
    }
}

bool chaos_fleet_can_work(const chaos_fleet *fleet, const chaos_machine *machine)
{
    return machine->is_running && !machine->is_frozen && !machine->is_cut_off &&
           fleet->postgres.process != 0 && fleet->postgres.thawer == 0;
}

/* PostgreSQL */

/* The sessions that it has been told to end since the last call. */
static size_t count_terminations(chaos_fleet *fleet)
{
    char line[512];
    size_t count = 0;
    snprintf(line, sizeof line, "%s/log", fleet->postgres.address.folder);
    FILE *log = fopen(line, "r");
    EXPECT(log != NULL && fseek(log, fleet->log_offset, SEEK_SET) == 0);
    while (fgets(line, sizeof line, log) != NULL) {
        count += strstr(line, "terminating connection due to administrator command") != NULL;
    }
    fleet->log_offset = ftell(log);
    fclose(log);
    return count;
}

void chaos_fleet_stop_postgres(chaos_fleet *fleet)
{
    fleet->ledger->events[SAW_EVICTION] += count_terminations(fleet);
    postgres_stop(&fleet->postgres);
    count_terminations(fleet); /* Those are no evictions. */
}

/* All together */

void chaos_fleet_create(chaos_fleet *fleet)
{
    chaos_node *nodes = child_share(CHAOS_NODES * sizeof *nodes);
    int ends[2];
    *fleet = (chaos_fleet){child_share(sizeof(chaos_ledger)), .rng = test_rng_start(1)};
    for (uint32_t at = 0; at < CHAOS_NODES; at++) {
        fleet->machines[at].node = &nodes[at];
        nodes[at].number = at;
        nodes[at].zone = at % CHAOS_ZONES;
        snprintf(nodes[at].folder, sizeof nodes[at].folder, "%s-%u", test_path("node"), at);
    }
    EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    fleet->launcher = fork_child();
    close(ends[fleet->launcher != 0]);
    if (fleet->launcher == 0) {
        launch(fleet, ends[1]);
    }
    fleet->to_launcher = ends[0];
    fleet->postgres = postgres_create();
    for (size_t at = 0; at < CHAOS_NODES; at++) {
        fleet->machines[at].proxy = proxy_start(&fleet->postgres.address);
        nodes[at].address = *proxy_address(fleet->machines[at].proxy);
    }
}

void chaos_fleet_destroy(chaos_fleet *fleet)
{
    close(fleet->to_launcher);
    EXPECT(waitpid(fleet->launcher, NULL, 0) == fleet->launcher);
    for (size_t at = 0; at < CHAOS_NODES; at++) {
        proxy_stop(fleet->machines[at].proxy);
    }
    postgres_destroy(&fleet->postgres);
}

void chaos_fleet_renew(chaos_fleet *fleet)
{
    fleet->schema = sql_fresh_schema();
    chaos_ledger_reset(fleet->ledger);
    chaos_audit_install(&fleet->postgres.address, fleet->schema.name);
    for (size_t at = 0; at < CHAOS_NODES; at++) {
        chaos_fleet_wipe(fleet, &fleet->machines[at]);
        fleet->machines[at].node->schema = fleet->schema;
    }
}

static void mend_network(chaos_machine *machine)
{
    proxy_plan(machine->proxy, PROXY_NO_FAULT, "", 0, PROXY_OPEN);
    proxy_set(machine->proxy, PROXY_OPEN);
    proxy_release(machine->proxy);
    machine->is_cut_off = false;
}

void chaos_fleet_heal(chaos_fleet *fleet)
{
    postgres_thaw(&fleet->postgres);
    if (fleet->postgres.process == 0) {
        postgres_start(&fleet->postgres);
    }
    for (size_t at = 0; at < CHAOS_NODES; at++) {
        chaos_machine *machine = &fleet->machines[at];
        mend_network(machine);
        chaos_fleet_freeze(fleet, machine, false);
        chaos_fleet_start(fleet, machine);
    }
}

void chaos_fleet_halt(chaos_fleet *fleet)
{
    for (size_t at = 0; at < CHAOS_NODES; at++) {
        fleet->machines[at].node->orders |= ORDER_EXIT;
        if (test_below(&fleet->rng, 2) == 0) {
            chaos_fleet_kill(fleet, &fleet->machines[at]);
        }
    }
    for (size_t at = 0; at < CHAOS_NODES; at++) {
        chaos_machine *machine = &fleet->machines[at];
        UNTIL (!machine->is_running && proxy_connections(machine->proxy) == 0) {
            chaos_fleet_watch(fleet);
            mend_network(machine);
        }
    }
    fleet->ledger->events[SAW_EVICTION] += count_terminations(fleet);
}

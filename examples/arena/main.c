/* A server and its bots, which talk only over UDP. They take turns on one thread, by the game's
 * clock and as fast as they can.
 *
 * To see how a world reaches its players, read game.h, then server.c and bot.c. world.c has the
 * send rules, and judges shots by rewinding. */
#include "report.h"

#include <string.h>
#include <time.h>

enum { BOTS, TICKS, LOSS, DELAY, JITTER, BUDGET, WAIT, SEED, OPTION_COUNT };

static struct option {
    const char *name, *meaning;
    long least, most, value;
} options[OPTION_COUNT] = {
    [BOTS] = {"--bots", "clients, each with a socket", 1, 1000, 200},
    [TICKS] = {"--ticks", "ticks of play, 30 to a second", 1, 1000000, 900},
    [LOSS] = {"--loss", "percent of datagrams that are lost, each way", 0, 100, 5},
    [DELAY] = {"--delay", "milliseconds that a datagram takes", 0, 2000, 50},
    [JITTER] = {"--jitter", "milliseconds that it may take beyond that", 0, 2000, 60},
    [BUDGET] = {"--budget", "bytes in a packet, at most", ORR_MIN_PACKET, MAX_DATAGRAM - 1, 1200},
    [WAIT] = {"--wait", "ticks that the copies may take to settle afterwards", 0, 1000000, 3000},
    [SEED] = {"--seed", "seed of the arena, the bots and the network", 0, 1000000000, 1},
};

static void print_usage(FILE *to)
{
    fprintf(to, "usage: arena [OPTION NUMBER]...\n");
    for (const struct option *one = options; one < options + OPTION_COUNT; one++) {
        fprintf(to, "  %-9s %s (%ld)\n", one->name, one->meaning, one->value);
    }
}

/* `text` is NULL if nothing follows the name. */
static bool read_option(const char *name, const char *text)
{
    for (struct option *one = options; one < options + OPTION_COUNT; one++) {
        if (strcmp(name, one->name) != 0) {
            continue;
        }
        char *end = NULL;
        one->value = text != NULL ? strtol(text, &end, 10) : 0;
        if (text == NULL || end == text || *end != '\0' || one->value < one->least ||
            one->value > one->most) {
            fprintf(stderr, "arena: %s needs a whole number from %ld to %ld: the %s\n", name,
                    one->least, one->most, one->meaning);
            return false;
        }
        return true;
    }
    fprintf(stderr, "arena: there is no option %s; try --help\n", name);
    return false;
}

static double milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

/* `times` may be NULL. */
static void run_tick(server *host, bot *bots, tick_times *times)
{
    const double now = 1000.0 * (double)orr_current_tick(host->arena.db) / TICKS_A_SECOND;
    for (size_t at = 0; at < host->seats; at++) {
        link_advance(&bots[at].link, now);
        bot_tick(&bots[at]);
        server_receive(host); /* As it goes, since its socket could not hold everyone's inputs. */
    }
    const double start = milliseconds();
    server_simulate(host);
    const double simulated = milliseconds();
    server_make_packets(host);
    const double made = milliseconds();
    server_send(host);
    link_advance(&host->link, now + 1000.0 / TICKS_A_SECOND);
    if (times != NULL) {
        times->simulating[times->count] = simulated - start;
        times->making[times->count] = made - simulated;
        times->sending[times->count++] = milliseconds() - made;
    }
}

static bool is_settled(const server *host)
{
    size_t settled = 0;
    for (size_t at = 0; at < host->player_count; at++) {
        settled += host->players[at].packet.is_settled;
    }
    return settled == host->seats;
}

static void play(server *host, bot *bots, size_t ticks)
{
    double *numbers = allocated(calloc(3 * ticks, sizeof *numbers));
    tick_times times = {numbers, numbers + ticks, numbers + 2 * ticks, 0};
    while (times.count < ticks) {
        run_tick(host, bots, &times);
    }
    report_play(host, bots, &times);
    free(numbers);
}

/* The network stays as bad as it was. */
static void go_still(server *host, bot *bots, long most_ticks)
{
    long waited = 0;
    host->is_over = true;
    for (; waited < most_ticks && !is_settled(host); waited++) {
        run_tick(host, bots, NULL);
    }
    printf("\nThe world went still, and %ld ticks later %s client had acknowledged all of it.\n",
           waited, is_settled(host) ? "every" : "not every");
}

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "--help") == 0) {
        print_usage(stdout);
        return 0;
    }
    for (int at = 1; at < count; at += 2) {
        if (!read_option(arguments[at], arguments[at + 1])) {
            return 2;
        }
    }
    const size_t bot_count = (size_t)options[BOTS].value;
    const uint64_t seed = (uint64_t)options[SEED].value << 32;
    const weather conditions = {(double)options[LOSS].value / 100, (double)options[DELAY].value,
                                (double)options[JITTER].value};
    server host;
    server_start(&host, bot_count, (uint32_t)options[BUDGET].value, conditions, seed);
    bot *bots = allocated(calloc(bot_count, sizeof *bots));
    for (size_t at = 0; at < bot_count; at++) {
        bots[at] = bot_start(host.link.port, conditions, seed + 1 + at);
    }
    printf("%zu bots play %ld ticks with a server on 127.0.0.1:%u.\n"
           "Each way, %ld%% of datagrams are lost, and the rest take %ld to %ld ms.\n",
           bot_count, options[TICKS].value, host.link.port, options[LOSS].value,
           options[DELAY].value, options[DELAY].value + options[JITTER].value);
    fflush(stdout);

    play(&host, bots, (size_t)options[TICKS].value);
    go_still(&host, bots, options[WAIT].value);
    const bool has_converged = report_copies(&host, bots);

    for (size_t at = 0; at < bot_count; at++) {
        bot_stop(&bots[at]);
    }
    free(bots);
    server_stop(&host);
    return has_converged ? 0 : 1;
}

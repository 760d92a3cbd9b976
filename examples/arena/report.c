#include "report.h"

#include <inttypes.h>
#include <math.h>

static int compare_numbers(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static void print_spread(const char *label, int decimals, double *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    printf("  %-24s %8.*f %8.*f %8.*f %8.*f\n", label, decimals, numbers[0], decimals,
           numbers[count / 2], decimals, numbers[count * 99 / 100], decimals, numbers[count - 1]);
}

static void print_heading(const char *title)
{
    printf("\n%-26s %8s %8s %8s %8s\n", title, "least", "median", "99%", "most");
}

static void print_clients(const server *host)
{
    const size_t count = host->player_count;
    double *seen = allocated(calloc(4 * count, sizeof *seen));
    double *mean = seen + count, *largest = mean + count, *rate = largest + count;
    for (size_t at = 0; at < count; at++) {
        const player *one = &host->players[at];
        seen[at] = one->packet.entities;
        mean[at] = (double)one->bytes / fmax(1, (double)one->packets);
        largest[at] = (double)one->largest;
        rate[at] = mean[at] * 8 * TICKS_A_SECOND / 1000;
    }
    print_heading("For each client");
    print_spread("entities in view", 0, seen, count);
    print_spread("bytes in a mean packet", 0, mean, count);
    print_spread("bytes in its largest", 0, largest, count);
    print_spread("kbit/s, without headers", 1, rate, count);
    free(seen);
}

static void print_packets(const server *host, const bot *bots)
{
    uint64_t sent = 0, applied = 0, ignored = 0, refused = 0;
    for (size_t at = 0; at < host->seats; at++) {
        sent += host->players[at].packets;
        applied += bots[at].applied;
        ignored += bots[at].ignored;
        refused += bots[at].refused;
    }
    printf("\nPackets: %" PRIu64 " sent, %" PRIu64 " applied, %" PRIu64 " overtaken, %" PRIu64
           " refused.\n",
           sent, applied, ignored, refused);
}

static void print_shots(const world *arena)
{
    const double percent = 100 / fmax(1, (double)arena->shots);
    printf("Shots: %" PRIu64 " judged, and %" PRIu64 " too old to be. %" PRIu64 " kills, %" PRIu64
           " crates taken.\n",
           arena->shots, arena->late_shots, arena->kills, arena->crates_taken);
    printf("Hits: %.0f%% with rewind, and %.0f%% without.\n", percent * (double)arena->hits,
           percent * (double)arena->hits_without_rewind);
}

void report_play(const server *host, const bot *bots, tick_times *times)
{
    if (host->player_count > 0) {
        print_clients(host);
    }
    print_heading("A tick's milliseconds");
    print_spread("inputs, shots and frame", 3, times->simulating, times->count);
    print_spread("making the packets", 3, times->making, times->count);
    print_spread("sending them", 3, times->sending, times->count);
    print_packets(host, bots);
    print_shots(&host->arena);
}

/* Each of these returns how the copy differs from the world, or NULL. */

static const char *compare_fighter(const Fighter *real, const Fighter *copy, bool is_own)
{
    if (copy->health != real->health || copy->kills != real->kills ||
        (is_own && copy->ammunition != real->ammunition)) {
        return "a fighter has old values";
    }
    return copy->loaded_at != 0 || (!is_own && copy->ammunition != 0) ? "it knows a secret" : NULL;
}

static const char *compare_entity(const world *arena, orr_txn *txn, const bot *client,
                                  orr_entity entity)
{
    Body body;
    must(orr_get(txn, entity, arena->body, &body, sizeof body));
    const Body *its_body = orr_decoder_get(client->decoder, entity, client->body);
    for (size_t at = 0; at < COUNT_OF(body.circle); at++) {
        if (its_body == NULL || !(fabsf(its_body->circle[at] - body.circle[at]) <= BODY_STEP / 2)) {
            return "a body is out of place";
        }
    }
    Fighter fighter;
    const bool is_fighter =
        orr_get(txn, entity, arena->fighter, &fighter, sizeof fighter) == ORR_OK;
    const Fighter *its_fighter = orr_decoder_get(client->decoder, entity, client->fighter);
    if ((its_fighter != NULL) != is_fighter ||
        orr_decoder_has(client->decoder, entity, client->crate) == is_fighter) {
        return "an entity has the wrong components";
    }
    return is_fighter ? compare_fighter(&fighter, its_fighter, entity == client->joined.fighter)
                      : NULL;
}

/* Between the two radii, what a player sees depends on where it came from. */
static const char *compare_copy(world *arena, orr_txn *txn, const player *seat, const bot *client)
{
    Body own;
    must(orr_get(txn, seat->fighter, arena->body, &own, sizeof own));
    const double centre[2] = {own.circle[0], own.circle[1]};
    orr_results *near = &arena->found;
    must(orr_search_radius(txn, arena->body, centre, ENTER_RADIUS, NULL, near));
    for (size_t at = 0; at < near->count; at++) {
        if (!orr_decoder_contains(client->decoder, near->entities[at])) {
            return "it lacks an entity that is in view";
        }
    }
    size_t compared = 0, count;
    must(orr_search_radius(txn, arena->body, centre, LEAVE_RADIUS, NULL, near));
    for (size_t at = 0; at < near->count; at++) {
        if (orr_decoder_contains(client->decoder, near->entities[at])) {
            const char *difference = compare_entity(arena, txn, client, near->entities[at]);
            if (difference != NULL) {
                return difference;
            }
            compared++;
        }
    }
    orr_decoder_entities(client->decoder, &count);
    return count != compared                ? "it has an entity that is dead or out of view"
           : count != seat->packet.entities ? "it has not as many entities as the server's view"
                                            : NULL;
}

bool report_copies(server *host, const bot *bots)
{
    enum { MOST_NAMED = 5 };
    size_t wrong = 0;
    orr_txn *txn;
    must(orr_txn_begin(host->arena.db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY),
                       &txn));
    for (size_t at = 0; at < host->seats; at++) {
        const player *seat = server_find(host, bots[at].link.port);
        const char *difference = seat == NULL || bots[at].decoder == NULL
                                     ? "it never joined"
                                     : compare_copy(&host->arena, txn, seat, &bots[at]);
        if (difference != NULL && wrong++ < MOST_NAMED) {
            printf("Bot %zu: %s.\n", at + 1, difference);
        }
    }
    orr_txn_rollback(txn);
    printf("%zu of %zu copies converged: each of those equals the server's view, to %g cm.\n",
           host->seats - wrong, host->seats, 100 * BODY_STEP / 2);
    return wrong == 0;
}

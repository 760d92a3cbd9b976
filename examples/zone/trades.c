/* Trades, and the audit of them. A client gets its receipt only once the trade is on disk. */
#include "zone.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum { TRADES_A_FLUSH = 8 };

typedef struct offer {
    const zone *world;
    Trade trade;
    orr_entity line; /* In the ledger, or ORR_NONE if the payer cannot afford it. */
} offer;

/* Either player may be logged out: a call that takes an id works on a disabled entity too. */
static orr_status settle(void *context, orr_txn *txn)
{
    offer *deal = context;
    const zone *world = deal->world;
    const Trade *trade = &deal->trade;
    Account payer, payee;
    deal->line = ORR_NONE;
    TRY(orr_get(txn, trade->payer, world->account, &payer, sizeof payer));
    TRY(orr_get(txn, trade->payee, world->account, &payee, sizeof payee));
    if (trade->payer == trade->payee || payer.gold < trade->gold) {
        return ORR_OK;
    }
    payer.gold -= trade->gold;
    payee.gold += trade->gold;
    TRY(orr_set(txn, trade->payer, world->account, &payer, sizeof payer));
    TRY(orr_set(txn, trade->payee, world->account, &payee, sizeof payee));
    TRY(orr_spawn(txn, world->trades, &deal->line));
    return orr_set(txn, deal->line, world->trade, trade, sizeof *trade);
}

/* A system sees the balances as they were when it began. Plain sets from those would lose one of
 * two bounties in a tick, so the payment is worked out at playback. */
orr_status zone_record_bounty(const zone *world, orr_commands *commands, orr_entity victim,
                              orr_entity shooter)
{
    const offer bounty = {world, {victim, shooter, BOUNTY}, ORR_NONE};
    return orr_commands_transact(commands, settle, &bounty, sizeof bounty);
}

orr_status zone_trade(zone *world)
{
    for (uint64_t turn = orr_durable_sequence(world->db); !atomic_load(&world->closing);) {
        offer deals[TRADES_A_FLUSH];
        for (int at = 0; at < TRADES_A_FLUSH; at++, turn++) {
            const Trade trade = {.payer = world->clients[zone_random(turn, 0) % CLIENTS].player,
                                 .payee = world->clients[zone_random(turn, 1) % CLIENTS].player,
                                 .gold = (int32_t)(1 + zone_random(turn, 2) % 200)};
            deals[at] = (offer){world, trade, ORR_NONE};
            TRY(zone_transact(world, settle, &deals[at]));
        }
        TRY(orr_wait_durable(world->db, ORR_EVERYTHING));
        for (int at = 0; at < TRADES_A_FLUSH; at++) {
            if (deals[at].line != ORR_NONE) {
                fprintf(world->receipts, "%" PRIu64 "\n", deals[at].line);
                world->confirmed++;
            }
        }
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    }
    return ORR_OK;
}

typedef struct audit {
    const zone *world;
    size_t receipts, lost;
    int64_t gold;
} audit;

static orr_status tally(void *context, orr_txn *txn)
{
    audit *books = context;
    const zone *world = books->world;
    *books = (audit){.world = world};
    rewind(world->receipts);
    for (char line[32]; fgets(line, sizeof line, world->receipts); books->receipts++) {
        books->lost += orr_get(txn, strtoull(line, NULL, 10), world->trade, NULL, 0) != ORR_OK;
    }
    for (int at = 0; at < CLIENTS; at++) {
        Account account;
        TRY(orr_get(txn, world->clients[at].player, world->account, &account, sizeof account));
        books->gold += account.gold;
    }
    return ORR_OK;
}

orr_status zone_audit(zone *world, bool *sound)
{
    audit books = {.world = world};
    const int minted = CLIENTS * STARTING_GOLD;
    TRY(orr_transact(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), tally,
                     &books, NULL));
    printf("audit: %zu confirmed trades, %zu lost; %" PRId64 " of %d gold\n", books.receipts,
           books.lost, books.gold, minted);
    *sound = books.lost == 0 && books.gold == minted;
    return ORR_OK;
}

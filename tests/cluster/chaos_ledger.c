#include "tests/cluster/chaos_ledger.h"

#include <inttypes.h>
#include <stdlib.h>

void chaos_ledger_reset(chaos_ledger *ledger)
{
    ledger->revision = 1;
    /* A server may be killed between taking a deed's number and writing it. */
    memset(ledger->deeds, 0, ((size_t)ledger->deed_count + 1) * sizeof(chaos_deed));
    ledger->deed_count = 0;
    memset(ledger->tenures, 0, sizeof ledger->tenures);
}

uint32_t chaos_ledger_add(chaos_ledger *ledger, chaos_deed deed)
{
    const uint32_t number = ++ledger->deed_count;
    EXPECT(number < CHAOS_MAX_DEEDS);
    ledger->deeds[number] = deed;
    return number;
}

static orr_position position_of(orr_db *db)
{
    orr_position position;
    EXPECT_OK(orr_get_position(db, &position));
    return position;
}

chaos_tenure *chaos_ledger_begin(chaos_ledger *ledger, uint32_t zone, uint64_t epoch, orr_db *db)
{
    EXPECT(epoch < CHAOS_MAX_EPOCHS);
    chaos_tenure *tenure = &ledger->tenures[zone][epoch];
    EXPECT_MSG(!atomic_exchange(&tenure->is_taken, true),
               "zone %u has two writers in epoch %" PRIu64, zone, epoch);
    tenure->first_sequence = position_of(db).sequence;
    tenure->first_tick = orr_current_tick(db);
    tenure->has_begun = true;
    return tenure;
}

void chaos_raise(_Atomic uint64_t *value, uint64_t least)
{
    for (uint64_t was = *value; was < least && !atomic_compare_exchange_weak(value, &was, least);) {
    }
}

/* Hashes */

/* A slot is one word, so that it is never torn: half of the record's checksum, and half of the
 * hash. A later record may take its place. */
static uint64_t hash_entry(chaos_ledger *ledger, orr_db *db, _Atomic uint64_t **slot)
{
    const uint64_t checksum = position_of(db).checksum;
    uint64_t hash;
    EXPECT_OK(orr_hash(db, &hash));
    *slot = &ledger->hashes[checksum % CHAOS_HASH_SLOTS];
    return (checksum >> 32 << 32) | (hash >> 32);
}

void chaos_ledger_note_hash(chaos_ledger *ledger, orr_db *db)
{
    _Atomic uint64_t *slot;
    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    const uint64_t entry = hash_entry(ledger, db, &slot);
    *slot = entry;
}

bool chaos_ledger_check_hash(chaos_ledger *ledger, orr_db *db)
{
    _Atomic uint64_t *slot;
    const uint64_t entry = hash_entry(ledger, db, &slot);
    const uint64_t noted = *slot;
    if (noted == 0 || noted >> 32 != entry >> 32) {
        return false;
    }
    EXPECT_MSG(noted == entry, "a standby has another hash than the writer at record %" PRIu64,
               position_of(db).record);
    return true;
}

/* The verdict */

static void check_tenures(const chaos_ledger *ledger, uint32_t zone)
{
    uint64_t sequence = 0, tick = 0;
    for (size_t epoch = 0; epoch < CHAOS_MAX_EPOCHS; epoch++) {
        const chaos_tenure *tenure = &ledger->tenures[zone][epoch];
        EXPECT_MSG(!tenure->has_begun ||
                       (tenure->first_sequence >= sequence && tenure->first_tick >= tick),
                   "zone %u began epoch %zu at commit %" PRIu64 " and tick %" PRIu64
                   ", though commit %" PRIu64 " and tick %" PRIu64 " had been acknowledged",
                   zone, epoch, tenure->first_sequence, tenure->first_tick, sequence, tick);
        sequence = tenure->shipped_sequence > sequence ? tenure->shipped_sequence : sequence;
        tick = tenure->shipped_tick > tick ? tenure->shipped_tick : tick;
    }
}

/* Marks the deeds that led to a player. It left each zone once for each arrival in the next. */
static void trace(const chaos_ledger *ledger, uint32_t player, chaos_sighting seen, bool *lasted)
{
    const chaos_deed *deed = &ledger->deeds[seen.deed];
    EXPECT_MSG(deed->zone == seen.zone && deed->kind != DEED_LEAVE && deed->gold == seen.gold,
               "player %u is not as its last deed left it", player);
    for (lasted[seen.deed] = true; deed->kind != DEED_BIRTH;) {
        const chaos_deed *before = &ledger->deeds[deed->previous];
        EXPECT_MSG(before->player == player && before->target == deed->zone &&
                       (before->kind == DEED_LEAVE) == (deed->kind == DEED_ARRIVE) &&
                       (before->gold == deed->gold || deed->kind == DEED_TRADE),
                   "what player %u did after deed %u does not follow from it", player,
                   deed->previous);
        lasted[deed->previous] = true;
        deed = before;
    }
}

static void check_deed(chaos_ledger *ledger, uint32_t number, const bool *lasted)
{
    const chaos_deed *deed = &ledger->deeds[number];
    if (lasted[number]) {
        EXPECT_MSG(deed->kind != DEED_TRADE || lasted[deed->partner], "half a trade has lasted");
        ledger->events[SAW_TRADE] += deed->kind == DEED_TRADE && deed->partner > number;
        ledger->events[SAW_HAND_OVER] += deed->kind == DEED_ARRIVE;
    } else if (deed->sequence > 0) {
        EXPECT_MSG(deed->sequence > ledger->tenures[deed->zone][deed->epoch].shipped_sequence,
                   "zone %u acknowledged commit %" PRIu64 " in epoch %" PRIu64
                   ", but player %u has ended without it",
                   deed->zone, deed->sequence, deed->epoch, deed->player);
        ledger->events[SAW_LOST_DEED]++;
    }
}

void chaos_ledger_check(chaos_ledger *ledger, const chaos_sighting players[CHAOS_PLAYERS])
{
    bool *lasted = calloc((size_t)ledger->deed_count + 1, sizeof *lasted);
    int64_t gold = 0;
    EXPECT(lasted != NULL);
    for (uint32_t player = 0; player < CHAOS_PLAYERS; player++) {
        trace(ledger, player, players[player], lasted);
        gold += players[player].gold;
    }
    EXPECT_EQ(gold, CHAOS_PLAYERS * CHAOS_FIRST_GOLD);
    for (uint32_t number = 1; number <= ledger->deed_count; number++) {
        check_deed(ledger, number, lasted);
    }
    for (uint32_t zone = 0; zone < CHAOS_ZONES; zone++) {
        check_tenures(ledger, zone);
    }
    free(lasted);
}

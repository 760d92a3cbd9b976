/* The events case: learning the before and after of the few versioned values that changed. */
#include "bench.h"

#include <stdlib.h>
#include <string.h>

enum { WALLETS = 1000000, CHANGED_ONE_IN = 1000, GROUP = 32 };

typedef struct Wallet {
    int64_t gold;
} Wallet;

typedef struct bank {
    orr_db *db;
    orr_component wallet;
    size_t count;
    orr_entity *entities;
    uint64_t random;
    uint64_t digest;
    orr_subscriber *subscriber;
    orr_query *changed;
    Wallet *copies; /* By slot. */
} bank;

static bank open_bank(void)
{
    static const orr_field_desc fields[] = {ORR_FIELD(Wallet, gold, ORR_I64)};
    bank made = {bench_open(NULL, 1, ORR_VECTOR_BEST), .count = bench_size(WALLETS)};
    const orr_component_desc wallet = ORR_COMPONENT(Wallet, fields, .id = &made.wallet);
    made.entities = bench_allocate(made.count, sizeof(orr_entity));
    bench_spawn(made.db, bench_register_one(made.db, &wallet), made.count, NULL, 0, made.entities);
    return made;
}

static void pay(bank *side)
{
    orr_txn *txn;
    MUST(orr_txn_begin(side->db, NULL, &txn));
    for (size_t at = 0; at < side->count / CHANGED_ONE_IN; at++) {
        const uint64_t random = bench_random(&side->random);
        MUST(orr_set(txn, side->entities[random % side->count], side->wallet,
                     &(Wallet){(int64_t)(random >> 40)}, sizeof(Wallet)));
    }
    MUST(orr_txn_commit(txn, NULL));
    side->digest = 0;
}

static uint64_t digest_of(orr_entity entity, const Wallet *before, const Wallet *after)
{
    return bench_mix(entity ^ (uint64_t)before->gold << 20 ^ (uint64_t)after->gold << 40);
}

static bench_lap our_tick(void *state, size_t round)
{
    (void)round;
    bank *side = state;
    orr_change_events events = ORR_INIT(orr_change_events);
    pay(side);
    const double start = bench_now();
    MUST(orr_fence(side->db, NULL));
    MUST(orr_subscriber_poll(side->subscriber, &events));
    for (size_t at = 0; at < events.count && !events.resynchronise; at++) {
        const orr_change_event *event = &events.events[at];
        side->digest += digest_of(event->entity, event->before, event->after);
    }
    return (bench_lap){bench_now() - start, side->digest, 0};
}

/* No row has ever moved here, so a chunk's slots are consecutive, and are compared in groups. */
static void compare(orr_batch *batch, void *state)
{
    bank *side = state;
    const size_t count = orr_batch_count(batch);
    const orr_entity *entities = orr_batch_entities(batch);
    const Wallet *wallets = orr_batch_read(batch, 0);
    Wallet *copies = side->copies + ORR_SLOT_OF(entities[0]);
    for (size_t first = 0; first < count; first += GROUP) {
        const size_t rows = count - first < GROUP ? count - first : GROUP;
        if (memcmp(wallets + first, copies + first, rows * sizeof(Wallet)) == 0) {
            continue;
        }
        for (size_t row = first; row < first + rows; row++) {
            if (wallets[row].gold != copies[row].gold) {
                side->digest += digest_of(entities[row], &copies[row], &wallets[row]);
                copies[row] = wallets[row];
            }
        }
    }
}

static bench_lap their_tick(void *state, size_t round)
{
    (void)round;
    bank *side = state;
    pay(side);
    const double start = bench_now();
    MUST(orr_fence(side->db, NULL));
    bench_iterate(side->changed, compare, side);
    return (bench_lap){bench_now() - start, side->digest, 0};
}

void bench_events(void)
{
    if (!bench_wants("events", "1m")) {
        return;
    }
    bank ours = open_bank();
    bank theirs = open_bank();
    MUST(orr_subscriber_create(
        ours.db, &ORR_INIT(orr_subscriber_desc, .components = &ours.wallet, .component_count = 1),
        &ours.subscriber));
    theirs.changed = bench_query(theirs.db, &(orr_term){theirs.wallet, ORR_CHANGED}, 1);
    theirs.copies = bench_allocate_huge(theirs.count + 1, sizeof(Wallet));
    for (size_t round = 0; round < 3; round++) {
        our_tick(&ours, round);
        their_tick(&theirs, round);
    }
    bench_contest contest = {"events", "1m", "us", .rounds = BENCH_MAX_ROUNDS};
    bench_enter(&contest, "Orrery", our_tick, &ours);
    bench_enter(&contest, "ORR_CHANGED, a copy", their_tick, &theirs);
    bench_run(&contest);
    MUST(orr_close(ours.db));
    MUST(orr_close(theirs.db));
    free(ours.entities);
    free(theirs.entities);
    free(theirs.copies);
}

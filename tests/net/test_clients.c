/* Client deltas, case by case. */
#include "engine/database.h"
#include "net/checksum.h"
#include "tests/support/allocator.h"
#include "tests/support/remote.h"

#include <math.h>
#include <stdlib.h>

static orr_db *db;
static orr_clients *clients;
static remote peer;
static orr_entity hero;

static test_allocator allocator;
static const orr_clients_desc counted = {sizeof counted, .allocate = test_allocate,
                                         .release = test_release, .allocator_context = &allocator};
static const orr_observer_desc nearby = {sizeof nearby, PLACE, .enter_radius = 1000};

static void start(uint32_t budget)
{
    db = remote_open((orr_options){0});
    EXPECT_OK(orr_clients_create(db, &counted, &clients));
    hero = game_spawn(db, WALKER);
    remote_start(&peer, db, clients, (orr_client_desc){.budget = budget, .view = &nearby});
}

static void finish(void)
{
    remote_end(&peer);
    orr_clients_destroy(clients);
    game_close(db);
}

static orr_packet tick(void)
{
    game_fence(db);
    EXPECT_OK(orr_clients_update(clients));
    return remote_packet(&peer);
}

static void tick_and_deliver(void)
{
    tick();
    remote_receive(&peer);
    remote_acknowledge(&peer);
}

static void settle(void)
{
    for (size_t round = 0; round == 0 || !remote_packet(&peer).is_settled; round++) {
        EXPECT(round < 20000);
        tick();
        remote_exchange(&peer);
    }
}

static void expect_entity(const remote *who, orr_entity entity, bool is_owner)
{
    orr_txn *txn = game_begin(db);
    remote_expect_entity(who, txn, entity, is_owner);
    orr_txn_rollback(txn);
}

static void put(orr_entity entity, orr_component component, const void *value, size_t size)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(town_try_put(txn, entity, component, value, size));
    game_commit(txn);
}

#define PUT(entity, type, component, ...)                                                          \
    put((entity), (component), &(type){__VA_ARGS__}, sizeof(type))

static void move(orr_entity entity, float x)
{
    PUT(entity, Place, PLACE, {x, 0, 0});
}

static float seen_x(orr_entity entity)
{
    return ((const Place *)remote_value(&peer, entity, PLACE))->at[0];
}

static int32_t seen_hp(void)
{
    return ((const Vitals *)remote_value(&peer, hero, VITALS))->hp;
}

/* Loss */

START_TEST(a_lost_value_arrives_although_a_later_packet_without_it_was_acknowledged)
{
    start(0);
    settle();
    PUT(hero, Vitals, VITALS, .hp = 50, .score = 9);
    tick();
    move(hero, 3);
    tick_and_deliver();
    EXPECT(seen_x(hero) == 3 && seen_hp() == 0 && !remote_packet(&peer).is_settled);
    PUT(hero, Vitals, VITALS, .hp = 40, .score = 9);
    tick_and_deliver();
    expect_entity(&peer, hero, false);
    EXPECT(remote_packet(&peer).is_settled && remote_packet(&peer).lost == 1);
    finish();
}
END_TEST

/* With `_i`, the way back is lost too. */
START_TEST(a_value_that_returns_is_sent_although_it_equals_the_acknowledged_one)
{
    start(0);
    PUT(hero, Vitals, VITALS, .hp = 5);
    settle();
    PUT(hero, Vitals, VITALS, .hp = 6);
    tick();
    remote_receive(&peer);
    EXPECT_EQ(seen_hp(), 6);
    PUT(hero, Vitals, VITALS, .hp = 5);
    if (_i) {
        tick();
    }
    settle();
    EXPECT_EQ(seen_hp(), 5);
    finish();
}
END_TEST

static void skip_to_tick(uint64_t next)
{
    db->versions.tick = next;
}

START_TEST(a_move_arrives_after_any_idle_time_and_an_old_packet_is_ignored)
{
    static const uint64_t ticks[] = {40010,       65534,       65535,         65536,
                                     65537,       0xfffffffe,  0xffffffff,    0x100000000,
                                     0x100000002, 0x100000003, 0x7fffffffffff};
    uint8_t old[ORR_MIN_PACKET];
    start(ORR_MIN_PACKET);
    settle();
    move(hero, 1);
    const orr_packet first = tick();
    memcpy(old, first.bytes, first.size);
    remote_exchange(&peer);
    while (orr_current_tick(db) < 40000) {
        EXPECT(tick().size <= 19);
        remote_exchange(&peer);
    }
    for (size_t at = 0; at < LENGTH(ticks); at++) {
        skip_to_tick(ticks[at]);
        move(hero, (float)(at + 2));
        tick_and_deliver();
        EXPECT_EQ(orr_decoder_apply(peer.decoder, old, first.size, NULL), ORR_DECODER_IGNORED);
        EXPECT(seen_x(hero) == (float)(at + 2) && remote_packet(&peer).is_settled);
    }
    EXPECT_EQ(remote_packet(&peer).lost, 0);
    finish();
}
END_TEST

/* In `_i` 0 the hero itself returns, and in 1 another entity has its slot. */
START_TEST(an_entity_that_returns_while_its_leave_is_lost_has_all_its_values)
{
    start(0);
    const orr_entity first = hero;
    PUT(hero, Vitals, VITALS, .hp = 8, .name = "old");
    game_add(db, hero, FLAGGED, NULL);
    settle();
    move(hero, 5000);
    tick();
    game_remove(db, hero, FLAGGED);
    if (_i) {
        game_destroy(db, hero);
        hero = game_spawn(db, WALKER);
        EXPECT(ORR_SLOT_OF(hero) == ORR_SLOT_OF(first) && hero != first);
    }
    town_put_list(db, hero, BIO, TEXT("new"));
    move(hero, 7);
    tick();
    remote_receive(&peer);
    expect_entity(&peer, hero, false);
    EXPECT_EQ(orr_decoder_contains(peer.decoder, first), !_i);
    settle();
    expect_entity(&peer, hero, false);
    finish();
}
END_TEST

START_TEST(a_client_that_is_silent_for_long_costs_no_more_and_then_converges)
{
    start(0);
    const orr_entity stayer = game_spawn(db, WALKER);
    settle();
    size_t memory = 0;
    for (size_t round = 0; round < 2000; round++) {
        game_destroy(db, hero);
        hero = game_spawn(db, WALKER);
        move(stayer, (float)round / 3);
        tick();
        memory = round == 10 ? allocator.live_bytes : memory;
    }
    EXPECT_EQ(allocator.live_bytes, memory);
    settle();
    expect_entity(&peer, hero, false);
    expect_entity(&peer, stayer, false);
    finish();
}
END_TEST

/* Precision */

START_TEST(a_stepped_value_is_at_most_half_a_step_off)
{
    static orr_entity entities[4001];
    static const float offsets[] = {0, 0.005f, 0.0039f, 0.00390625f, 1e-9f, -1e-9f, -0.005f, 0};
    start(ORR_MAX_PACKET);
    game_spawn_many(db, WALKER, LENGTH(entities), entities);
    for (size_t round = 0; round < LENGTH(offsets); round++) {
        orr_txn *txn = game_begin(db);
        for (size_t at = 0; at < LENGTH(entities); at++) {
            const float x = (float)(((double)at - 2000) * PLACE_STEP) + offsets[round];
            EXPECT_OK(orr_set(txn, entities[at], PLACE, &(Place){{x, -x, 600 + x}}, sizeof(Place)));
        }
        game_commit(txn);
        settle();
        txn = game_begin(db);
        for (size_t at = 0; at < LENGTH(entities); at++) {
            remote_expect_entity(&peer, txn, entities[at], false);
        }
        orr_txn_rollback(txn);
        EXPECT(fabsf(offsets[round]) > 1e-8f ||
               (seen_x(entities[2000]) == 0 && !signbit(seen_x(entities[2000]))));
    }
    finish();
}
END_TEST

START_TEST(the_identity_rotation_is_exact_and_a_short_one_keeps_its_direction)
{
    static const float lengths[] = {1, 1e-5f, 1};
    start(0);
    for (size_t at = 0; at < LENGTH(lengths); at++) {
        PUT(hero, Stance, STANCE, .rotation = {0.6f * lengths[at], 0, 0, 0.8f * lengths[at]});
        settle();
        const float *rotation = ((const Stance *)remote_value(&peer, hero, STANCE))->rotation;
        EXPECT(fabsf(rotation[0] - 0.6f) <= 0.0005f && fabsf(rotation[3] - 0.8f) <= 0.0005f);
        PUT(hero, Stance, STANCE, .rotation = {0, 0, 0, 1});
        settle();
        rotation = ((const Stance *)remote_value(&peer, hero, STANCE))->rotation;
        EXPECT(rotation[0] == 0 && rotation[1] == 0 && rotation[2] == 0 && rotation[3] == 1);
    }
    finish();
}
END_TEST

START_TEST(only_what_a_client_would_notice_is_sent)
{
    start(0);
    PUT(hero, Place, PLACE, {500, 500, 500});
    settle();
    const size_t empty = tick().size;
    PUT(hero, Place, PLACE, {500.001f, 500, 500});
    PUT(hero, Vitals, VITALS, .secret = 1, .hidden = 2);
    PUT(hero, int32_t, UNSENT, 3);
    PUT(hero, uint64_t, PURSE, 4);
    EXPECT_EQ(tick().size, empty);
    PUT(hero, Place, PLACE, {500.1f, 500.1f, 500});
    EXPECT_EQ(tick().size, empty + 4);
    finish();
}
END_TEST

START_TEST(bytes_that_were_written_in_place_unchecked_still_decode)
{
    Vitals vitals = {.hp = 3,
                     .name = "ab\xff"
                             "cd"};
    memset(&vitals.is_awake, 7, 1);
    start(0);
    game_write(db, WRITE_COLUMN, hero, VITALS, &vitals);
    settle();
    const Vitals *seen = remote_value(&peer, hero, VITALS);
    EXPECT(seen->hp == 3 && seen->is_awake && strcmp(seen->name, "ab") == 0);
    game_destroy(db, hero);
    finish();
}
END_TEST

/* Large values */

START_TEST(text_of_any_length_arrives_and_holds_up_nothing_else)
{
    static const uint32_t budgets[] = {0, ORR_MIN_PACKET, ORR_MAX_PACKET};
    static const size_t lengths[] = {254, 255, 256, 65535, 65536};
    static char text[65536];
    start(budgets[_i]);
    settle();
    for (size_t at = 0; at < LENGTH(lengths); at++) {
        for (size_t letter = 0; letter < lengths[at]; letter++) {
            text[letter] = (char)('a' + (letter * 7 + at) % 26);
        }
        town_put_list(db, hero, BIO, ORR_LIST(text, lengths[at]));
        tick_and_deliver();
        PUT(hero, Vitals, VITALS, .hp = 7 + (int32_t)at);
        tick_and_deliver();
        EXPECT_EQ(seen_hp(), 7 + at);
        peer.percent_lost = 30;
        settle();
        expect_entity(&peer, hero, false);
    }
    finish();
}
END_TEST

START_TEST(a_large_value_that_never_stops_changing_still_arrives)
{
    static char text[20000];
    start(0);
    size_t count = 0;
    for (size_t round = 0; round < 60; round++) {
        memset(text, 'a' + (int)(round % 26), sizeof text);
        town_put_list(db, hero, BIO, ORR_LIST(text, sizeof text));
        move(hero, (float)round);
        tick_and_deliver();
        EXPECT(seen_x(hero) == (float)round);
    }
    const char *seen =
        orr_decoder_get_list(peer.decoder, hero, remote_component(&peer, BIO), &count);
    EXPECT(count == sizeof text && memcmp(seen, seen + 1, count - 1) == 0);
    finish();
}
END_TEST

static void put_text(orr_entity entity, size_t length, char letter)
{
    static char text[1 << 20];
    town_put_list(db, entity, BIO, ORR_LIST((char *)memset(text, letter, length), length));
}

START_TEST(a_client_that_seldom_acknowledges_gets_large_values_too)
{
    start(0);
    peer.delay = (uint32_t)_i * 3;
    for (peer.quiet_ticks = 30; peer.quiet_ticks < 300; peer.quiet_ticks++) {
        put_text(hero, peer.quiet_ticks % 2 ? 5000 : 5, 'a');
        settle();
        expect_entity(&peer, hero, false);
        put_text(hero, 700, 'b');
        settle();
        expect_entity(&peer, hero, false);
        peer.quiet_ticks += peer.quiet_ticks > 80 ? 16 : 0;
    }
    finish();
}
END_TEST

START_TEST(long_values_keep_out_neither_a_position_nor_a_shorter_one)
{
    start(0);
    for (size_t at = 0; at < 10; at++) {
        put_text(game_spawn(db, WALKER), 200000, 'x');
    }
    for (size_t round = 0; round < 20; round++) {
        tick_and_deliver();
    }
    /* It would fit a record by itself. */
    hero = game_spawn(db, WALKER);
    put_text(hero, 570, 'y');
    move(hero, 500);
    tick_and_deliver();
    EXPECT(seen_x(hero) == 500 && seen_hp() == 0);
    for (size_t round = 0; round < 10; round++) {
        tick_and_deliver();
    }
    expect_entity(&peer, hero, false);
    finish();
}
END_TEST

START_TEST(clients_share_one_copy_of_a_large_value)
{
    static remote others[30];
    start(ORR_MAX_PACKET);
    for (size_t at = 0; at < LENGTH(others); at++) {
        remote_start(&others[at], db, clients, (orr_client_desc){.view = &nearby});
    }
    put_text(hero, 1 << 20, 'z');
    for (size_t round = 0; round < 25; round++) {
        tick_and_deliver();
        for (size_t at = 0; at < LENGTH(others); at++) {
            remote_exchange(&others[at]);
        }
        EXPECT(allocator.live_bytes < 4 << 20);
    }
    expect_entity(&peer, hero, false);
    for (size_t at = 0; at < LENGTH(others); at++) {
        remote_end(&others[at]);
    }
    finish();
}
END_TEST

/* Who is told what */

/* At any position of its bits. */
static bool packet_has(const remote *who, const void *needle, size_t size)
{
    static uint8_t shifted[ORR_MAX_PACKET];
    const orr_packet packet = remote_packet(who);
    const uint8_t *bytes = packet.bytes;
    bool has = false;
    for (uint32_t shift = 0; shift < 8; shift++) {
        for (size_t at = 0; at + 1 < packet.size; at++) {
            shifted[at] = (uint8_t)((bytes[at] | bytes[at + 1] << 8) >> shift);
        }
        has |= memmem(shifted, packet.size - 1, needle, size) != NULL;
    }
    return has;
}

START_TEST(an_owners_values_are_in_no_other_packet_and_go_when_the_ownership_does)
{
    /* How the number 0x1020408102040 is written. */
    static const uint8_t secret[] = {0xc0, 0xc0, 0xc0, 0xc0, 0xc0, 0xc0, 0x40};
    static char diary[4000];
    remote other;
    memset(diary, 'x', sizeof diary);
    start(0);
    remote_start(&other, db, clients, (orr_client_desc){.view = &nearby});
    remote *owner = &peer, *stranger = &other;
    PUT(hero, Vitals, VITALS, .secret = 0x1020408102040);
    PUT(hero, uint64_t, PURSE, 0x1020408102040);
    town_put_list(db, hero, DIARY, ORR_LIST(diary, sizeof diary));
    /* The first changes of owner come while the diary is under way. */
    for (size_t rounds = 3; rounds < 10; rounds += 2) {
        size_t secrets = 0, diaries = 0;
        EXPECT_OK(orr_client_relate(owner->client, hero, ORR_OWNED, 0));
        EXPECT_OK(orr_client_relate(stranger->client, hero, 0, 0));
        for (size_t round = 0; round < rounds; round++) {
            move(hero, (float)round);
            tick();
            secrets += packet_has(owner, secret, sizeof secret);
            diaries += packet_has(owner, diary, 8);
            EXPECT(!packet_has(stranger, secret, sizeof secret) && !packet_has(stranger, diary, 8));
            remote_exchange(owner);
            remote_exchange(stranger);
        }
        EXPECT(secrets > 0 && diaries > 0);
        expect_entity(stranger, hero, false);
        if (rounds > 6) {
            expect_entity(owner, hero, true);
        }
        stranger = owner;
        owner = owner == &peer ? &other : &peer;
    }
    remote_end(&other);
    finish();
}
END_TEST

START_TEST(an_always_relevant_entity_is_seen_anywhere_until_it_is_destroyed)
{
    start(0);
    const orr_entity item = town_spawn_under(db, 0, hero);
    const orr_entity bare = game_spawn(db, 0);
    PUT(hero, Vitals, VITALS, .rival = bare);
    town_put_list(db, item, ITEMS, ORR_LIST(((Item[]){{hero, 1.26f, 2, 3}, {bare, -7, 5, 6}}), 2));
    EXPECT_OK(orr_client_relate(peer.client, item, ORR_ALWAYS_RELEVANT, 0));
    EXPECT_OK(orr_client_relate(peer.client, bare, ORR_ALWAYS_RELEVANT, 0));
    settle();
    expect_entity(&peer, hero, false);
    expect_entity(&peer, bare, false);
    EXPECT(*(const orr_entity *)remote_value(&peer, item, ORR_PARENT) == hero);

    town_disable(db, hero);
    game_destroy(db, bare);
    settle();
    expect_entity(&peer, item, false);
    EXPECT(orr_decoder_has(peer.decoder, item, ORR_DECODER_DISABLED));
    EXPECT(!orr_decoder_contains(peer.decoder, hero) && !orr_decoder_contains(peer.decoder, bare));

    /* One that is newer than the fence waits for the next. */
    game_fence(db);
    const orr_entity late = game_spawn(db, 0);
    EXPECT_OK(orr_client_relate(peer.client, late, ORR_ALWAYS_RELEVANT, 0));
    EXPECT_OK(orr_clients_update(clients));
    remote_exchange(&peer);
    EXPECT(!orr_decoder_contains(peer.decoder, late) && !remote_packet(&peer).is_settled);
    settle();
    expect_entity(&peer, late, false);
    finish();
}
END_TEST

START_TEST(a_client_is_not_settled_until_a_fence_has_run_its_view)
{
    start(0);
    EXPECT_OK(orr_client_set_view(peer.client, NULL));
    settle();
    game_fence(db);
    EXPECT_OK(orr_client_set_view(peer.client, &nearby));
    EXPECT(!remote_packet(&peer).is_settled);
    EXPECT_OK(orr_clients_update(clients));
    remote_exchange(&peer);
    EXPECT(remote_packet(&peer).entities == 0 && !remote_packet(&peer).is_settled);
    settle();
    expect_entity(&peer, hero, false);
    finish();
}
END_TEST

START_TEST(no_packet_claims_a_tick_whose_events_a_migration_has_dropped)
{
    start(0);
    settle();
    PUT(hero, Vitals, VITALS, .hp = 77);
    game_fence(db);
    EXPECT_OK(remote_try_migrate(db, 2));
    EXPECT_OK(orr_clients_update(clients));
    EXPECT_EQ(remote_packet(&peer).size, 0);
    tick_and_deliver();
    EXPECT_EQ(seen_hp(), 77);
    finish();
}
END_TEST

START_TEST(a_view_gives_its_memory_back_after_a_crowd)
{
    static orr_entity entities[5000];
    static const orr_observer_desc afar = {sizeof afar, PLACE, .centre = {500}, .enter_radius = 1};
    start(ORR_MAX_PACKET);
    move(hero, 500);
    EXPECT_OK(orr_client_set_view(peer.client, &afar));
    settle();
    game_spawn_many(db, WALKER, LENGTH(entities), entities);
    settle();
    const size_t before = allocator.live_bytes;
    EXPECT_OK(orr_client_set_view(peer.client, &nearby));
    settle();
    const size_t crowded = allocator.live_bytes;
    EXPECT_OK(orr_client_set_view(peer.client, &afar));
    for (size_t round = 0; round < 40; round++) {
        tick_and_deliver();
    }
    EXPECT(allocator.live_bytes - before < (crowded - before) / 3);
    EXPECT_OK(orr_client_set_view(peer.client, &nearby));
    settle();
    EXPECT_EQ(remote_packet(&peer).entities, LENGTH(entities) + 1);
    expect_entity(&peer, entities[4999], false);
    finish();
}
END_TEST

START_TEST(a_client_that_sees_too_many_costs_only_itself_and_recovers)
{
    static const orr_observer_desc afar = {sizeof afar, PLACE, .centre = {500}, .enter_radius = 1};
    remote other;
    start(ORR_MAX_PACKET);
    remote_start(&other, db, clients, (orr_client_desc){.view = &afar});
    game_destroy(db, hero);
    game_spawn_many(db, WALKER, ORR_MAX_VIEW, NULL);
    hero = game_spawn(db, WALKER);
    move(hero, 500);
    game_fence(db);
    EXPECT_REFUSED(orr_clients_update(clients), ORR_LIMIT, "sees 1048577 entities");
    EXPECT_EQ(remote_packet(&peer).size, 0);
    remote_receive(&other);
    expect_entity(&other, hero, false);

    EXPECT_OK(orr_client_set_view(peer.client, &afar));
    EXPECT_OK(orr_client_relate(peer.client, hero, 0, ORR_MAX_WEIGHT));
    tick_and_deliver();
    expect_entity(&peer, hero, false);
    remote_end(&other);
    finish();
}
END_TEST

/* A full budget */

enum { THRONG = 300 };

static double weigh_first(void *first, orr_entity entity)
{
    return entity == *(const orr_entity *)first ? 30 : entity % 50 == 0 ? NAN : 1;
}

/* Everything moves in every tick, and a packet has room for a tenth. `_i` chooses the loss, and how
 * the first is weighted. */
START_TEST(under_a_full_budget_the_urgent_go_first_and_none_starves)
{
    static orr_entity entities[THRONG];
    float last[THRONG] = {0};
    size_t updated[THRONG] = {0}, updates[THRONG] = {0}, longest = 0;
    db = remote_open((orr_options){0});
    EXPECT_OK(orr_clients_create(
        db, &ORR_INIT(orr_clients_desc, .weigh = _i == 2 ? weigh_first : NULL), &clients));
    game_spawn_many(db, WALKER, THRONG, entities);
    remote_start(&peer, db, clients,
                 (orr_client_desc){.budget = 200, .view = &nearby, .context = entities});
    EXPECT_OK(orr_client_relate(peer.client, entities[0], 0, _i == 2 ? 0 : 30));
    peer.percent_lost = _i == 1 ? 50 : 0;
    peer.delay = 2;
    settle();
    const size_t rounds = _i == 2 ? 120 : 500;
    for (size_t round = 1; round <= rounds; round++) {
        orr_txn *txn = game_begin(db);
        for (size_t at = 0; at < THRONG; at++) {
            EXPECT_OK(
                orr_set(txn, entities[at], PLACE, &(Place){{(float)round / 8}}, sizeof(Place)));
        }
        game_commit(txn);
        const orr_packet packet = tick();
        EXPECT(packet.size > 160 && packet.waiting > THRONG / 2);
        remote_exchange(&peer);
        for (size_t at = 0; at < THRONG; at++) {
            const bool is_new = seen_x(entities[at]) != last[at];
            last[at] = seen_x(entities[at]);
            updates[at] += is_new;
            updated[at] = is_new ? round : updated[at];
            longest =
                _i == 2 && entities[at] % 50 == 0 ? longest : ORR_MAX(longest, round - updated[at]);
        }
    }
    EXPECT_MSG(longest <= (_i == 1 ? 300 : 15), "one waited for %zu ticks", longest);
    EXPECT(updates[0] > rounds * (_i == 1 ? 4 : 9) / 10 && updates[1] < rounds / 5);
    settle();
    EXPECT(seen_x(entities[49]) == (float)rounds / 8);
    finish();
}
END_TEST

/* Bad input */

static size_t reseal(uint8_t *bytes, size_t size)
{
    const uint32_t check = orr_crc32c(ORR_VECTOR_PORTABLE, bytes, size - 4);
    memcpy(bytes + size - 4, &check, 4);
    return size;
}

START_TEST(a_bad_acknowledgement_is_refused_and_changes_nothing)
{
    uint8_t good[ORR_DECODER_MAX_ACKNOWLEDGEMENT] = {0}, bad[sizeof good];
    EXPECT_EQ(orr_crc32c(ORR_VECTOR_PORTABLE, (const uint8_t *)"123456789", 9), 0xe3069283);
    start(0);
    tick();
    remote_receive(&peer);
    const size_t size = orr_decoder_acknowledge(peer.decoder, good);
    for (size_t cut = 0; cut < sizeof good; cut++) {
        EXPECT(cut == size || orr_client_acknowledge(peer.client, good, cut) == ORR_CORRUPT);
    }
    for (size_t bit = 0; bit < 8 * size; bit++) {
        memcpy(bad, good, size);
        bad[bit / 8] ^= (uint8_t)(1 << bit % 8);
        EXPECT_STATUS(orr_client_acknowledge(peer.client, bad, size),
                      bit > 8 && bit < 16 ? ORR_NEWER_FORMAT : ORR_CORRUPT);
    }
    static const struct {
        size_t at;
        orr_status status;
        const char *words;
    } forged[] = {{2, ORR_SCHEMA, "another schema"},
                  {6, ORR_DIVERGED, "session"},
                  {10, ORR_CORRUPT, "no packet"}};
    for (size_t at = 0; at < LENGTH(forged); at++) {
        memcpy(bad, good, size);
        bad[forged[at].at]++;
        EXPECT_REFUSED(orr_client_acknowledge(peer.client, bad, reseal(bad, size)),
                       forged[at].status, forged[at].words);
    }
    EXPECT_EQ(remote_packet(&peer).acknowledged_tick, 0);
    EXPECT_OK(orr_client_acknowledge(peer.client, good, size));
    EXPECT_OK(orr_client_acknowledge(peer.client, good, size));
    EXPECT(remote_packet(&peer).acknowledged_tick == 1 && remote_packet(&peer).is_settled);
    finish();
}
END_TEST

static void change_rule(orr_send_rule rule)
{
    EXPECT_OK(
        orr_register(db, &ORR_INIT(orr_schema_desc, .send_rules = &rule, .send_rule_count = 1)));
}

START_TEST(both_ends_are_told_of_another_schema)
{
    uint8_t answer[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
    start(0);
    move(hero, 4);
    settle();
    change_rule((orr_send_rule)ORR_SEND("Bio", .to = ORR_SEND_OWNER));
    change_rule((orr_send_rule)ORR_SEND("Bio"));
    settle();
    /* Nothing more is sent under rules that no longer hold, though the description is the same. */
    change_rule((orr_send_rule)ORR_SEND("Bio", .to = ORR_SEND_OWNER));
    game_fence(db);
    EXPECT_REFUSED(orr_clients_update(clients), ORR_SCHEMA, "make the clients again");
    EXPECT_EQ(remote_packet(&peer).size, 0);
    change_rule((orr_send_rule)ORR_SEND("Bio"));
    EXPECT_STATUS(orr_clients_update(clients), ORR_SCHEMA);

    change_rule((orr_send_rule)ORR_SEND("Place", .step = 1));
    orr_clients_destroy(clients);
    clients = remote_clients(db);
    EXPECT_OK(
        orr_client_create(clients, &ORR_INIT(orr_client_desc, .view = &nearby), &peer.client));
    const orr_packet packet = tick();
    EXPECT_EQ(orr_decoder_apply(peer.decoder, packet.bytes, packet.size, NULL), ORR_DECODER_SCHEMA);
    EXPECT_STATUS(
        orr_client_acknowledge(peer.client, answer, orr_decoder_acknowledge(peer.decoder, answer)),
        ORR_SCHEMA);
    EXPECT(seen_x(hero) == 4);
    finish();
}
END_TEST

/* Both of the two pairs that it compares would have to collide. */
START_TEST(two_zones_give_their_clients_other_sessions)
{
    uint32_t sessions[3];
    for (size_t at = 0; at < LENGTH(sessions); at++) {
        start(0);
        EXPECT_OK(orr_client_create(clients, NULL, &peer.client));
        sessions[at] = remote_packet(&peer).session;
        finish();
    }
    EXPECT(sessions[0] != sessions[1] || sessions[0] != sessions[2]);
}
END_TEST

START_TEST(the_database_may_be_closed_first)
{
    start(0);
    put_text(hero, 5000, 'a');
    tick_and_deliver();
    tick_and_deliver();
    game_close(db);
    EXPECT_REFUSED(orr_clients_update(clients), ORR_INVALID, "the database is closed");
    EXPECT_STATUS(orr_client_relate(peer.client, hero, 0, 0), ORR_INVALID);
    remote_end(&peer);
    orr_clients_destroy(clients);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

START_TEST(a_read_only_handle_refuses_a_view)
{
    orr_client *client;
    start(0);
    EXPECT_OK(orr_backup(db, test_path("copy")));
    finish();
    EXPECT_OK(orr_open(test_path("copy"), &ORR_INIT(orr_options, .flags = ORR_OPEN_FOLLOW), &db));
    clients = remote_clients(db);
    const orr_client_desc desc = ORR_INIT(orr_client_desc, .view = &nearby);
    EXPECT_REFUSED(orr_client_create(clients, &desc, &client), ORR_READ_ONLY, "needs fences");
    EXPECT_OK(orr_promote(db));
    remote_start(&peer, db, clients, desc);
    settle();
    expect_entity(&peer, hero, false);
    finish();
}
END_TEST

static double call_back(void *context, orr_entity entity)
{
    EXPECT_REFUSED(orr_client_relate(peer.client, entity, 0, 2), ORR_INVALID,
                   "during orr_clients_update");
    orr_client_destroy(peer.client);
    ++*(size_t *)context;
    return 1;
}

START_TEST(bad_arguments_are_refused)
{
    static orr_entity entities[50];
    orr_client *client;
    size_t size, calls = 0;
    uint8_t bytes[8];
    orr_db *silent = game_open(NULL, NULL);
    EXPECT_REFUSED(orr_clients_create(silent, NULL, &clients), ORR_NOT_FOUND, "no send rule");
    game_close(silent);

    db = remote_open((orr_options){0});
    EXPECT_STATUS(orr_describe_wire(db, bytes, sizeof bytes, &size), ORR_OVERFLOW);
    EXPECT_REFUSED(
        orr_clients_create(db, &ORR_INIT(orr_clients_desc, .allocate = test_allocate), &clients),
        ORR_INVALID, "both");
    EXPECT_OK(orr_clients_create(db, &ORR_INIT(orr_clients_desc, .weigh = call_back), &clients));
    EXPECT_REFUSED(orr_client_create(clients, &ORR_INIT(orr_client_desc, .budget = 63), &client),
                   ORR_INVALID, "64 to 65535");
    EXPECT_STATUS(
        orr_client_create(
            clients,
            &ORR_INIT(orr_client_desc, .view = &ORR_INIT(orr_observer_desc, .component = VITALS)),
            &client),
        ORR_NOT_FOUND);
    remote_start(
        &peer, db, clients,
        (orr_client_desc){.budget = 64, .view = &nearby, .context = &calls, .session = 77});
    game_spawn_many(db, WALKER, LENGTH(entities), entities);
    EXPECT_STATUS(orr_client_relate(peer.client, 12345, ORR_OWNED, 0), ORR_NO_ENTITY);
    EXPECT_REFUSED(orr_client_relate(peer.client, entities[0], 0, NAN), ORR_INVALID, "weight");
    EXPECT_REFUSED(orr_client_relate(peer.client, entities[0], 4, 0), ORR_INVALID, "flags");
    EXPECT(tick().session == 77 && calls == LENGTH(entities));

    /* A packet outlives a change of budget, and a second update with no fence has none. */
    EXPECT_OK(orr_client_set_budget(peer.client, 5000));
    EXPECT_STATUS(orr_client_set_budget(peer.client, 70000), ORR_INVALID);
    remote_receive(&peer);
    EXPECT_OK(orr_clients_update(clients));
    EXPECT_EQ(remote_packet(&peer).size, 0);

    orr_client_destroy(peer.client);
    EXPECT_REFUSED(orr_client_packet(peer.client, &ORR_INIT(orr_packet)), ORR_INVALID, "ended");
    finish();
}
END_TEST

START_TEST(each_failed_allocation_of_a_new_client_is_reported_and_leaks_nothing)
{
    db = remote_open((orr_options){0});
    hero = game_spawn(db, WALKER);
    for (orr_status status = ORR_NO_MEMORY; status != ORR_OK;) {
        orr_client *client;
        allocator.fail_at = allocator.calls + allocator.failures + 1;
        status = orr_clients_create(db, &counted, &clients);
        status =
            status == ORR_OK
                ? orr_client_create(clients, &ORR_INIT(orr_client_desc, .view = &nearby), &client)
                : status;
        status = status == ORR_OK ? orr_client_relate(client, hero, ORR_OWNED, 0) : status;
        game_fence(db);
        status = status == ORR_OK ? orr_clients_update(clients) : status;
        EXPECT(status == ORR_OK || status == ORR_NO_MEMORY);
        orr_clients_destroy(clients);
        EXPECT_EQ(allocator.live_bytes, 0);
    }
    EXPECT(allocator.failures > 20);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_lost_value_arrives_although_a_later_packet_without_it_was_acknowledged);
    test_add_loop(a_value_that_returns_is_sent_although_it_equals_the_acknowledged_one, 2);
    test_add(a_move_arrives_after_any_idle_time_and_an_old_packet_is_ignored);
    test_add_loop(an_entity_that_returns_while_its_leave_is_lost_has_all_its_values, 2);
    test_add(a_client_that_is_silent_for_long_costs_no_more_and_then_converges);
    test_add(a_stepped_value_is_at_most_half_a_step_off);
    test_add(the_identity_rotation_is_exact_and_a_short_one_keeps_its_direction);
    test_add(only_what_a_client_would_notice_is_sent);
    test_add(bytes_that_were_written_in_place_unchecked_still_decode);
    test_add_loop(text_of_any_length_arrives_and_holds_up_nothing_else, 3);
    test_add(a_large_value_that_never_stops_changing_still_arrives);
    test_add(an_owners_values_are_in_no_other_packet_and_go_when_the_ownership_does);
    test_add(an_always_relevant_entity_is_seen_anywhere_until_it_is_destroyed);
    test_add_loop(under_a_full_budget_the_urgent_go_first_and_none_starves, 3);
    test_add(a_bad_acknowledgement_is_refused_and_changes_nothing);
    test_add(both_ends_are_told_of_another_schema);
    test_add_loop(a_client_that_seldom_acknowledges_gets_large_values_too, 3);
    test_add(long_values_keep_out_neither_a_position_nor_a_shorter_one);
    test_add(clients_share_one_copy_of_a_large_value);
    test_add(a_client_is_not_settled_until_a_fence_has_run_its_view);
    test_add(no_packet_claims_a_tick_whose_events_a_migration_has_dropped);
    test_add(a_view_gives_its_memory_back_after_a_crowd);
    test_add(two_zones_give_their_clients_other_sessions);
    test_add(the_database_may_be_closed_first);
    test_add(a_read_only_handle_refuses_a_view);
    if (test_scale(1) > 1) {
        test_add(a_client_that_sees_too_many_costs_only_itself_and_recovers);
    }
    test_add(bad_arguments_are_refused);
    test_add(each_failed_allocation_of_a_new_client_is_reported_and_leaks_nothing);
}

/* Which entities and values a client gets, and which go first. */
#include "base/compiler.h"
#include "tests/net/client_fixture.h"

#include <math.h>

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
    const uint64_t start_tick = orr_current_tick(db);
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
            EXPECT(last[at] == 0 || orr_decoder_tick_of(peer.decoder, entities[at]) ==
                                        start_tick + (uint64_t)(last[at] * 8));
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

void test_register(void)
{
    test_add(an_owners_values_are_in_no_other_packet_and_go_when_the_ownership_does);
    test_add(an_always_relevant_entity_is_seen_anywhere_until_it_is_destroyed);
    test_add(a_client_is_not_settled_until_a_fence_has_run_its_view);
    test_add(no_packet_claims_a_tick_whose_events_a_migration_has_dropped);
    test_add(a_view_gives_its_memory_back_after_a_crowd);
    if (test_scale(1) > 1) {
        test_add(a_client_that_sees_too_many_costs_only_itself_and_recovers);
    }
    test_add_loop(under_a_full_budget_the_urgent_go_first_and_none_starves, 3);
}

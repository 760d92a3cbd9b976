/* What reaches a client: under loss, how precisely, and in which bytes. */
#include "engine/database.h"
#include "tests/net/client_fixture.h"

#include <math.h>
#include <stdio.h>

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

/* The format */

static void expect_hex(const void *bytes, size_t size, const char *wanted)
{
    char text[256] = "";
    for (size_t at = 0; at < size; at++) {
        snprintf(text + 2 * at, 3, "%02x", ((const uint8_t *)bytes)[at]);
    }
    EXPECT_MSG(strcmp(text, wanted) == 0, "the bytes are %s", text);
}

/* In `_i` 1 the checks are computed by the portable code. */
START_TEST(the_bytes_are_those_of_the_wire_formats_example)
{
    static const char *const packets[] = {"500197374bd9070000000101000b00b81464f603a03b424b",
                                          "500197374bd907000000020100ed3103453de1a0"};
    static const char *const answers[] = {"410197374bd9070000000100000000000000003c457e32",
                                          "410197374bd9070000000201000000000000003234ed62"};
    const orr_field_desc field = ORR_INIT(orr_field_desc, .name = "at", .type = ORR_VEC2F);
    const orr_component_desc point = ORR_INIT(orr_component_desc, .name = "P", .fields = &field,
                                              .field_count = 1, .number = PLACE);
    const orr_send_rule rule = ORR_SEND("P", .step = 0.25);
    uint8_t bytes[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
    size_t size;
    EXPECT_OK(orr_open(
        NULL, &ORR_INIT(orr_options, .vector_path = _i ? ORR_VECTOR_PORTABLE : ORR_VECTOR_BEST),
        &db));
    EXPECT_OK(
        orr_register(db, &ORR_INIT(orr_schema_desc, .components = &point, .component_count = 1,
                                   .send_rules = &rule, .send_rule_count = 1)));
    EXPECT_OK(orr_describe_wire(db, bytes, sizeof bytes, &size));
    expect_hex(bytes, size,
               "5301020a2864697361626c65642900000000015000080001026174100a000204010397374bd9");
    clients = remote_clients(db);
    hero = game_spawn(db, 0);
    remote_start(&peer, db, clients, (orr_client_desc){.session = 7});
    EXPECT_OK(orr_client_relate(peer.client, hero, ORR_ALWAYS_RELEVANT, 0));
    for (size_t at = 0; at < LENGTH(packets); at++) {
        put(hero, PLACE, (const float[]){100 + 0.75f * (float)at, -2.5f}, 2 * sizeof(float));
        tick_and_deliver();
        expect_hex(remote_packet(&peer).bytes, remote_packet(&peer).size, packets[at]);
        expect_hex(bytes, orr_decoder_acknowledge(peer.decoder, bytes), answers[at]);
    }
    finish();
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
    test_add_loop(the_bytes_are_those_of_the_wire_formats_example, 2);
}

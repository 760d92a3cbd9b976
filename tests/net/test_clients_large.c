/* Values that do not suit one packet. */
#include "tests/net/client_fixture.h"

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

void test_register(void)
{
    test_add_loop(text_of_any_length_arrives_and_holds_up_nothing_else, 3);
    test_add(a_large_value_that_never_stops_changing_still_arrives);
    test_add_loop(a_client_that_seldom_acknowledges_gets_large_values_too, 3);
    test_add(long_values_keep_out_neither_a_position_nor_a_shorter_one);
    test_add(clients_share_one_copy_of_a_large_value);
}

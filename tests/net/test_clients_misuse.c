/* Bad acknowledgements, other schemas, bad arguments and failed allocations. */
#include "net/checksum.h"
#include "tests/net/client_fixture.h"

#include <math.h>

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
    EXPECT_REFUSED(orr_client_relate(peer.client, 12345, ORR_OWNED, 0), ORR_NO_ENTITY,
                   "has not committed");
    EXPECT_EQ(orr_decoder_tick_of(peer.decoder, 12345), 0);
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
    test_add(a_bad_acknowledgement_is_refused_and_changes_nothing);
    test_add(both_ends_are_told_of_another_schema);
    test_add(two_zones_give_their_clients_other_sessions);
    test_add(the_database_may_be_closed_first);
    test_add(a_read_only_handle_refuses_a_view);
    test_add(bad_arguments_are_refused);
    test_add(each_failed_allocation_of_a_new_client_is_reported_and_leaks_nothing);
}

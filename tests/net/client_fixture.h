/* One client of a small world, and one-line ways to change the world and to carry its packets. */
#ifndef ORR_TESTS_CLIENT_FIXTURE_H
#define ORR_TESTS_CLIENT_FIXTURE_H

#include "tests/support/allocator.h"
#include "tests/support/remote.h"

static orr_db *db;
static orr_clients *clients;
static remote peer;
static orr_entity hero;

static test_allocator allocator;
static const orr_clients_desc counted = {sizeof counted, .allocate = test_allocate,
                                         .release = test_release, .allocator_context = &allocator};
static const orr_observer_desc nearby = {sizeof nearby, PLACE, .enter_radius = 1000};

static inline void start(uint32_t budget)
{
    db = remote_open((orr_options){0});
    EXPECT_OK(orr_clients_create(db, &counted, &clients));
    hero = game_spawn(db, WALKER);
    remote_start(&peer, db, clients, (orr_client_desc){.budget = budget, .view = &nearby});
}

static inline void finish(void)
{
    remote_end(&peer);
    orr_clients_destroy(clients);
    game_close(db);
}

static inline orr_packet tick(void)
{
    game_fence(db);
    EXPECT_OK(orr_clients_update(clients));
    return remote_packet(&peer);
}

static inline void tick_and_deliver(void)
{
    tick();
    remote_receive(&peer);
    remote_acknowledge(&peer);
}

static inline void settle(void)
{
    for (size_t round = 0; round == 0 || !remote_packet(&peer).is_settled; round++) {
        EXPECT(round < 20000);
        tick();
        remote_exchange(&peer);
    }
}

static inline void expect_entity(const remote *who, orr_entity entity, bool is_owner)
{
    orr_txn *txn = game_begin(db);
    remote_expect_entity(who, txn, entity, is_owner);
    orr_txn_rollback(txn);
}

static inline void put(orr_entity entity, orr_component component, const void *value, size_t size)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(town_try_put(txn, entity, component, value, size));
    game_commit(txn);
}

#define PUT(entity, type, component, ...)                                                          \
    put((entity), (component), &(type){__VA_ARGS__}, sizeof(type))

static inline void move(orr_entity entity, float x)
{
    PUT(entity, Place, PLACE, {x, 0, 0});
}

static inline float seen_x(orr_entity entity)
{
    return ((const Place *)remote_value(&peer, entity, PLACE))->at[0];
}

static inline int32_t seen_hp(void)
{
    return ((const Vitals *)remote_value(&peer, hero, VITALS))->hp;
}

static inline void put_text(orr_entity entity, size_t length, char letter)
{
    static char text[1 << 20];
    town_put_list(db, entity, BIO, ORR_LIST((char *)memset(text, letter, length), length));
}

#endif

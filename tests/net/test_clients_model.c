/* Clients of a random world, over bad networks. At every packet a client holds only what the server
 * has had and may tell it, and once the world is still it holds just what it sees. */
#include "base/map.h"
#include "tests/support/allocator.h"
#include "tests/support/remote.h"

#include <math.h>
#include <stdio.h>
#include <xxhash.h>

enum { MOST = 6000, PEERS = 5, RELATED = 4 };

/* What is known of one client, apart from the library. */
typedef struct player {
    remote peer;
    orr_observer_desc view;
    bool has_view;
    orr_entity related[RELATED];
    uint32_t flags[RELATED];
    orr_map ever_owned;
} player;

static struct {
    orr_db *db;
    orr_clients *clients;
    test_rng rng;
    size_t count;
    orr_entity entities[MOST];
    player players[PEERS];
    size_t player_count;
    orr_heap heap;
    orr_map places; /* A digest of each place that each entity has had at a fence. */
    uint32_t revision;
    test_allocator allocator;
    bool fails;
} world;

static uint32_t below(size_t limit)
{
    return test_below(&world.rng, limit);
}

static float between(double low, double high)
{
    return (float)test_between(&world.rng, low, high);
}

/* The largest power of two within PLACE_STEP. */
static uint64_t digest_of(orr_entity entity, const Place *place)
{
    double steps[3];
    for (size_t axis = 0; axis < 3; axis++) {
        steps[axis] = nearbyint(place->at[axis] * 128.0) + 0.0;
    }
    return XXH3_64bits_withSeed(steps, sizeof steps, entity) | 1;
}

static void check_changes(remote *peer)
{
    const player *who = (const player *)peer;
    const orr_decoder_component place = remote_component(peer, PLACE);
    const orr_decoder_component vitals = remote_component(peer, VITALS);
    const orr_decoder_component purse = remote_component(peer, PURSE);
    const orr_decoder_component diary = remote_component(peer, DIARY);
    size_t count;
    const orr_decoder_change *changes = orr_decoder_changes(peer->decoder, &count);
    for (size_t at = 0; at < count; at++) {
        const orr_decoder_change *change = &changes[at];
        if (change->after == NULL) {
            continue;
        }
        EXPECT(change->component != place ||
               orr_map_find(&world.places, digest_of(change->entity, change->after)));
        if (change->component == purse || change->component == diary ||
            (change->component == vitals && ((const Vitals *)change->after)->secret != 0)) {
            EXPECT(orr_map_find(&who->ever_owned, change->entity));
        }
    }
}

/* The world */

static Place random_place(void)
{
    const double far = below(30) == 0 ? 1e8 : 60;
    return (Place){{between(-far, far), between(-60, 60), below(2) ? 0 : between(-5, 5)}};
}

static orr_list random_list(size_t item_size, size_t longest)
{
    static Item items[400];
    uint8_t *bytes = (uint8_t *)items;
    const size_t count = below(below(8) == 0 ? longest : 6);
    for (size_t at = 0; at < count * item_size; at++) {
        bytes[at] = (uint8_t)('a' + below(26));
    }
    for (size_t at = 0; item_size > 1 && at < count; at++) {
        items[at].maker = world.entities[below(world.count)];
        items[at].weight = between(-100, 100);
    }
    return (orr_list){items, (uint32_t)count, (uint32_t)item_size};
}

static void change_vitals(orr_txn *txn, orr_entity entity)
{
    Vitals vitals = {0};
    (void)orr_get(txn, entity, VITALS, &vitals, sizeof vitals);
    const uint64_t bits = test_random(&world.rng) >> below(64);
    uint32_t which = below(256);
    which &= below(256);
    vitals.hp = which & 1 ? (int32_t)below(3) : vitals.hp;
    vitals.secret = which & 2 ? bits : vitals.secret;
    vitals.hidden = which & 4 ? bits : vitals.hidden;
    vitals.rival = which & 8 ? world.entities[below(world.count)] : vitals.rival;
    vitals.score = which & 16 ? (int64_t)(below(2) ? bits : ~bits) : vitals.score;
    vitals.exact = which & 32 ? between(-1, 1) : vitals.exact;
    if (which & 64) {
        vitals.small[below(2)] = (int16_t)bits;
        vitals.mood = (int8_t)bits;
        vitals.is_awake = bits & 1;
    }
    if (which & 128) {
        memcpy(vitals.name, &"é0123456789\0\0\0\0\0\0\0\0\0\0"[below(2) ? 0 : 2 + below(11)],
               sizeof vitals.name);
    }
    EXPECT_OK(town_try_put(txn, entity, VITALS, &vitals, sizeof vitals));
}

static void change_value(orr_txn *txn, orr_entity entity, orr_component component)
{
    const double aims[] = {
        0, NAN, INFINITY, 1e300, between(-1, 1), between(-1e-4, 1e-4), between(530, 540)};
    const float angle = between(-3, 3);
    const Stance stance = {{aims[below(LENGTH(aims))], aims[4 + below(2)]},
                           {0, sinf(angle), 0, cosf(angle)}};
    const Place place = random_place();
    const uint64_t number = below(3);
    switch (component) {
    case VITALS:
        change_vitals(txn, entity);
        break;
    case BIO:
    case DIARY:
    case ITEMS:
        EXPECT_OK(town_try_put_list(txn, entity, component,
                                    component == ITEMS ? random_list(sizeof(Item), 100)
                                                       : random_list(1, 1500)));
        break;
    case FLAGGED:
        (void)orr_add(txn, entity, FLAGGED, NULL, 0);
        break;
    default:
        EXPECT_OK(component == PLACE ? town_try_put(txn, entity, PLACE, &place, sizeof place)
                  : component == STANCE
                      ? town_try_put(txn, entity, STANCE, &stance, sizeof stance)
                      : town_try_put(txn, entity, component, &number, component == PURSE ? 8 : 4));
    }
}

static void spawn(orr_txn *txn, orr_entity *entity)
{
    EXPECT_OK(orr_spawn(txn, WALKER, entity));
    change_value(txn, *entity, PLACE);
}

static void change_entity(orr_txn *txn)
{
    orr_entity *entity = &world.entities[below(world.count)];
    const orr_component component = PLACE + below(REMOTE_END - PLACE);
    const uint32_t choice = below(40);
    if (choice < 3) {
        EXPECT_OK(orr_destroy(txn, *entity, ORR_KEEP_CHILDREN));
        spawn(txn, entity);
    } else if (choice < 8) {
        (void)orr_remove(txn, *entity, component);
    } else if (choice < 10) {
        (void)orr_reparent(txn, *entity, below(2) ? world.entities[below(world.count)] : ORR_NONE,
                           0);
    } else if (choice < 14) {
        EXPECT_OK((choice == 10 ? orr_disable : orr_enable)(txn, *entity));
    } else {
        change_value(txn, *entity, choice < 22 ? VITALS : component);
    }
}

/* Each has its own speed, so that their moves need different widths. */
static void walk(orr_batch *batch, void *percent)
{
    Place *places = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const double speed = ldexp(4, -(int)(orr_batch_entities(batch)[row] % 11));
        if (below(100) < *(const uint32_t *)percent) {
            places[row].at[0] += between(places[row].at[0] > 50 ? -2 * speed : 0, speed);
            places[row].at[1] += between(-speed, speed);
        }
    }
}

static void note_places(orr_batch *batch, void *context)
{
    (void)context;
    const Place *places = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        EXPECT_OK(orr_map_set(&world.heap, &world.places,
                              digest_of(orr_batch_entities(batch)[row], &places[row]), 1));
    }
}

static void over_places(uint32_t use, orr_chunk_fn *visit, void *context)
{
    orr_query *query;
    EXPECT_OK(orr_query_create(
        world.db, &ORR_INIT(orr_query_desc, .flags = ORR_WITH_DISABLED, TERMS({PLACE, use})),
        &query));
    game_iterate(query, NULL, visit, context);
    orr_query_destroy(query);
}

/* The clients */

static orr_client_desc choose_desc(player *who)
{
    static const uint32_t budgets[] = {64, 65, 100, 300, 1200, 1200, ORR_MAX_PACKET};
    who->has_view = below(8) != 0;
    who->view = ORR_INIT(orr_observer_desc, .component = PLACE,
                         .centre = {between(-30, 30), between(-30, 30)},
                         .enter_radius = between(5, 50), .max_events = below(2) * 3);
    return ORR_INIT(orr_client_desc, .session = 1 + below(UINT32_MAX),
                    .budget = budgets[below(LENGTH(budgets))],
                    .view = who->has_view ? &who->view : NULL);
}

static void choose_network(remote *peer)
{
    static const uint32_t losses[] = {0, 5, 20, 50, 50};
    peer->percent_lost = losses[below(LENGTH(losses))];
    peer->percent_repeated = below(2) * 30;
    peer->delay = below(below(6) == 0 ? 25 : 4);
    peer->jitter = below(2) * below(6);
    peer->quiet_ticks = below(8) == 0 ? below(below(4) == 0 ? 100 : 5) : 0;
}

static void join(player *who)
{
    *who = (player){0};
    remote_start(&who->peer, world.db, world.clients, choose_desc(who));
    who->peer.on_packet = check_changes;
    choose_network(&who->peer);
}

static void part(player *who)
{
    remote_end(&who->peer);
    orr_map_free(&who->ever_owned);
}

static void relate(player *who)
{
    const size_t at = below(RELATED);
    const orr_entity entity = below(2) ? who->related[at] : world.entities[below(world.count)];
    for (size_t other = 0; other < RELATED; other++) {
        if (other != at && who->related[other] == entity) {
            return;
        }
    }
    if (entity != who->related[at]) {
        (void)orr_client_relate(who->peer.client, who->related[at], 0, 0);
    }
    who->related[at] = entity;
    who->flags[at] = below(4);
    const orr_status status =
        orr_client_relate(who->peer.client, entity, who->flags[at], between(0.2, 5));
    EXPECT_EQ(status,
              entity != ORR_NONE && game_is_alive(world.db, entity) ? ORR_OK : ORR_NO_ENTITY);
    if (status == ORR_OK && (who->flags[at] & ORR_OWNED)) {
        EXPECT_OK(orr_map_set(&world.heap, &who->ever_owned, entity, 1));
    }
}

static void change_player(player *who)
{
    const uint32_t choice = below(300);
    if (choice < 1) {
        part(who);
        join(who);
    } else if (choice < 6) {
        const orr_client_desc desc = choose_desc(who);
        EXPECT_OK(orr_client_set_view(who->peer.client, desc.view));
        EXPECT_OK(orr_client_set_budget(who->peer.client, desc.budget));
        who->peer.budget = desc.budget;
    } else if (choice < 10) {
        choose_network(&who->peer);
    } else if (choice < 30) {
        relate(who);
    }
}

static void exchange(void)
{
    world.allocator.fail_at = world.fails && below(2) ? world.allocator.calls + 1 + below(4) : 0;
    const orr_status status = orr_clients_update(world.clients);
    world.allocator.fail_at = 0;
    EXPECT_STATUS(status, world.fails && status != ORR_OK ? ORR_NO_MEMORY : ORR_OK);
    for (size_t at = 0; at < world.player_count; at++) {
        remote_exchange(&world.players[at].peer);
    }
}

static uint32_t flags_of(const player *who, orr_entity entity)
{
    uint32_t flags = 0;
    for (size_t at = 0; at < RELATED; at++) {
        flags |= who->related[at] == entity ? who->flags[at] : 0;
    }
    return flags;
}

static bool sees(const player *who, orr_txn *txn, orr_entity entity)
{
    Place place;
    uint32_t disabled;
    EXPECT_OK(orr_disabled_of(txn, entity, &disabled));
    return (flags_of(who, entity) & ORR_ALWAYS_RELEVANT) ||
           (who->has_view && disabled == 0 &&
            orr_get(txn, entity, PLACE, &place, sizeof place) == ORR_OK &&
            hypot(hypot(place.at[0] - who->view.centre[0], place.at[1] - who->view.centre[1]),
                  place.at[2]) <= who->view.enter_radius);
}

static void expect_copy(const player *who)
{
    size_t seen = 0, held;
    orr_txn *txn = game_begin(world.db);
    for (size_t at = 0; at < world.count; at++) {
        if (sees(who, txn, world.entities[at])) {
            remote_expect_entity(&who->peer, txn, world.entities[at],
                                 flags_of(who, world.entities[at]) & ORR_OWNED);
            seen++;
        }
    }
    orr_txn_rollback(txn);
    orr_decoder_entities(who->peer.decoder, &held);
    EXPECT_EQ(held, seen);
    EXPECT_EQ(remote_packet(&who->peer).entities, seen);
}

/* The networks stay as bad as they are. A copy must be right as soon as the server says so. */
static void settle(void)
{
    bool is_checked[PEERS] = {false};
    const bool fails = world.fails;
    world.fails = false;
    for (size_t round = 0, checked = 0; checked < world.player_count; round++) {
        EXPECT_MSG(round < 50000, "a client has not settled");
        game_fence(world.db);
        exchange();
        for (size_t at = 0; at < world.player_count; at++) {
            if (!is_checked[at] && remote_packet(&world.players[at].peer).is_settled) {
                expect_copy(&world.players[at]);
                is_checked[at] = true;
                checked++;
            }
        }
    }
    world.fails = fails;
}

static void start(uint64_t stream, size_t count, size_t players, uint32_t workers)
{
    memset(&world, 0, sizeof world);
    world.db = remote_open((orr_options){.workers = workers});
    world.rng = test_rng_start(stream);
    world.count = count;
    world.revision = 1;
    EXPECT_OK(
        orr_clients_create(world.db,
                           &ORR_INIT(orr_clients_desc, .recent_packets = below(2) * (1 + below(8)),
                                     .allocate = test_allocate, .release = test_release,
                                     .allocator_context = &world.allocator),
                           &world.clients));
    orr_txn *txn = game_begin(world.db);
    for (size_t at = 0; at < count; at++) {
        spawn(txn, &world.entities[at]);
    }
    game_commit(txn);
    while (world.player_count < players) {
        join(&world.players[world.player_count++]);
    }
}

static void live(size_t ticks)
{
    uint32_t percent_moving = below(2) ? 100 : 20;
    const uint32_t changes = below(2) ? 8 : 2;
    while (ticks-- > 0) {
        orr_txn *txn = game_begin(world.db);
        for (uint32_t change = below(changes); change > 0; change--) {
            change_entity(txn);
        }
        game_commit(txn);
        over_places(ORR_WRITE, walk, &percent_moving);
        if (below(300) == 0) {
            EXPECT_OK(remote_try_migrate(world.db, ++world.revision));
        }
        game_fence(world.db);
        over_places(ORR_READ, note_places, NULL);
        for (size_t at = 0; at < world.player_count; at++) {
            change_player(&world.players[at]);
        }
        if (below(8) != 0) {
            exchange();
        }
    }
}

static void finish(void)
{
    for (size_t at = 0; at < world.player_count; at++) {
        part(&world.players[at]);
    }
    orr_clients_destroy(world.clients);
    EXPECT_EQ(world.allocator.live_bytes, 0);
    orr_map_free(&world.places);
    game_close(world.db);
}

/* In the last run, the server's allocations fail as well. */
START_TEST(every_copy_equals_its_view_once_the_world_is_still)
{
    start((uint64_t)_i, _i % 2 ? 60 : 10, PEERS, 1);
    world.fails = _i == 3;
    for (size_t round = 0; round < test_scale(60); round++) {
        live(1 + below(120));
        settle();
    }
    EXPECT((world.allocator.failures > 10) == world.fails);
    finish();
}
END_TEST

static uint64_t digest_of_packets(uint32_t workers)
{
    static remote watchers[40];
    uint64_t digest = 0;
    start(9, MOST, 2, workers);
    for (size_t at = 0; at < LENGTH(watchers); at++) {
        const orr_observer_desc view = ORR_INIT(orr_observer_desc, .component = PLACE,
                                                .follow = world.entities[at], .enter_radius = 6);
        remote_start(&watchers[at], world.db, world.clients,
                     (orr_client_desc){.session = (uint32_t)at + 1, .budget = 400, .view = &view});
        choose_network(&watchers[at]);
    }
    for (size_t round = 0; round < test_scale(16); round++) {
        live(1);
        for (size_t at = 0; at < LENGTH(watchers); at++) {
            remote_exchange(&watchers[at]);
        }
    }
    for (size_t at = 0; at < LENGTH(watchers); at++) {
        digest = digest * 31 + watchers[at].digest;
        remote_end(&watchers[at]);
    }
    digest += world.players[0].peer.digest + world.players[1].peer.digest;
    finish();
    return digest;
}

START_TEST(packets_are_the_same_on_1_2_and_8_workers)
{
    const uint64_t digest = digest_of_packets(1);
    EXPECT(digest_of_packets(2) == digest && digest_of_packets(8) == digest);
}
END_TEST

void test_register(void)
{
    test_add_loop(every_copy_equals_its_view_once_the_world_is_still, 4);
    test_add(packets_are_the_same_on_1_2_and_8_workers);
}

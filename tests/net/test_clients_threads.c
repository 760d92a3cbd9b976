/* Clients beside threads that commit, fence, migrate, subscribe and search the past. */
#include "tests/support/remote.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { WALKERS = 60, PEERS = 40 };

static orr_db *db;
static atomic_bool has_ended;
static _Atomic orr_entity walkers[WALKERS];
static remote peers[PEERS];

static const orr_observer_desc nearby = {sizeof nearby, PLACE, .enter_radius = 50};

/* Only one writer replaces walkers, so that there are always as many. A step may meet a dead one.
 */
static void change(orr_txn *txn, test_rng *rng, size_t at, orr_entity *successor)
{
    char text[900];
    const orr_entity entity = walkers[at];
    const uint64_t number = test_below(rng, 80);
    switch (test_below(rng, 6)) {
    case 0:
        if (successor != NULL) {
            EXPECT_OK(orr_destroy(txn, entity, 0));
            EXPECT_OK(orr_spawn(txn, WALKER, successor));
        }
        break;
    case 1:
        memset(text, 'a' + (int)number % 9, sizeof text);
        (void)town_try_put_list(txn, entity, BIO, ORR_LIST(text, test_below(rng, sizeof text)));
        break;
    case 2:
        (void)(number % 2 ? orr_remove(txn, entity, PURSE)
                          : town_try_put(txn, entity, PURSE, &number, sizeof number));
        break;
    case 3:
        (void)orr_set(txn, entity, VITALS, &(Vitals){.hp = (int32_t)number, .secret = 5},
                      sizeof(Vitals));
        break;
    default:
        (void)orr_set(txn, entity, PLACE, &(Place){{(float)number}}, sizeof(Place));
    }
}

static void *keep_writing(void *replaces)
{
    for (test_rng rng = test_rng_start(replaces != NULL); !has_ended; usleep(100)) {
        const size_t at = test_below(&rng, WALKERS);
        orr_entity successor = ORR_NONE;
        orr_txn *txn = game_begin(db);
        change(txn, &rng, at, replaces != NULL ? &successor : NULL);
        if (orr_txn_commit(txn, NULL) == ORR_OK && successor != ORR_NONE) {
            walkers[at] = successor;
        }
    }
    return NULL;
}

static void *keep_fencing(void *unused)
{
    for (uint32_t revision = 1; !has_ended; usleep(300)) {
        if (game_fence(db).tick % 40 == 0) {
            revision += remote_try_migrate(db, revision + 1) == ORR_OK;
        }
    }
    return unused;
}

static void *keep_subscribing(void *unused)
{
    const orr_component chosen[] = {BIO, UNSENT, PURSE};
    while (!has_ended) {
        orr_subscriber *subscriber;
        EXPECT_OK(
            orr_subscriber_create(db,
                                  &ORR_INIT(orr_subscriber_desc, .components = chosen,
                                            .component_count = LENGTH(chosen), .max_bytes = 20000),
                                  &subscriber));
        for (uint32_t pause = 0; pause < 4000 && !has_ended; pause += 200) {
            orr_change_events events = ORR_INIT(orr_change_events);
            EXPECT_OK(orr_subscriber_poll(subscriber, &events));
            for (size_t at = 0; at < events.count; at++) {
                const orr_list *text =
                    events.events[at].component == BIO ? events.events[at].after : NULL;
                EXPECT(text == NULL || text->count == 0 ||
                       memcmp(text->items, (const char *)text->items + 1, text->count - 1) == 0);
            }
            usleep(pause);
        }
        orr_subscriber_destroy(subscriber);
    }
    return unused;
}

static void *keep_rewinding(void *unused)
{
    for (uint64_t oldest, newest; !has_ended; usleep(200)) {
        orr_results hits = ORR_INIT(orr_results);
        EXPECT_OK(orr_kept_ticks(db, PLACE, &oldest, &newest));
        if (newest > oldest) {
            orr_txn *txn = game_begin(db);
            const orr_status status =
                orr_search_box(txn, PLACE, (double[]){-1, -1, -1}, (double[]){99, 1, 1},
                               &ORR_INIT(orr_filter, .as_of = newest - 1, .fraction = 0.5), &hits);
            EXPECT(status == ORR_GONE || (status == ORR_OK && hits.count == WALKERS));
            orr_txn_rollback(txn);
        }
        orr_results_free(&hits);
    }
    return unused;
}

/* Every other client, from the one given. */
static void *serve_half(void *first)
{
    for (ptrdiff_t at = (remote *)first - peers; at < PEERS; at += 2) {
        remote *peer = &peers[at];
        remote_exchange(peer);
        if (!has_ended && peer->now % 16 == 0) {
            peer->budget = 200 + (uint32_t)peer->now % 1000;
            (void)orr_client_relate(peer->client, walkers[at], ORR_ALWAYS_RELEVANT, 0);
            EXPECT_OK(orr_client_set_budget(peer->client, peer->budget));
            EXPECT_OK(orr_client_set_view(peer->client, &nearby));
        }
    }
    return NULL;
}

static bool serve(orr_clients *clients)
{
    pthread_t other;
    bool is_settled = true;
    EXPECT_OK(orr_clients_update(clients));
    EXPECT_EQ(pthread_create(&other, NULL, serve_half, &peers[1]), 0);
    serve_half(&peers[0]);
    pthread_join(other, NULL);
    for (size_t at = 0; at < PEERS; at++) {
        is_settled &= remote_packet(&peers[at]).is_settled;
    }
    return is_settled;
}

static void expect_copies(void)
{
    orr_txn *txn = game_begin(db);
    for (size_t at = 0; at < WALKERS; at++) {
        Place place;
        EXPECT_OK(orr_get(txn, walkers[at], PLACE, &place, sizeof place));
        for (size_t peer = 0; peer < PEERS; peer++) {
            if (place.at[0] <= nearby.enter_radius) {
                remote_expect_entity(&peers[peer], txn, walkers[at], false);
            } else {
                EXPECT(peer == at || !orr_decoder_contains(peers[peer].decoder, walkers[at]));
            }
        }
    }
    orr_txn_rollback(txn);
}

START_TEST(copies_converge_although_other_threads_commit_fence_and_migrate)
{
    void *(*const jobs[])(void *) = {keep_writing, keep_writing, keep_fencing, keep_subscribing,
                                     keep_rewinding};
    pthread_t threads[LENGTH(jobs)];
    db = remote_open((orr_options){.workers = 3});
    for (size_t at = 0; at < WALKERS; at++) {
        walkers[at] = game_spawn(db, WALKER);
    }
    EXPECT_OK(orr_keep_past(db, PLACE, 8, INFINITY));
    orr_clients *clients = remote_clients(db);
    for (uint32_t at = 0; at < PEERS; at++) {
        remote_start(&peers[at], db, clients, (orr_client_desc){.view = &nearby});
        peers[at].percent_lost = 30;
        peers[at].delay = at % 4;
        peers[at].jitter = at % 3;
    }
    for (size_t at = 0; at < LENGTH(jobs); at++) {
        EXPECT_EQ(pthread_create(&threads[at], NULL, jobs[at], at == 0 ? db : NULL), 0);
    }
    for (size_t round = 0; round < test_scale(150); round++) {
        serve(clients);
    }
    has_ended = true;
    for (size_t at = 0; at < LENGTH(jobs); at++) {
        pthread_join(threads[at], NULL);
    }
    size_t rounds = 0;
    do {
        EXPECT(rounds++ < 5000);
        game_fence(db);
    } while (!serve(clients));
    expect_copies();
    for (size_t at = 0; at < PEERS; at++) {
        remote_end(&peers[at]);
    }
    orr_clients_destroy(clients);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(copies_converge_although_other_threads_commit_fence_and_migrate);
}

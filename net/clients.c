/* The public calls on clients. An update polls the subscriber and the observers on its own thread,
 * and shares the rest among the database's workers. */
#include "base/handle.h"
#include "base/sized.h"
#include "net/intake.h"
#include "net/packet.h"

#include <orrery/inspect.h>
#include <orrery/pool.h>
#include <orrery/tick.h>

enum { DEFAULT_BUDGET = 1200, DEFAULT_RECENT = 16, CLIENTS_PER_TASK = 32 };

typedef struct client_state {
    orr_clients *owner;
    orr_observer *observer; /* Or NULL. */
    orr_events events;      /* Polled, and not yet in its view. */
    orr_sender sender;
    orr_handle *handle;
    size_t position; /* In its owner's list. */
} client_state;

typedef struct worker_state {
    _Alignas(ORR_CACHE_LINE) orr_packet_memory memory;
    orr_failure failure;
} worker_state;

struct orr_clients {
    orr_heap *heap;
    orr_db *db;
    orr_weigh_fn *weigh;
    orr_subscriber *subscriber;
    orr_change_events events; /* Polled, and not yet in the mirror. */
    orr_layout layout;
    orr_mirror mirror;
    orr_flight_plan plan;
    ORR_VEC(client_state *) all;
    orr_handle_table handles;
    uint32_t last_session;
    bool is_updating;
    bool has_packets; /* The last update made some. */
    worker_state *workers;
    uint32_t worker_count;
};

/* All clients */

static orr_status subscribe(orr_clients *clients)
{
    orr_component ids[ORR_MAX_COMPONENTS];
    const size_t count = clients->layout.components.count - 1;
    if (count == 0) {
        return ORR_FAIL(ORR_NOT_FOUND, "the schema has no send rule, so there is nothing to send");
    }
    for (size_t at = 0; at < count; at++) {
        ids[at] = clients->layout.components.items[at + 1].id;
    }
    return orr_subscriber_create(clients->db,
                                 &ORR_INIT(orr_subscriber_desc, .flags = ORR_EVERY_ENTITY,
                                           .components = ids, .component_count = count,
                                           .max_bytes = (uint64_t)1 << 30),
                                 &clients->subscriber);
}

static orr_status start(orr_clients *clients, const orr_clients_desc *desc)
{
    orr_stats stats = ORR_INIT(orr_stats);
    ORR_TRY(orr_get_stats(clients->db, &stats));
    ORR_TRY(orr_layout_read(clients->heap, clients->db, &clients->layout));
    ORR_TRY(orr_mirror_init(&clients->mirror, clients->heap, &clients->layout,
                            desc->recent_packets != 0 ? desc->recent_packets : DEFAULT_RECENT));
    clients->plan.schema_hash = clients->layout.hash;
    clients->plan.vector_path = stats.vector_path;
    /* So that clients which are made again do not repeat the last ones' sessions. */
    clients->last_session = (uint32_t)(stats.tick * 0x9e3779b97f4a7c15u >> 32);
    clients->workers = ORR_NEW_ARRAY(clients->heap, worker_state, stats.workers);
    if (clients->workers == NULL) {
        return ORR_NO_MEMORY;
    }
    clients->worker_count = stats.workers;
    return subscribe(clients);
}

orr_status orr_clients_create(orr_db *db, const orr_clients_desc *desc, orr_clients **clients)
{
    orr_clients_desc ours;
    orr_heap *heap;
    ORR_REQUIRE(clients);
    *clients = NULL;
    ORR_REQUIRE(db);
    ORR_TRY(ORR_SIZED_READ(orr_clients_desc, &ours, desc));
    ORR_TRY(orr_heap_create(ours.allocate, ours.release, ours.allocator_context, "orr_clients_desc",
                            &heap));
    orr_clients *made = ORR_NEW(heap, orr_clients);
    if (made == NULL) {
        orr_heap_destroy(heap);
        return ORR_NO_MEMORY;
    }
    made->heap = heap;
    made->db = db;
    made->weigh = ours.weigh;
    const orr_status status = start(made, &ours);
    if (status != ORR_OK) {
        orr_clients_destroy(made);
        return status;
    }
    *clients = made;
    return ORR_OK;
}

static void free_client(client_state *client)
{
    orr_observer_destroy(client->observer);
    orr_view_free(&client->sender.view);
    orr_transfers_free(&client->sender.transfers);
    orr_free(client);
}

void orr_clients_destroy(orr_clients *clients)
{
    if (clients == NULL || clients->is_updating) {
        return;
    }
    orr_heap *heap = clients->heap;
    for (size_t at = 0; at < clients->all.count; at++) {
        free_client(clients->all.items[at]);
    }
    for (uint32_t at = 0; at < clients->worker_count; at++) {
        orr_packet_memory_free(&clients->workers[at].memory);
    }
    orr_subscriber_destroy(clients->subscriber);
    orr_free(clients->workers);
    ORR_VEC_FREE(&clients->all);
    orr_handle_table_free(&clients->handles);
    orr_mirror_free(&clients->mirror);
    orr_layout_free(&clients->layout);
    orr_free(clients);
    orr_heap_destroy(heap);
}

static orr_status refuse_in_update(const orr_clients *clients, const char *call)
{
    return clients->is_updating
               ? ORR_FAIL(ORR_INVALID, "%s() cannot be called during orr_clients_update()", call)
               : ORR_OK;
}

/* Updating */

/* A migration may change a component and none of its rules. That always resynchronises. */
static orr_status check_layout(orr_clients *clients)
{
    const orr_send_rule *rules;
    size_t count;
    orr_layout now = {0};
    ORR_TRY(orr_get_send_rules(clients->db, &rules, &count));
    if (rules == clients->layout.rules && !clients->events.resynchronise) {
        return ORR_OK;
    }
    orr_status status = orr_layout_read(clients->heap, clients->db, &now);
    if (status == ORR_OK && !orr_layouts_agree(&now, &clients->layout)) {
        status = ORR_FAIL(ORR_SCHEMA, "what the schema sends has changed; make the clients again");
    }
    clients->layout.rules = status == ORR_OK ? now.rules : clients->layout.rules;
    orr_layout_free(&now);
    return status;
}

static orr_status apply_events(orr_clients *clients)
{
    ORR_TRY(check_layout(clients));
    ORR_TRY(orr_mirror_take_events(&clients->mirror, clients->db, &clients->events));
    clients->events = ORR_INIT(orr_change_events);
    return ORR_OK;
}

static orr_status follow_view(client_state *client)
{
    ORR_TRY(orr_view_follow(client->owner->heap, &client->sender.view, &client->events));
    client->events = ORR_INIT(orr_events);
    return ORR_OK;
}

/* The observers come second, so that none is behind the mirror: no view then has an entity that the
 * mirror has seen destroyed. Events that are left from a failure go first. */
static orr_status poll(orr_clients *clients)
{
    ORR_TRY(apply_events(clients));
    ORR_TRY(orr_subscriber_poll(clients->subscriber, &clients->events));
    ORR_TRY(apply_events(clients));
    for (size_t at = 0; at < clients->all.count; at++) {
        client_state *client = clients->all.items[at];
        ORR_PREFETCH_WRITE(clients->all.items[ORR_MIN(at + 4, clients->all.count - 1)]);
        ORR_TRY(client->events.count > 0 || client->events.resynchronise ? follow_view(client)
                                                                         : ORR_OK);
        ORR_TRY(client->observer != NULL ? orr_observer_poll(client->observer, &client->events)
                                         : ORR_OK);
    }
    return ORR_OK;
}

ORR_INLINE void prefetch_bytes(const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += ORR_CACHE_LINE) {
        ORR_PREFETCH_WRITE((const uint8_t *)bytes + at);
    }
}

/* Only within the task, since another worker may be changing the next one's clients. */
ORR_INLINE void prefetch_after(const orr_clients *clients, size_t at, size_t end)
{
    enum { MOST_BYTES = 1024 };
    const client_state *later = clients->all.items[ORR_MIN(at + 3, clients->all.count - 1)];
    prefetch_bytes(later, offsetof(client_state, sender.flights.states));
    ORR_PREFETCH_WRITE(&later->sender.flights.states[clients->mirror.round % ORR_FLIGHTS]);
    if (at + 1 < end) {
        const client_state *next = clients->all.items[at + 1];
        prefetch_bytes(next->sender.view.slots.items,
                       ORR_MIN(next->sender.view.slots.count * sizeof(uint32_t), MOST_BYTES));
        ORR_PREFETCH(next->events.events);
    }
}

static void make_some(void *context, size_t task, uint32_t worker_number)
{
    orr_clients *clients = context;
    worker_state *worker = &clients->workers[worker_number];
    const orr_packet_source source = {&clients->mirror, &clients->plan, clients->weigh};
    const size_t end = ORR_MIN((task + 1) * CLIENTS_PER_TASK, clients->all.count);
    for (size_t at = task * CLIENTS_PER_TASK; at < end; at++) {
        client_state *client = clients->all.items[at];
        prefetch_after(clients, at, end);
        client->sender.size = 0;
        orr_flights_begin(&client->sender.flights, clients->mirror.round);
        orr_status status = follow_view(client);
        status =
            status == ORR_OK ? orr_packet_make(&source, &client->sender, &worker->memory) : status;
        if (ORR_UNLIKELY(status != ORR_OK)) {
            client->sender.last_busy = clients->mirror.round;
            orr_failure_keep(&worker->failure, status);
        }
    }
}

static orr_status make_packets(orr_clients *clients)
{
    orr_flight_plan *plan = &clients->plan;
    for (uint32_t at = 0; at < clients->worker_count; at++) {
        clients->workers[at].memory.packets.count = 0;
    }
    ORR_TRY(orr_run_tasks(clients->db,
                          (clients->all.count + CLIENTS_PER_TASK - 1) / CLIENTS_PER_TASK, make_some,
                          clients));
    plan->round = clients->mirror.round;
    clients->has_packets = true;
    plan->ticks[plan->round % ORR_FLIGHTS] = clients->mirror.tick;
    orr_mirror_next_round(&clients->mirror);
    orr_status status = ORR_OK;
    for (uint32_t at = 0; at < clients->worker_count; at++) {
        status = status != ORR_OK ? status : orr_failure_raise(&clients->workers[at].failure);
        clients->workers[at].failure.status = ORR_OK;
    }
    return status;
}

orr_status orr_clients_update(orr_clients *clients)
{
    ORR_REQUIRE(clients);
    ORR_TRY(refuse_in_update(clients, __func__));
    clients->has_packets = false;
    clients->is_updating = true;
    orr_status status = poll(clients);
    if (status == ORR_OK &&
        clients->mirror.tick > clients->plan.ticks[clients->plan.round % ORR_FLIGHTS]) {
        status = make_packets(clients);
    }
    clients->is_updating = false;
    return status;
}

/* One client */

static orr_status read_desc(const orr_client_desc *theirs, orr_client_desc *ours)
{
    ORR_TRY(ORR_SIZED_READ(orr_client_desc, ours, theirs));
    ORR_TRY(orr_check_reserved(ours->reserved, "orr_client_desc"));
    ours->budget = ours->budget != 0 ? ours->budget : DEFAULT_BUDGET;
    if (ours->budget < ORR_MIN_PACKET || ours->budget > ORR_MAX_PACKET) {
        return ORR_FAIL(ORR_INVALID, "a client's budget is %d to %d bytes, not %u", ORR_MIN_PACKET,
                        ORR_MAX_PACKET, ours->budget);
    }
    return ORR_OK;
}

static orr_status change_view(client_state *client, const orr_observer_desc *view)
{
    if (view != NULL) {
        return client->observer != NULL
                   ? orr_observer_change(client->observer, view)
                   : orr_observer_create(client->owner->db, view, &client->observer);
    }
    if (client->observer != NULL) {
        orr_observer_destroy(client->observer);
        client->observer = NULL;
        client->events = ORR_INIT(orr_events, .resynchronise = 1);
    }
    return ORR_OK;
}

static orr_status configure(client_state *client, const orr_client_desc *desc)
{
    ORR_TRY(change_view(client, desc->view));
    client->sender.budget = desc->budget;
    client->sender.context = desc->context;
    return ORR_OK;
}

static orr_status enlist(orr_clients *clients, client_state *client, const orr_client_desc *desc)
{
    ORR_TRY(configure(client, desc));
    ORR_TRY(ORR_VEC_RESERVE(clients->heap, &clients->all, 1));
    ORR_TRY(orr_handle_open(clients->heap, &clients->handles, client, &client->handle));
    clients->last_session = clients->last_session % UINT32_MAX + 1;
    orr_flights_init(&client->sender.flights, &clients->plan,
                     desc->session != 0 ? desc->session : clients->last_session);
    client->sender.last_busy = clients->mirror.round;
    client->position = clients->all.count;
    ORR_VEC_PUSH(&clients->all, client);
    return ORR_OK;
}

orr_status orr_client_create(orr_clients *clients, const orr_client_desc *desc, orr_client **client)
{
    orr_client_desc ours;
    ORR_REQUIRE(client);
    *client = NULL;
    ORR_REQUIRE(clients);
    ORR_TRY(refuse_in_update(clients, __func__));
    ORR_TRY(read_desc(desc, &ours));
    client_state *made = ORR_NEW(clients->heap, client_state);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->owner = clients;
    made->events = ORR_INIT(orr_events);
    const orr_status status = enlist(clients, made, &ours);
    if (status != ORR_OK) {
        free_client(made);
        return status;
    }
    *client = (orr_client *)made->handle;
    return ORR_OK;
}

static orr_status resolve(orr_client *handle, const char *call, client_state **client)
{
    *client = orr_handle_object(handle, call, "client");
    return *client != NULL ? refuse_in_update((*client)->owner, call) : ORR_INVALID;
}

orr_status orr_client_change(orr_client *handle, const orr_client_desc *desc)
{
    client_state *client;
    orr_client_desc ours;
    ORR_TRY(resolve(handle, __func__, &client));
    ORR_REQUIRE(desc);
    ORR_TRY(read_desc(desc, &ours));
    return configure(client, &ours);
}

void orr_client_destroy(orr_client *handle)
{
    client_state *client;
    if (!orr_handle_is_live(handle) || resolve(handle, __func__, &client) != ORR_OK) {
        return;
    }
    orr_clients *owner = client->owner;
    orr_handle_close(&owner->handles, &client->handle);
    owner->all.items[client->position] = owner->all.items[--owner->all.count];
    owner->all.items[client->position]->position = client->position;
    free_client(client);
}

static orr_status check_alive(orr_db *db, orr_entity entity)
{
    orr_txn *txn;
    size_t count;
    ORR_TRY(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &txn));
    const orr_status status = orr_components_of(txn, entity, NULL, 0, &count);
    orr_txn_rollback(txn);
    return status;
}

orr_status orr_client_relate(orr_client *handle, orr_entity entity, uint32_t flags, double weight)
{
    client_state *client;
    ORR_TRY(resolve(handle, __func__, &client));
    ORR_TRY(orr_check_flags(flags, ORR_ALWAYS_RELEVANT | ORR_OWNED, __func__));
    weight = weight != 0 ? weight : 1;
    if (!(weight >= 1.0 / ORR_MAX_WEIGHT && weight <= ORR_MAX_WEIGHT)) {
        return ORR_FAIL(ORR_INVALID, "a weight is from 1/%d to %d, not %g", ORR_MAX_WEIGHT,
                        ORR_MAX_WEIGHT, weight);
    }
    ORR_TRY(check_alive(client->owner->db, entity));
    client->sender.last_busy = client->owner->mirror.round;
    return orr_view_relate(
        client->owner->heap, &client->sender.view,
        (orr_relation){entity, flags, (float)weight, orr_current_tick(client->owner->db)});
}

orr_status orr_client_packet(orr_client *handle, orr_packet *packet)
{
    client_state *client;
    ORR_TRY(resolve(handle, __func__, &client));
    ORR_REQUIRE(packet);
    const orr_flight_plan *plan = &client->owner->plan;
    const orr_sender *sender = &client->sender;
    const bool has_packet = client->owner->has_packets && sender->size > 0;
    const orr_packet ours = ORR_INIT(
        orr_packet, .session = sender->flights.session,
        .bytes = has_packet ? sender->packets->items + sender->offset : NULL,
        .size = has_packet ? sender->size : 0, .tick = plan->ticks[plan->round % ORR_FLIGHTS],
        .acknowledged_tick = sender->flights.acknowledged_tick, .lost = sender->flights.lost,
        .entities = (uint32_t)sender->view.places.count, .waiting = sender->waiting,
        .is_settled = sender->waiting == 0 && sender->flights.known >= sender->last_busy);
    return ORR_SIZED_WRITE(orr_packet, packet, &ours);
}

orr_status orr_client_acknowledge(orr_client *handle, const void *bytes, size_t size)
{
    client_state *client;
    ORR_TRY(resolve(handle, __func__, &client));
    ORR_REQUIRE(bytes);
    return orr_flights_acknowledge(&client->sender.flights, &client->owner->plan, bytes, size);
}

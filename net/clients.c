/* The public calls on all of a database's clients. An update polls the subscriber and the observers
 * on its own thread, and shares the rest among the database's workers. */
#include "base/sized.h"
#include "base/uuid.h"
#include "net/client.h"
#include "net/intake.h"

#include <orrery/inspect.h>
#include <orrery/pool.h>

enum { DEFAULT_RECENT = 16, CLIENTS_PER_TASK = 32, BACKLOG_BYTES = 256 << 20 };

typedef struct orr_packet_worker {
    _Alignas(ORR_CACHE_LINE) orr_packet_memory memory;
    orr_failure failure;
} worker_state;

/* The subscriber and the observers end with the database. */
static void detach(void *context)
{
    orr_clients *clients = context;
    clients->db = NULL;
    clients->subscriber = NULL;
    for (size_t at = 0; at < clients->all.count; at++) {
        clients->all.items[at]->observer = NULL;
    }
}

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
                                 &ORR_INIT(orr_subscriber_desc,
                                           .flags = ORR_EVERY_ENTITY | ORR_EACH_FENCE,
                                           .closing = detach, .context = clients, .components = ids,
                                           .component_count = count, .max_bytes = BACKLOG_BYTES),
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
    clients->was_read_only = stats.is_read_only;
    /* So that a late packet of another zone, or from before a restart, is refused. */
    uint8_t random[ORR_UUID_SIZE];
    ORR_TRY(orr_uuid_generate(random));
    memcpy(&clients->last_session, random, sizeof clients->last_session);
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
    pthread_mutex_init(&made->encodings.mutex, NULL);
    const orr_status status = start(made, &ours);
    if (status != ORR_OK) {
        orr_clients_destroy(made);
        return status;
    }
    *clients = made;
    return ORR_OK;
}

void orr_clients_destroy(orr_clients *clients)
{
    if (clients == NULL || clients->is_updating) {
        return;
    }
    orr_heap *heap = clients->heap;
    for (size_t at = 0; at < clients->all.count; at++) {
        orr_client_free(clients->all.items[at]);
    }
    for (uint32_t at = 0; at < clients->worker_count; at++) {
        orr_packet_memory_free(&clients->workers[at].memory);
    }
    orr_subscriber_destroy(clients->subscriber);
    orr_free(clients->workers);
    ORR_VEC_FREE(&clients->all);
    orr_handle_table_free(&clients->handles);
    orr_mirror_free(&clients->mirror);
    orr_map_free(&clients->encodings.newest);
    pthread_mutex_destroy(&clients->encodings.mutex);
    orr_layout_free(&clients->layout);
    orr_free(clients);
    orr_heap_destroy(heap);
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
    clients->is_outdated = status == ORR_OK && !orr_layouts_agree(&now, &clients->layout);
    clients->layout.rules = status == ORR_OK ? now.rules : clients->layout.rules;
    orr_layout_free(&now);
    return status;
}

static orr_status apply_events(orr_clients *clients)
{
    ORR_TRY(clients->is_outdated ? ORR_OK : check_layout(clients));
    if (clients->is_outdated) {
        return ORR_FAIL(ORR_SCHEMA, "what the schema sends has changed; make the clients again");
    }
    ORR_TRY(orr_mirror_take_events(&clients->mirror, clients->db, &clients->events));
    clients->events = ORR_INIT(orr_change_events);
    return ORR_OK;
}

static orr_status follow_view(orr_client_state *client)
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
    for (bool has_more = true; has_more;) {
        ORR_TRY(orr_subscriber_poll(clients->subscriber, &clients->events));
        has_more = clients->events.has_more;
        ORR_TRY(apply_events(clients));
    }
    for (size_t at = 0; at < clients->all.count; at++) {
        orr_client_state *client = clients->all.items[at];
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
    const orr_client_state *later = clients->all.items[ORR_MIN(at + 3, clients->all.count - 1)];
    prefetch_bytes(later, offsetof(orr_client_state, sender.flights.states));
    ORR_PREFETCH_WRITE(&later->sender.flights.states[clients->mirror.round % ORR_FLIGHTS]);
    if (at + 1 < end) {
        const orr_client_state *next = clients->all.items[at + 1];
        prefetch_bytes(next->sender.view.slots.items,
                       ORR_MIN(next->sender.view.slots.count * sizeof(uint32_t), MOST_BYTES));
        ORR_PREFETCH(next->events.events);
    }
}

static void make_some(void *context, size_t task, uint32_t worker_number)
{
    orr_clients *clients = context;
    worker_state *worker = &clients->workers[worker_number];
    const orr_packet_source source = {&clients->mirror, &clients->plan, clients->weigh,
                                      &clients->encodings};
    const size_t end = ORR_MIN((task + 1) * CLIENTS_PER_TASK, clients->all.count);
    for (size_t at = task * CLIENTS_PER_TASK; at < end; at++) {
        orr_client_state *client = clients->all.items[at];
        prefetch_after(clients, at, end);
        client->sender.size = 0;
        orr_flights_begin(&client->sender.flights, &clients->plan);
        orr_status status = follow_view(client);
        status =
            status == ORR_OK ? orr_packet_make(&source, &client->sender, &worker->memory) : status;
        if (status != ORR_OK || client->view_tick >= clients->mirror.tick) {
            client->sender.last_busy = clients->mirror.round + 1;
        }
        if (ORR_UNLIKELY(status != ORR_OK)) {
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
    ORR_TRY(orr_clients_check_usable(clients, __func__));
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

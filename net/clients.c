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
    while (clients->slabs.count > 0) {
        orr_free(clients->slabs.items[--clients->slabs.count]);
    }
    ORR_VEC_FREE(&clients->slabs);
    ORR_VEC_FREE(&clients->unused);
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
    ORR_TRY(orr_mirror_take_events(&clients->mirror, clients->db, clients->plan.vector_path,
                                   &clients->events));
    clients->events = ORR_INIT(orr_change_events);
    return ORR_OK;
}

static orr_status follow_view(orr_client_state *client)
{
    ORR_TRY(orr_view_follow(client->owner->heap, &client->sender.view, &client->events));
    client->events = ORR_INIT(orr_events);
    return ORR_OK;
}

static orr_status poll_observers(orr_clients *clients)
{
    clients->places = 0;
    for (size_t at = 0; at < clients->all.count; at++) {
        orr_client_state *client = clients->all.items[at];
        orr_client_prefetch_later(client, offsetof(orr_client_state, events));
        orr_client_prefetch_later(client, offsetof(orr_client_state, sender.view.slots.count));
        ORR_PREFETCH(clients->all.items[ORR_MIN(at + 4, clients->all.count - 1)]->observer);
        clients->places += client->sender.view.slots.count;
        ORR_TRY(client->events.count > 0 || client->events.resynchronise ? follow_view(client)
                                                                         : ORR_OK);
        ORR_TRY(client->observer != NULL ? orr_observer_poll(client->observer, &client->events)
                                         : ORR_OK);
    }
    return ORR_OK;
}

/* The observers come after the subscriber, so that none is behind the mirror: no view then has an
 * entity that the mirror has seen destroyed. Events that are left from a failure go first. The last
 * fence's go last, so that the workers stay awake from there to the last packet. */
static orr_status poll(orr_clients *clients)
{
    do {
        ORR_TRY(apply_events(clients));
        ORR_TRY(orr_subscriber_poll(clients->subscriber, &clients->events));
    } while (clients->events.has_more);
    ORR_TRY(poll_observers(clients));
    return apply_events(clients);
}

/* Nothing of a client is still in the cache from the last round, and each of its arrays is in a
 * page of its own. Finding those pages overlaps only if the fetches are close together. */
ORR_INLINE void prefetch_clients(orr_client_state *const *all, size_t count, uint64_t round)
{
    for (size_t at = 0; at < count; at++) {
        for (size_t offset = 0; offset <= offsetof(orr_client_state, sender.flights.states);
             offset += ORR_CACHE_LINE) {
            ORR_TOUCH((const uint8_t *)all[at] + offset);
        }
        ORR_TOUCH(&all[at]->sender.flights.states[round % ORR_FLIGHTS]);
    }
    for (size_t at = 0; at < count; at++) {
        const orr_vec32 *slots = &all[at]->sender.view.slots;
        ORR_TOUCH(slots->count > 0 ? (const void *)slots->items : all);
        ORR_TOUCH(all[at]->events.count > 0 ? (const void *)all[at]->events.events : all);
    }
    for (size_t at = 0; at < count; at++) {
        if (all[at]->events.count > 0) {
            orr_map_prefetch(&all[at]->sender.view.places, all[at]->events.events[0].entity);
        }
    }
}

static orr_status prepare(const orr_packet_source *source, orr_client_state *client,
                          orr_packet_memory *memory, orr_due_range *due)
{
    client->sender.size = 0;
    orr_flights_begin(&client->sender.flights, source->plan);
    ORR_TRY(follow_view(client));
    return orr_packet_prepare(source, &client->sender, memory, due);
}

/* Gives whether the step went well. */
static bool note_step(worker_state *worker, orr_client_state *client, orr_status status)
{
    const orr_mirror *mirror = &client->owner->mirror;
    if (status != ORR_OK || client->view_tick >= mirror->tick) {
        client->sender.last_busy = mirror->round + 1;
    }
    if (ORR_UNLIKELY(status != ORR_OK)) {
        orr_failure_keep(&worker->failure, status);
    }
    return status == ORR_OK;
}

/* Makes the packets of the first few of `count` clients, and gives how many. */
static size_t make_batch(const orr_packet_source *source, worker_state *worker,
                         orr_client_state *const *all, size_t count)
{
    enum { MOST_DUE = 4096 };
    orr_packet_memory *memory = &worker->memory;
    orr_due_range due[CLIENTS_PER_TASK];
    bool is_prepared[CLIENTS_PER_TASK];
    size_t end = 0;
    memory->due.count = memory->due.tracked_count = 0;
    for (; end < count && memory->due.count < MOST_DUE; end++) {
        memory->due.later = all[ORR_MIN(end + 2, count - 1)]->sender.view.slots.items;
        is_prepared[end] =
            note_step(worker, all[end], prepare(source, all[end], memory, &due[end]));
    }
    orr_due_fetch_tracked(&memory->due, source->mirror);
    for (size_t at = 0; at < end; at++) {
        if (is_prepared[at]) {
            note_step(worker, all[at], orr_packet_make(source, &all[at]->sender, memory, due[at]));
        }
    }
    return end;
}

static void make_some(void *context, size_t task, uint32_t worker)
{
    orr_clients *clients = context;
    orr_client_state *const *all = clients->all.items + task * CLIENTS_PER_TASK;
    const size_t count = ORR_MIN(clients->all.count - task * CLIENTS_PER_TASK, CLIENTS_PER_TASK);
    const orr_packet_source source = {
        &clients->mirror, &clients->plan, clients->weigh, &clients->encodings,
        orr_packet_head_of(clients->plan.schema_hash, clients->mirror.tick)};
    prefetch_clients(all, count, clients->mirror.round);
    for (size_t at = 0; at < count;) {
        at += make_batch(&source, &clients->workers[worker], all + at, count - at);
    }
}

static orr_status make_packets(orr_clients *clients)
{
    orr_flight_plan *plan = &clients->plan;
    for (uint32_t at = 0; at < clients->worker_count; at++) {
        clients->workers[at].memory.packets.count = 0;
    }
    ORR_TRY(orr_news_index(clients->heap, &clients->mirror.news, clients->mirror.round,
                           clients->places));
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

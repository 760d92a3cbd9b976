/* The public calls on one client. */
#include "net/client.h"

#include "base/sized.h"

#include <orrery/inspect.h>
#include <orrery/tick.h>

enum { DEFAULT_BUDGET = 1200, FEWEST_IN_SLAB = 4, MOST_IN_SLAB = 1024 };

orr_status orr_clients_check_usable(const orr_clients *clients, const char *call)
{
    if (clients->db == NULL) {
        return ORR_FAIL(ORR_INVALID, "%s: the database is closed", call);
    }
    return clients->is_updating
               ? ORR_FAIL(ORR_INVALID, "%s() cannot be called during orr_clients_update()", call)
               : ORR_OK;
}

void orr_client_free(orr_client_state *client)
{
    orr_observer_destroy(client->observer);
    orr_view_free(&client->sender.view);
    orr_transfers_free(&client->sender.transfers);
    ORR_VEC_PUSH(&client->owner->unused, client);
}

static orr_status add_slab(orr_clients *clients)
{
    const size_t count = ORR_MIN(FEWEST_IN_SLAB + clients->all.count, (size_t)MOST_IN_SLAB);
    ORR_TRY(ORR_VEC_RESERVE(clients->heap, &clients->slabs, 1));
    ORR_TRY(ORR_VEC_RESERVE(clients->heap, &clients->unused, clients->all.count + count));
    orr_client_state *slab = orr_alloc(clients->heap, count * sizeof *slab);
    if (slab == NULL) {
        return ORR_NO_MEMORY;
    }
    ORR_VEC_PUSH(&clients->slabs, slab);
    for (size_t at = count; at-- > 0;) {
        ORR_VEC_PUSH(&clients->unused, &slab[at]);
    }
    return ORR_OK;
}

static orr_status set_budget(orr_client_state *client, uint32_t budget)
{
    budget = budget != 0 ? budget : DEFAULT_BUDGET;
    if (budget < ORR_MIN_PACKET || budget > ORR_MAX_PACKET) {
        return ORR_FAIL(ORR_INVALID, "a client's budget is %d to %d bytes, not %u", ORR_MIN_PACKET,
                        ORR_MAX_PACKET, budget);
    }
    client->sender.budget = budget;
    return ORR_OK;
}

/* A follower may have been promoted since the clients were made. */
static orr_status check_has_fences(const orr_clients *clients)
{
    orr_stats stats = ORR_INIT(orr_stats);
    ORR_TRY(clients->was_read_only ? orr_get_stats(clients->db, &stats) : ORR_OK);
    return stats.is_read_only
               ? ORR_FAIL(ORR_READ_ONLY,
                          "a view needs fences, and a read-only handle or a follower has none")
               : ORR_OK;
}

static orr_status set_view(orr_client_state *client, const orr_observer_desc *view)
{
    orr_db *db = client->owner->db;
    if (view != NULL) {
        ORR_TRY(check_has_fences(client->owner));
        ORR_TRY(client->observer != NULL ? orr_observer_change(client->observer, view)
                                         : orr_observer_create(db, view, &client->observer));
        client->view_tick = orr_current_tick(db);
    } else if (client->observer != NULL) {
        orr_observer_destroy(client->observer);
        client->observer = NULL;
        client->events = ORR_INIT(orr_events, .resynchronise = 1);
    }
    client->sender.last_busy = client->owner->mirror.round;
    return ORR_OK;
}

static orr_status enlist(orr_clients *clients, orr_client_state *client,
                         const orr_client_desc *desc)
{
    ORR_TRY(set_budget(client, desc->budget));
    ORR_TRY(set_view(client, desc->view));
    ORR_TRY(ORR_VEC_RESERVE(clients->heap, &clients->all, 1));
    ORR_TRY(orr_handle_open(clients->heap, &clients->handles, client, &client->handle));
    clients->last_session = clients->last_session % UINT32_MAX + 1;
    orr_flights_init(&client->sender.flights, &clients->plan,
                     desc->session != 0 ? desc->session : clients->last_session);
    client->sender.context = desc->context;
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
    ORR_TRY(orr_clients_check_usable(clients, __func__));
    ORR_TRY(ORR_SIZED_READ(orr_client_desc, &ours, desc));
    ORR_TRY(orr_check_reserved(ours.reserved, "orr_client_desc"));
    ORR_TRY(clients->unused.count == 0 ? add_slab(clients) : ORR_OK);
    orr_client_state *made = clients->unused.items[--clients->unused.count];
    *made = (orr_client_state){clients, .events = ORR_INIT(orr_events)};
    const orr_status status = enlist(clients, made, &ours);
    if (status != ORR_OK) {
        orr_client_free(made);
        return status;
    }
    *client = (orr_client *)made->handle;
    return ORR_OK;
}

static orr_status resolve(orr_client *handle, const char *call, orr_client_state **client)
{
    *client = orr_handle_object(handle, call, "client");
    return *client != NULL ? orr_clients_check_usable((*client)->owner, call) : ORR_INVALID;
}

orr_status orr_client_set_budget(orr_client *handle, uint32_t budget)
{
    orr_client_state *client;
    ORR_TRY(resolve(handle, __func__, &client));
    return set_budget(client, budget);
}

orr_status orr_client_set_view(orr_client *handle, const orr_observer_desc *view)
{
    orr_client_state *client;
    ORR_TRY(resolve(handle, __func__, &client));
    return set_view(client, view);
}

void orr_client_destroy(orr_client *handle)
{
    orr_client_state *client;
    if (!orr_handle_is_live(handle) || resolve(handle, __func__, &client) != ORR_OK) {
        return;
    }
    orr_clients *owner = client->owner;
    orr_handle_close(&owner->handles, &client->handle);
    owner->all.items[client->position] = owner->all.items[--owner->all.count];
    owner->all.items[client->position]->position = client->position;
    orr_client_free(client);
}

static orr_status check_alive(orr_db *db, orr_entity entity)
{
    orr_txn *txn;
    size_t count;
    ORR_TRY(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &txn));
    const orr_status status = orr_components_of(txn, entity, NULL, 0, &count);
    orr_txn_rollback(txn);
    return status == ORR_NO_ENTITY
               ? ORR_FAIL(status, "%s, or its spawn has not committed", orr_error_message())
               : status;
}

orr_status orr_client_relate(orr_client *handle, orr_entity entity, uint32_t flags, double weight)
{
    orr_client_state *client;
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

ORR_INLINE orr_packet packet_of(const orr_client_state *client)
{
    const orr_flight_plan *plan = &client->owner->plan;
    const orr_sender *sender = &client->sender;
    const bool has_packet = client->owner->has_packets && sender->size > 0;
    return ORR_INIT(
        orr_packet, .session = sender->flights.session,
        .bytes = has_packet ? sender->packets->items + sender->offset : NULL,
        .size = has_packet ? sender->size : 0, .tick = plan->ticks[plan->round % ORR_FLIGHTS],
        .acknowledged_tick = sender->flights.acknowledged_tick, .lost = sender->flights.lost,
        .entities = (uint32_t)sender->view.places.count, .waiting = sender->waiting,
        .is_settled = sender->waiting == 0 && sender->flights.known >= sender->last_busy);
}

orr_status orr_client_packet(orr_client *handle, orr_packet *packet)
{
    orr_client_state *client;
    ORR_TRY(resolve(handle, __func__, &client));
    ORR_REQUIRE(packet);
    orr_client_prefetch_later(client, offsetof(orr_client_state, owner));
    orr_client_prefetch_later(client, offsetof(orr_client_state, sender.view.places.count));
    orr_client_prefetch_later(client, offsetof(orr_client_state, sender.flights.lost));
    /* A copy would have to wait for its own stores, which is a third of this call. */
    if (ORR_LIKELY(packet->struct_size == sizeof *packet)) {
        *packet = packet_of(client);
        return ORR_OK;
    }
    const orr_packet ours = packet_of(client);
    return ORR_SIZED_WRITE(orr_packet, packet, &ours);
}

orr_status orr_client_acknowledge(orr_client *handle, const void *bytes, size_t size)
{
    orr_client_state *client;
    ORR_TRY(resolve(handle, __func__, &client));
    ORR_REQUIRE(bytes);
    const size_t next_state = (client->sender.flights.resolved + 1) % ORR_FLIGHTS;
    orr_client_prefetch_later(client, offsetof(orr_client_state, owner));
    orr_client_prefetch_later(client, offsetof(orr_client_state, sender.flights));
    orr_client_prefetch_later(client, offsetof(orr_client_state, sender.flights.lost));
    orr_client_prefetch_later(client,
                              offsetof(orr_client_state, sender.flights.states) + next_state);
    return orr_flights_acknowledge(&client->sender.flights, &client->owner->plan, bytes, size);
}

#include "engine/events/subscribers.h"

#include "base/callback.h"
#include "base/sized.h"
#include "engine/events/selection.h"
#include "engine/events/unread.h"

#define DEFAULT_MAX_BYTES ((uint64_t)64 << 20)

typedef enum subscriber_phase {
    WAITING,   /* The shadow does not have what it has chosen. */
    STARTING,  /* Its next poll gives the whole shadow. */
    FOLLOWING, /* It is owed `unread`. */
} subscriber_phase;

typedef struct orr_subscriber_state {
    orr_subscribers *owner;
    orr_handle *handle;
    orr_selection selection;
    uint64_t max_bytes;
    bool takes_each_fence;
    orr_closing_fn *closing;
    void *context;
    subscriber_phase phase;
    uint64_t tick;            /* That its events lead to. */
    const orr_schema *schema; /* Of their values. It lasts until closing. */
    orr_unread unread;
    orr_diff *polled;
    uint64_t polled_tick;
    orr_spare_diff spare;
} subscriber_state;

static void drop_events(subscriber_state *subscriber, subscriber_phase phase)
{
    orr_unread_free(&subscriber->unread);
    subscriber->phase = phase;
}

/* The fence's pass */

/* Takes over the reference to `diff`. */
static orr_status queue(subscriber_state *subscriber, orr_diff *diff)
{
    const orr_status status = orr_unread_add(subscriber->owner->heap, &subscriber->unread,
                                             subscriber->schema, diff, subscriber->max_bytes);
    if (status == ORR_LIMIT) {
        drop_events(subscriber, STARTING);
        return ORR_OK;
    }
    return status;
}

static orr_status hand_out(subscriber_state *subscriber, const orr_comparison *comparison)
{
    const bool takes_all = orr_selection_takes_all(&subscriber->selection, comparison);
    orr_diff *diff = takes_all ? orr_diff_retain(comparison->diff)
                               : orr_diff_make(subscriber->owner->heap, &subscriber->spare);
    if (diff == NULL) {
        return ORR_NO_MEMORY;
    }
    const orr_status status =
        takes_all ? ORR_OK : orr_select_changes(&subscriber->selection, comparison, diff);
    if (status != ORR_OK || diff->events.count == 0) {
        orr_diff_release(diff);
        return status;
    }
    return queue(subscriber, diff);
}

static orr_status tell_changes(orr_subscribers *subscribers, uint64_t tick)
{
    orr_diff *diff = orr_diff_make(subscribers->heap, &subscribers->spare);
    if (diff == NULL) {
        return ORR_NO_MEMORY;
    }
    diff->tick = tick;
    orr_status status =
        orr_compare(&subscribers->comparison, &subscribers->shadow, subscribers->pool, diff);
    for (size_t at = 0; status == ORR_OK && at < subscribers->all.count; at++) {
        if (subscribers->all.items[at]->phase == FOLLOWING) {
            status = hand_out(subscribers->all.items[at], &subscribers->comparison);
        }
    }
    orr_diff_release(diff);
    return status;
}

/* Makes the shadow again if it has more or less than is wanted. It is up to date, so nobody misses
 * a change. */
static orr_status fit_shadow(orr_subscribers *subscribers)
{
    orr_shadow *shadow = &subscribers->shadow;
    orr_selection wanted = {0};
    for (size_t at = 0; at < subscribers->all.count; at++) {
        const orr_selection *selection = &subscribers->all.items[at]->selection;
        orr_bitset_add_all(&wanted.components, &selection->components);
        wanted.has_every_entity |= selection->has_every_entity;
    }
    if (shadow->world != NULL && shadow->has_every_table == wanted.has_every_entity &&
        orr_bitset_equal(&shadow->components, &wanted.components)) {
        return ORR_OK;
    }
    orr_shadow_free(shadow);
    return orr_shadow_start(shadow, &subscribers->versions->state->world, &wanted.components,
                            wanted.has_every_entity);
}

orr_status orr_subscribers_update(orr_subscribers *subscribers, uint64_t tick)
{
    ORR_ASSERT(orr_latch_is_held(&subscribers->locks->latch));
    if (subscribers->all.count == 0) {
        if (subscribers->shadow.world != NULL) {
            orr_subscribers_forget(subscribers);
        }
        return ORR_OK;
    }
    orr_status status =
        subscribers->shadow.world != NULL ? tell_changes(subscribers, tick) : ORR_OK;
    status = status == ORR_OK ? fit_shadow(subscribers) : status;
    if (status != ORR_OK) {
        orr_subscribers_forget(subscribers);
        return status;
    }
    for (size_t at = 0; at < subscribers->all.count; at++) {
        subscriber_state *subscriber = subscribers->all.items[at];
        subscriber->phase = subscriber->phase == WAITING ? STARTING : subscriber->phase;
        subscriber->tick = tick;
        subscriber->schema = orr_versions_schema(subscribers->versions);
    }
    return ORR_OK;
}

void orr_subscribers_forget(orr_subscribers *subscribers)
{
    for (size_t at = 0; at < subscribers->all.count; at++) {
        drop_events(subscribers->all.items[at], WAITING);
    }
    orr_shadow_free(&subscribers->shadow);
    orr_subscribers_trim(subscribers);
}

void orr_subscribers_trim(orr_subscribers *subscribers)
{
    orr_comparison_free(&subscribers->comparison);
    orr_spare_diff_free(&subscribers->spare);
}

/* Making and ending one */

static void free_subscriber(subscriber_state *subscriber)
{
    drop_events(subscriber, WAITING);
    orr_diff_release(subscriber->polled);
    orr_spare_diff_free(&subscriber->spare);
    orr_free(subscriber);
}

void orr_subscribers_free(orr_subscribers *subscribers)
{
    while (subscribers->all.count > 0) {
        subscriber_state *subscriber = subscribers->all.items[--subscribers->all.count];
        if (subscriber->closing != NULL) {
            orr_callback_scope scope = {.heap = subscribers->heap,
                                        .name = "a subscriber's `closing`"};
            orr_callback_enter(&scope);
            subscriber->closing(subscriber->context);
            orr_callback_leave(&scope);
        }
        free_subscriber(subscriber);
    }
    orr_subscribers_forget(subscribers);
    ORR_VEC_FREE(&subscribers->all);
    orr_handle_table_free(&subscribers->handles);
}

static orr_status read_desc(const orr_schema *schema, const orr_subscriber_desc *theirs,
                            subscriber_state *subscriber)
{
    orr_subscriber_desc desc;
    ORR_TRY(ORR_SIZED_READ(orr_subscriber_desc, &desc, theirs));
    ORR_TRY(orr_check_flags(desc.flags, ORR_EVERY_ENTITY | ORR_EACH_FENCE, "orr_subscriber_desc"));
    if (desc.component_count > 0 ? desc.components == NULL : !(desc.flags & ORR_EVERY_ENTITY)) {
        return ORR_FAIL(ORR_INVALID, "a subscriber needs `components`, or ORR_EVERY_ENTITY");
    }
    for (size_t at = 0; at < desc.component_count; at++) {
        const orr_record *record;
        ORR_TRY(orr_find_record(schema, desc.components[at], &record));
        orr_bitset_add(&subscriber->selection.components, record->id);
    }
    subscriber->selection.has_every_entity = desc.flags & ORR_EVERY_ENTITY;
    subscriber->takes_each_fence = desc.flags & ORR_EACH_FENCE;
    subscriber->closing = desc.closing;
    subscriber->context = desc.context;
    subscriber->max_bytes = desc.max_bytes != 0 ? desc.max_bytes : DEFAULT_MAX_BYTES;
    return ORR_OK;
}

static orr_status enlist(orr_subscribers *subscribers, subscriber_state *subscriber)
{
    ORR_TRY(ORR_VEC_RESERVE(subscribers->heap, &subscribers->all, 1));
    ORR_TRY(
        orr_handle_open(subscribers->heap, &subscribers->handles, subscriber, &subscriber->handle));
    ORR_VEC_PUSH(&subscribers->all, subscriber);
    return ORR_OK;
}

orr_status orr_subscribers_create(orr_subscribers *subscribers, const orr_subscriber_desc *desc,
                                  orr_subscriber **subscriber)
{
    subscriber_state *made = ORR_NEW(subscribers->heap, subscriber_state);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->owner = subscribers;
    orr_status status = read_desc(orr_versions_schema(subscribers->versions), desc, made);
    if (status == ORR_OK) {
        orr_latch_hold(&subscribers->locks->latch);
        status = enlist(subscribers, made);
        orr_latch_unhold(&subscribers->locks->latch);
    }
    if (status != ORR_OK) {
        orr_free(made);
        return status;
    }
    *subscriber = (orr_subscriber *)made->handle;
    return ORR_OK;
}

static orr_status resolve(orr_subscriber *handle, const char *call, subscriber_state **subscriber)
{
    *subscriber = orr_handle_object(handle, call, "subscriber");
    return *subscriber != NULL ? orr_refuse_in_callback((*subscriber)->owner->heap, NULL, call)
                               : ORR_INVALID;
}

void orr_subscriber_destroy(orr_subscriber *handle)
{
    subscriber_state *subscriber;
    if (!orr_handle_is_live(handle) || resolve(handle, __func__, &subscriber) != ORR_OK) {
        return;
    }
    orr_subscribers *owner = subscriber->owner;
    orr_latch_hold(&owner->locks->latch);
    orr_handle_close(&owner->handles, &subscriber->handle);
    size_t at = 0;
    while (owner->all.items[at] != subscriber) {
        at++;
    }
    owner->all.items[at] = owner->all.items[--owner->all.count];
    free_subscriber(subscriber);
    orr_latch_unhold(&owner->locks->latch);
}

/* Polling */

static orr_status make_polled(subscriber_state *subscriber)
{
    subscriber->polled = orr_diff_make(subscriber->owner->heap, &subscriber->spare);
    return subscriber->polled != NULL ? ORR_OK : ORR_NO_MEMORY;
}

/* With the latch held, which keeps the shadow still. A migration may have come in between. */
static orr_status take_everything(subscriber_state *subscriber, orr_change_events *events)
{
    if (subscriber->phase == STARTING) {
        ORR_TRY(make_polled(subscriber));
        ORR_TRY(orr_select_everything(&subscriber->selection, &subscriber->owner->shadow,
                                      subscriber->polled));
        subscriber->phase = FOLLOWING;
        events->resynchronise = 1;
        events->tick = subscriber->tick;
    }
    return ORR_OK;
}

/* With the latch shared. A single fence becomes the polled one, and more go to `merging`. */
static void take_unread(subscriber_state *subscriber, orr_unread *merging,
                        orr_change_events *events)
{
    orr_unread *unread = &subscriber->unread;
    const size_t count = orr_unread_count(unread);
    events->has_more = subscriber->takes_each_fence && count > 1;
    events->tick = subscriber->tick;
    if (count > 0 && orr_backlog_is_empty(&unread->backlog) && (count == 1 || events->has_more)) {
        subscriber->polled = orr_unread_pop(unread);
        events->tick = events->has_more ? subscriber->polled->tick : events->tick;
    } else if (events->has_more) {
        merging->backlog = unread->backlog;
        unread->backlog = (orr_backlog){0};
        events->tick = unread->backlog_tick;
    } else if (count > 0) {
        *merging = *unread;
        *unread = (orr_unread){0};
    }
}

/* With no lock, so that a long backlog holds up no fence. */
static orr_status take_merged(subscriber_state *subscriber, orr_unread *merging,
                              const orr_schema *schema)
{
    orr_heap *heap = subscriber->owner->heap;
    orr_latch *latch = &subscriber->owner->locks->latch;
    orr_status status = orr_unread_merge(heap, merging, schema);
    status = status == ORR_OK ? make_polled(subscriber) : status;
    if (status == ORR_OK) {
        status = orr_backlog_take(heap, &merging->backlog, schema,
                                  subscriber->selection.has_every_entity, subscriber->polled);
    }
    orr_unread_free(merging);
    if (status != ORR_OK) {
        orr_latch_hold(latch);
        drop_events(subscriber, subscriber->phase == WAITING ? WAITING : STARTING);
        orr_latch_unhold(latch);
    }
    return status;
}

orr_status orr_subscriber_poll(orr_subscriber *handle, orr_change_events *events)
{
    subscriber_state *subscriber;
    ORR_TRY(resolve(handle, __func__, &subscriber));
    ORR_REQUIRE(events);
    ORR_TRY(orr_sized_check(events, "orr_change_events"));
    orr_locks *locks = subscriber->owner->locks;
    orr_change_events ours = ORR_INIT(orr_change_events, .tick = subscriber->polled_tick);
    orr_unread merging = {0};
    orr_diff_release(subscriber->polled);
    subscriber->polled = NULL;

    orr_latch_share(&locks->latch);
    orr_pending_await(&locks->pending, ORR_PENDING_EVENTS);
    const subscriber_phase phase = subscriber->phase;
    const orr_schema *schema = subscriber->schema;
    if (phase == FOLLOWING) {
        take_unread(subscriber, &merging, &ours);
    }
    orr_latch_unshare(&locks->latch);

    if (phase == STARTING) {
        orr_latch_hold(&locks->latch);
        const orr_status status = take_everything(subscriber, &ours);
        orr_latch_unhold(&locks->latch);
        ORR_TRY(status);
    } else if (orr_unread_count(&merging) > 0) {
        ORR_TRY(take_merged(subscriber, &merging, schema));
    }
    if (subscriber->polled != NULL) {
        ours.events = subscriber->polled->events.items;
        ours.count = subscriber->polled->events.count;
    }
    subscriber->polled_tick = ours.tick;
    return ORR_SIZED_WRITE(orr_change_events, events, &ours);
}

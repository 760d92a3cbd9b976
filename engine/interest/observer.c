/* The public calls on observers. */
#include "engine/interest/observer.h"

#include "base/callback.h"
#include "base/sized.h"
#include "base/sort.h"
#include "spatial/shapes/probe.h"
#include "txn/filter.h"

enum { DEFAULT_MAX_EVENTS = 65536 };

static orr_status check_spatial(const orr_schema *schema, orr_component component)
{
    const orr_record *record;
    ORR_TRY(orr_find_record(schema, component, &record));
    return record->spatial != NULL
               ? ORR_OK
               : ORR_FAIL(ORR_NOT_FOUND, "%s has no spatial field", record->name);
}

static orr_status read_desc(const orr_schema *schema, const orr_observer_desc *theirs,
                            orr_observer_desc *ours)
{
    ORR_TRY(ORR_SIZED_READ(orr_observer_desc, ours, theirs));
    ours->follow_component = ours->follow_component ? ours->follow_component : ours->component;
    ours->max_events = ours->max_events ? ours->max_events : DEFAULT_MAX_EVENTS;
    ours->leave_radius = ours->leave_radius != 0 ? ours->leave_radius : ours->enter_radius;
    ORR_TRY(check_spatial(schema, ours->component));
    if (ours->follow_component != ORR_LOCAL_TO_WORLD) {
        ORR_TRY(check_spatial(schema, ours->follow_component));
    }
    if (ours->leave_radius < ours->enter_radius) {
        return ORR_FAIL(ORR_INVALID, "leave_radius, %g, is below enter_radius, %g",
                        ours->leave_radius, ours->enter_radius);
    }
    return ORR_OK;
}

orr_status orr_interest_probe(const orr_interest *interest, uint32_t dimensions, orr_probe *probe)
{
    const orr_probe region = orr_interest_region(interest, dimensions);
    return orr_probe_around(probe, dimensions, region.min, region.max, region.inner_reach,
                            region.reach);
}

/* Copies the filter, with its lists into `*components`, which the caller frees. */
static orr_status read_filter(orr_observers *owner, const orr_observer_desc *desc, orr_filter *ours,
                              orr_rows_wanted *rows, orr_component **components)
{
    *ours = ORR_INIT(orr_filter);
    *rows = ORR_ENABLED_ROWS;
    *components = NULL;
    if (desc->filter != NULL) {
        const orr_schema *schema = orr_versions_schema(owner->versions);
        const orr_record *watched;
        ORR_TRY(orr_find_record(schema, desc->component, &watched));
        ORR_TRY(orr_filter_read_present(schema, watched, desc->filter, ours, rows));
    }
    if (ours->flags != 0 || ours->limit != 0) {
        return ORR_FAIL(ORR_INVALID, "an observer's filter has no flags and no limit, except "
                                     "ORR_WITH_DISABLED or ORR_ONLY_DISABLED");
    }
    if (!orr_filter_names_components(ours)) {
        return ORR_OK;
    }
    *components =
        ORR_NEW_ARRAY(owner->heap, orr_component, ours->required_count + ours->excluded_count);
    if (*components == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < ours->required_count; at++) {
        (*components)[at] = ours->required[at];
    }
    for (size_t at = 0; at < ours->excluded_count; at++) {
        (*components)[ours->required_count + at] = ours->excluded[at];
    }
    ours->required = *components;
    ours->excluded = *components + ours->required_count;
    return ORR_OK;
}

static orr_status resolve(orr_observer *handle, const char *call, orr_observer_state **observer)
{
    *observer = orr_handle_object(handle, call, "observer");
    return *observer != NULL ? orr_refuse_in_callback((*observer)->owner->heap, NULL, call)
                             : ORR_INVALID;
}

/* With the latch held. */
static orr_status enlist(orr_observers *owner, orr_observer_state *observer)
{
    ORR_TRY(ORR_VEC_RESERVE(owner->heap, &owner->all, 1));
    ORR_TRY(orr_handle_open(owner->heap, &owner->handles, observer, &observer->handle));
    observer->position = owner->all.count;
    ORR_VEC_PUSH(&owner->all, (orr_interest){0});
    return ORR_OK;
}

/* Enlists it too, if it is not yet. */
static orr_status configure(orr_observer_state *observer, const orr_observer_desc *desc)
{
    orr_observer_desc ours;
    orr_filter filter;
    orr_rows_wanted rows;
    orr_probe probe;
    orr_component *components;
    orr_observers *owner = observer->owner;
    ORR_TRY(read_desc(orr_versions_schema(owner->versions), desc, &ours));
    orr_interest interest = {.observer = observer,
                             .follow = ours.follow,
                             .component = ours.component,
                             .follow_component = ours.follow_component,
                             .enter_radius = ours.enter_radius,
                             .leave_radius = ours.leave_radius,
                             .has_filter = ours.filter != NULL,
                             .is_new = true};
    memcpy(interest.centre, ours.centre, sizeof ours.centre);
    memcpy(interest.half_size, ours.half_size, sizeof ours.half_size);
    ORR_TRY(orr_interest_probe(&interest, 3, &probe));
    ORR_TRY(read_filter(owner, &ours, &filter, &rows, &components));
    interest.rows = (uint8_t)rows;
    interest.calls_back = filter.callback != NULL;
    orr_latch_hold(&owner->locks->latch);
    const orr_status status = observer->handle == NULL ? enlist(owner, observer) : ORR_OK;
    orr_free(observer->components);
    observer->max_events = ours.max_events;
    observer->filter = filter;
    observer->components = components;
    if (status == ORR_OK) {
        interest.members = owner->all.items[observer->position].members;
        owner->all.items[observer->position] = interest;
        owner->has_news = true;
    }
    orr_latch_unhold(&owner->locks->latch);
    return status;
}

orr_status orr_observer_change(orr_observer *handle, const orr_observer_desc *desc)
{
    orr_observer_state *observer;
    ORR_TRY(resolve(handle, __func__, &observer));
    ORR_REQUIRE(desc);
    return configure(observer, desc);
}

orr_status orr_observers_create(orr_observers *owner, const orr_observer_desc *desc,
                                orr_observer **observer)
{
    orr_observer_state *made = ORR_NEW(owner->heap, orr_observer_state);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->owner = owner;
    const orr_status status = configure(made, desc);
    if (status != ORR_OK) {
        orr_observer_free(made);
        return status;
    }
    *observer = (orr_observer *)made->handle;
    return ORR_OK;
}

void orr_observer_free(orr_observer_state *observer)
{
    orr_free(observer->components);
    ORR_VEC_FREE(&observer->queued);
    ORR_VEC_FREE(&observer->polled);
    orr_free(observer);
}

void orr_observer_destroy(orr_observer *handle)
{
    orr_observer_state *observer;
    if (!orr_handle_is_live(handle) || resolve(handle, __func__, &observer) != ORR_OK) {
        return;
    }
    orr_observers *owner = observer->owner;
    orr_latch_hold(&owner->locks->latch);
    orr_handle_close(&owner->handles, &observer->handle);
    orr_interest *own = &owner->all.items[observer->position];
    orr_free(own->members.slots);
    *own = owner->all.items[--owner->all.count];
    own->observer->position = observer->position;
    owner->has_news = true;
    orr_latch_unhold(&owner->locks->latch);
    orr_observer_free(observer);
}

static void queue_events(orr_observer_state *observer, const orr_vec64 *entities, uint32_t kind)
{
    for (size_t at = 0; at < entities->count; at++) {
        ORR_VEC_PUSH(&observer->queued, (orr_event){entities->items[at], observer->tick, kind, 0});
    }
}

orr_status orr_observer_queue(orr_observer_state *observer, const orr_difference *difference,
                              uint64_t tick)
{
    const size_t events = difference->left.count + difference->entered.count;
    const bool drops =
        observer->has_dropped || observer->queued.count + events > observer->max_events;
    ORR_TRY(drops ? ORR_OK : ORR_VEC_RESERVE(observer->owner->heap, &observer->queued, events));
    observer->tick = tick;
    observer->has_dropped = drops;
    if (drops) {
        observer->queued.count = 0;
    } else {
        queue_events(observer, &difference->left, ORR_LEFT);
        queue_events(observer, &difference->entered, ORR_ENTERED);
    }
    return ORR_OK;
}

static bool has_lower_id(const orr_event *a, const orr_event *b)
{
    return a->entity < b->entity;
}

ORR_DEFINE_SORT(sort_events, orr_event, has_lower_id)

/* With the latch held, since other threads' observers come and go in the list. */
static orr_status queue_whole_set(orr_observer_state *observer)
{
    const orr_members *members = &observer->owner->all.items[observer->position].members;
    ORR_TRY(ORR_VEC_RESERVE(observer->owner->heap, &observer->queued, members->count));
    for (size_t at = 0; at < members->count; at++) {
        ORR_VEC_PUSH(&observer->queued,
                     (orr_event){orr_member(members, at), observer->tick, ORR_ENTERED, 0});
    }
    sort_events(observer->queued.items, observer->queued.count);
    return ORR_OK;
}

void orr_observer_trim(orr_observer_state *observer)
{
    if (observer->queued.count == 0) {
        ORR_VEC_FREE(&observer->queued);
    }
    /* The caller has the polled list until the next poll, and the queued one until the one after.
     */
    observer->trimming_polls = 2;
}

static orr_events take_events(orr_observer_state *observer)
{
    if (observer->trimming_polls > 0) {
        observer->trimming_polls--;
        ORR_VEC_FREE(&observer->polled);
    }
    const orr_event_list taken = observer->queued;
    const orr_events events = ORR_INIT(orr_events, .resynchronise = observer->has_dropped,
                                       .events = taken.items, .count = taken.count);
    if (taken.count > 0) {
        observer->queued = observer->polled;
        observer->queued.count = 0;
        observer->polled = taken;
    }
    observer->has_dropped = false;
    return events;
}

orr_status orr_observer_poll(orr_observer *handle, orr_events *events)
{
    orr_observer_state *observer;
    orr_events ours;
    ORR_TRY(resolve(handle, __func__, &observer));
    ORR_REQUIRE(events);
    ORR_TRY(orr_sized_check(events, "orr_events"));
    orr_latch *latch = &observer->owner->locks->latch;
    orr_latch_share(latch);
    orr_pending_await(&observer->owner->locks->pending, ORR_PENDING_EVENTS);
    const bool has_dropped = observer->has_dropped;
    if (!has_dropped) {
        ours = take_events(observer);
    }
    orr_latch_unshare(latch);
    if (has_dropped) {
        orr_latch_hold(latch);
        const orr_status status = queue_whole_set(observer);
        if (status == ORR_OK) {
            ours = take_events(observer);
        }
        orr_latch_unhold(latch);
        ORR_TRY(status);
    }
    return ORR_SIZED_WRITE(orr_events, events, &ours);
}

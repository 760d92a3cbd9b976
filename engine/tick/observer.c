/* The public calls on observers. */
#include "engine/tick/observer.h"

#include "base/callback.h"
#include "base/sized.h"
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
    orr_probe probe;
    return orr_observer_probe(ours, 3, (const double[3]){0}, &probe);
}

orr_status orr_observer_probe(const orr_observer_desc *desc, uint32_t dimensions,
                              const double origin[3], orr_probe *probe)
{
    double min[3];
    double max[3];
    for (int axis = 0; axis < 3; axis++) {
        min[axis] = origin[axis] + desc->centre[axis] - desc->half_size[axis];
        max[axis] = origin[axis] + desc->centre[axis] + desc->half_size[axis];
    }
    return orr_probe_around(probe, dimensions, min, max, desc->enter_radius, desc->leave_radius);
}

/* Copies the filter, with its lists into `*components`, which the caller frees. */
static orr_status read_filter(orr_observers *owner, const orr_observer_desc *desc, orr_filter *ours,
                              orr_component **components)
{
    *ours = ORR_INIT(orr_filter);
    *components = NULL;
    if (desc->filter != NULL) {
        const orr_schema *schema = orr_versions_schema(owner->versions);
        const orr_record *watched;
        ORR_TRY(orr_find_record(schema, desc->component, &watched));
        ORR_TRY(orr_filter_read(schema, watched, desc->filter, ours));
    }
    if (ours->flags != 0 || ours->limit != 0) {
        return ORR_FAIL(ORR_INVALID, "an observer's filter has no flags and no limit");
    }
    ours->flags = ORR_ID_ORDER;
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

static orr_status configure(orr_observer_state *observer, const orr_observer_desc *desc)
{
    orr_observer_desc ours;
    orr_filter filter;
    orr_component *components;
    orr_observers *owner = observer->owner;
    ORR_TRY(read_desc(orr_versions_schema(owner->versions), desc, &ours));
    ORR_TRY(read_filter(owner, &ours, &filter, &components));
    ours.filter = NULL;
    orr_latch_hold(owner->latch);
    orr_free(observer->components);
    observer->desc = ours;
    observer->filter = filter;
    observer->components = components;
    observer->is_new = true;
    orr_latch_unhold(owner->latch);
    return ORR_OK;
}

orr_status orr_observer_change(orr_observer *handle, const orr_observer_desc *desc)
{
    orr_observer_state *observer;
    ORR_TRY(resolve(handle, __func__, &observer));
    ORR_REQUIRE(desc);
    return configure(observer, desc);
}

/* With the latch held. */
static orr_status enlist(orr_observers *owner, orr_observer_state *observer)
{

    ORR_TRY(ORR_VEC_RESERVE(owner->heap, &owner->all, 1));
    ORR_TRY(orr_handle_open(owner->heap, &owner->handles, observer, &observer->handle));
    observer->position = owner->all.count;
    ORR_VEC_PUSH(&owner->all, observer);
    return ORR_OK;
}

orr_status orr_observers_create(orr_observers *owner, const orr_observer_desc *desc,
                                orr_observer **observer)
{

    orr_observer_state *made = ORR_NEW(owner->heap, orr_observer_state);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->owner = owner;
    orr_status status = configure(made, desc);
    if (status == ORR_OK) {
        orr_latch_hold(owner->latch);
        status = enlist(owner, made);
        orr_latch_unhold(owner->latch);
    }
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
    ORR_VEC_FREE(&observer->members);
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
    orr_latch_hold(owner->latch);
    orr_handle_close(&owner->handles, &observer->handle);
    orr_observer_state **all = owner->all.items;
    all[observer->position] = all[--owner->all.count];
    all[observer->position]->position = observer->position;
    orr_latch_unhold(owner->latch);
    orr_observer_free(observer);
}

static orr_status take_events(orr_observer_state *observer, orr_events *events)
{
    if (observer->has_dropped) {
        ORR_TRY(ORR_VEC_RESERVE(observer->owner->heap, &observer->queued, observer->members.count));
        for (size_t at = 0; at < observer->members.count; at++) {
            ORR_VEC_PUSH(&observer->queued,
                         (orr_event){observer->members.items[at], observer->tick, ORR_ENTERED, 0});
        }
    }
    const orr_event_list taken = observer->queued;
    *events = ORR_INIT(orr_events, .resynchronise = observer->has_dropped, .events = taken.items,
                       .count = taken.count);
    observer->has_dropped = false;
    observer->queued = observer->polled;
    observer->queued.count = 0;
    observer->polled = taken;
    return ORR_OK;
}

orr_status orr_observer_poll(orr_observer *handle, orr_events *events)
{
    orr_observer_state *observer;
    orr_events ours;
    ORR_TRY(resolve(handle, __func__, &observer));
    ORR_REQUIRE(events);
    ORR_TRY(orr_sized_check(events, "orr_events"));
    orr_latch_share(observer->owner->latch);
    const orr_status status = take_events(observer, &ours);
    orr_latch_unshare(observer->owner->latch);
    ORR_TRY(status);
    return ORR_SIZED_WRITE(orr_events, events, &ours);
}

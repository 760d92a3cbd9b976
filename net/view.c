#include "net/view.h"

#include "base/sort.h"

enum { SHRINK_EVERY = 32, SPARE_PLACES = 64 };

void orr_view_free(orr_view *view)
{
    for (size_t place = 0; place < view->members.count; place++) {
        ORR_VEC_FREE(&view->members.items[place].large);
    }
    ORR_VEC_FREE(&view->slots);
    ORR_VEC_FREE(&view->members);
    ORR_VEC_FREE(&view->free);
    ORR_VEC_FREE(&view->relations);
    orr_map_free(&view->places);
    orr_map_free(&view->relation_positions);
}

orr_large_value *orr_member_large(const orr_member *member, uint32_t index)
{
    for (size_t at = 0; at < member->large.count; at++) {
        if (member->large.items[at].index == index) {
            return &member->large.items[at];
        }
    }
    return NULL;
}

void orr_view_track(orr_view *view, uint32_t place, uint64_t known)
{
    orr_member *member = &view->members.items[place];
    view->slots.items[place] = ORR_TRACKED;
    member->base = known;
    member->first_sent = member->last_sent = member->put_off = 0;
    member->is_doubted = true;
}

/* The client must be told afresh what the place has. That ends its transfers, and no earlier
 * record counts for it. It keeps its turn, so that a place whose entities come and go gets one. */
static void restart(orr_view *view, uint32_t place)
{
    orr_view_track(view, place, 0);
    ORR_VEC_FREE(&view->members.items[place].large);
}

/* An enter replaces whatever the client has in a place, so one can be reused before its leave has
 * arrived. */
static uint32_t take_place(orr_view *view)
{
    if (view->free.count > 0) {
        return view->free.items[--view->free.count];
    }
    ORR_VEC_PUSH(&view->slots, 0);
    ORR_VEC_PUSH(&view->members, (orr_member){0});
    return (uint32_t)view->members.count - 1;
}

static void take_relation(orr_member *member, const orr_relation *relation)
{
    member->is_always_relevant = relation != NULL && (relation->flags & ORR_ALWAYS_RELEVANT);
    member->is_owned = relation != NULL && (relation->flags & ORR_OWNED);
    member->weight = relation != NULL ? relation->weight : 1;
}

static orr_relation *relation_of(const orr_view *view, orr_entity entity)
{
    const uint64_t *position = orr_map_find(&view->relation_positions, entity);
    return position != NULL ? &view->relations.items[*position] : NULL;
}

static orr_status make_room(orr_heap *heap, orr_view *view)
{
    ORR_TRY(orr_map_reserve(heap, &view->places, 1));
    ORR_TRY(ORR_VEC_RESERVE(heap, &view->slots, 1));
    ORR_TRY(ORR_VEC_RESERVE(heap, &view->members, 1));
    return ORR_VEC_RESERVE(heap, &view->free, view->members.count + 1 - view->free.count);
}

/* Its member, which is made if it is new. There is room. */
static orr_member *admit(orr_view *view, orr_entity entity)
{
    const uint64_t *known = orr_map_find(&view->places, entity);
    if (known != NULL) {
        return &view->members.items[*known];
    }
    const uint32_t place = take_place(view);
    orr_member *member = &view->members.items[place];
    *orr_map_put(&view->places, entity) = place;
    member->entity = entity;
    member->is_in_region = false;
    take_relation(member, relation_of(view, entity));
    restart(view, place);
    return member;
}

static void dismiss_unless_wanted(orr_view *view, uint32_t place)
{
    orr_member *member = &view->members.items[place];
    if (member->entity != ORR_NONE && !member->is_in_region && !member->is_always_relevant) {
        orr_map_remove(&view->places, member->entity);
        member->entity = ORR_NONE;
        take_relation(member, NULL);
        restart(view, place);
        ORR_VEC_PUSH(&view->free, place);
    }
}

orr_status orr_view_follow(orr_heap *heap, orr_view *view, const orr_events *events)
{
    for (size_t place = 0; events->resynchronise && place < view->members.count; place++) {
        view->members.items[place].is_in_region = false;
    }
    for (size_t at = 0; at < events->count; at++) {
        const orr_event *event = &events->events[at];
        const uint64_t *place = orr_map_find(&view->places, event->entity);
        if (event->kind == ORR_ENTERED) {
            ORR_TRY(make_room(heap, view));
            admit(view, event->entity)->is_in_region = true;
        } else if (place != NULL) {
            view->members.items[*place].is_in_region = false;
            dismiss_unless_wanted(view, (uint32_t)*place);
        }
    }
    for (uint32_t place = 0; events->resynchronise && place < view->members.count; place++) {
        dismiss_unless_wanted(view, place);
    }
    return ORR_OK;
}

/* `relation` is NULL for none. */
static void apply_relation(orr_view *view, orr_entity entity, const orr_relation *relation)
{
    const uint64_t *place = orr_map_find(&view->places, entity);
    if (place != NULL) {
        orr_member *member = &view->members.items[*place];
        const bool was_owned = member->is_owned;
        take_relation(member, relation);
        if (member->is_owned != was_owned) {
            restart(view, (uint32_t)*place);
        }
        dismiss_unless_wanted(view, (uint32_t)*place);
    }
}

static void forget_relation(orr_view *view, orr_relation *relation)
{
    const orr_entity entity = relation->entity;
    *relation = view->relations.items[--view->relations.count];
    *orr_map_put(&view->relation_positions, relation->entity) =
        (uint64_t)(relation - view->relations.items);
    orr_map_remove(&view->relation_positions, entity);
    apply_relation(view, entity, NULL);
}

orr_status orr_view_relate(orr_heap *heap, orr_view *view, orr_relation relation)
{
    orr_relation *known = relation_of(view, relation.entity);
    if (relation.flags == 0 && relation.weight == 1) {
        if (known != NULL) {
            forget_relation(view, known);
        }
        return ORR_OK;
    }
    ORR_TRY(make_room(heap, view));
    if (known == NULL) {
        ORR_TRY(ORR_VEC_RESERVE(heap, &view->relations, 1));
        ORR_TRY(
            orr_map_set(heap, &view->relation_positions, relation.entity, view->relations.count));
        known = &view->relations.items[view->relations.count++];
    }
    *known = relation;
    view->relations_sound_at = 0;
    if (relation.flags & ORR_ALWAYS_RELEVANT) {
        admit(view, relation.entity);
    }
    apply_relation(view, relation.entity, known);
    return ORR_OK;
}

/* An entity that the mirror lacks may also be newer than it. */
static void forget_the_dead(orr_view *view, const orr_mirror *mirror)
{
    if (view->relations_sound_at != 0 && view->relations_sound_at >= mirror->destroyed) {
        return;
    }
    view->relations_sound_at = mirror->round;
    for (size_t at = view->relations.count; at-- > 0;) {
        orr_relation *relation = &view->relations.items[at];
        if (orr_mirror_find(mirror, relation->entity) != NULL) {
            continue;
        }
        if (relation->tick < mirror->tick) {
            forget_relation(view, relation);
        } else {
            view->relations_sound_at = 0;
        }
    }
}

/* Of the free places. */
static void keep_below(orr_view *view, size_t count)
{
    size_t kept = 0;
    for (size_t at = 0; at < view->free.count; at++) {
        view->free.items[kept] = view->free.items[at];
        kept += view->free.items[at] < count;
    }
    view->free.count = kept;
}

/* No packet has named a place past the limit, so its member can move down unnoticed. */
static void drop_high_places(orr_view *view)
{
    keep_below(view, ORR_MAX_VIEW);
    for (size_t high = ORR_MAX_VIEW; high < view->members.count; high++) {
        if (view->members.items[high].entity != ORR_NONE) {
            const uint32_t place = take_place(view);
            view->members.items[place] = view->members.items[high];
            *orr_map_put(&view->places, view->members.items[place].entity) = place;
            restart(view, place);
        }
    }
    view->members.count = view->slots.count = ORR_MAX_VIEW;
}

static bool is_higher(const uint32_t *a, const uint32_t *b)
{
    return *a > *b;
}

ORR_DEFINE_SORT(sort_falling, uint32_t, is_higher)

/* With no memory, it stays as it is. */
static void cut_to(orr_heap *heap, void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = *capacity > 4 * wanted ? orr_realloc(heap, memory, wanted * item_size) : NULL;
    if (memory != NULL) {
        memcpy(items, &memory, sizeof memory);
        *capacity = wanted;
    }
}

#define CUT_TO(heap, vec, wanted)                                                                  \
    cut_to((heap), &(vec)->items, &(vec)->capacity, (wanted), ORR_VEC_ITEM_SIZE(vec))

/* After a crowd: drops the empty places at the end, and has the lowest of the others taken first.
 */
static void shrink(orr_heap *heap, orr_view *view)
{
    orr_map places = {0};
    size_t count = view->slots.count;
    while (count > 0 && view->slots.items[count - 1] == 0) {
        count--;
    }
    view->members.count = view->slots.count = count;
    keep_below(view, count);
    sort_falling(view->free.items, view->free.count);
    CUT_TO(heap, &view->slots, count + SPARE_PLACES);
    CUT_TO(heap, &view->members, count + SPARE_PLACES);
    CUT_TO(heap, &view->free, count + SPARE_PLACES);
    if (view->places.capacity > 8 * (count + SPARE_PLACES) &&
        orr_map_reserve(heap, &places, count) == ORR_OK) {
        for (size_t place = 0; place < count; place++) {
            if (view->members.items[place].entity != ORR_NONE) {
                *orr_map_put(&places, view->members.items[place].entity) = place;
            }
        }
        orr_map_free(&view->places);
        view->places = places;
    }
}

orr_status orr_view_tidy(orr_view *view, const orr_mirror *mirror)
{
    forget_the_dead(view, mirror);
    if (view->places.count > ORR_MAX_VIEW) {
        return ORR_FAIL(ORR_LIMIT, "a client sees %zu entities, and the limit is %d",
                        view->places.count, ORR_MAX_VIEW);
    }
    if (view->members.count > ORR_MAX_VIEW) {
        drop_high_places(view);
    }
    if (view->free.count > view->places.count + SPARE_PLACES && mirror->round % SHRINK_EVERY == 0) {
        shrink(mirror->heap, view);
    }
    return ORR_OK;
}

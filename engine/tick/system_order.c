#include "engine/tick/system_order.h"

_Static_assert(ORR_MAX_SYSTEMS <= ORR_BITSET_END, "a bitset holds any set of systems");

bool orr_systems_find(const orr_system_list *by_name, const char *name, size_t length,
                      uint32_t *position)
{
    uint32_t low = 0;
    for (uint32_t high = (uint32_t)by_name->count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (strncmp(by_name->items[middle]->name, name, length) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *position = low;
    return low < by_name->count && strlen(by_name->items[low]->name) == length &&
           memcmp(by_name->items[low]->name, name, length) == 0;
}

static bool has_all(const orr_system_list *by_name, const char *names)
{
    for (size_t length; *(names += strspn(names, ORR_NAME_SEPARATORS)) != '\0'; names += length) {
        uint32_t position;
        length = strcspn(names, ORR_NAME_SEPARATORS);
        if (!orr_systems_find(by_name, names, length, &position)) {
            return false;
        }
    }
    return true;
}

bool orr_systems_have_named(const orr_system_list *by_name, const orr_system *system)
{
    return has_all(by_name, system->before) && has_all(by_name, system->after);
}

/* Until a frame needs the order, a constraint may name a system that is not there yet. */
static orr_status add_edges(const orr_system_list *by_name, uint32_t own, bool is_before,
                            bool is_final)
{
    const orr_system *system = by_name->items[own];
    const char *names = is_before ? system->before : system->after;
    for (size_t length; *(names += strspn(names, ORR_NAME_SEPARATORS)) != '\0'; names += length) {
        uint32_t other;
        length = strcspn(names, ORR_NAME_SEPARATORS);
        if (orr_systems_find(by_name, names, length, &other) &&
            by_name->items[other]->group == system->group) {
            orr_bitset_add(&by_name->items[is_before ? own : other]->successors,
                           is_before ? other : own);
        } else if (is_final) {
            return ORR_FAIL(ORR_NOT_FOUND, "%s is to run %s %.*s, but its group has no such system",
                            system->name, is_before ? "before" : "after",
                            (int)ORR_MIN(length, ORR_MAX_NAME), names);
        }
    }
    return ORR_OK;
}

static uint32_t unsorted_predecessor(const orr_system_list *by_name, uint32_t position)
{
    uint32_t before = 0;
    while (by_name->items[before]->waiting_for == 0 ||
           !orr_bitset_has(&by_name->items[before]->successors, position)) {
        before++;
    }
    return before;
}

/* Each system that the sort left has a predecessor that it left, so going back ends in a cycle. */
static orr_status name_cycle(const orr_system_list *by_name)
{
    orr_bitset passed = {0};
    uint32_t start = 0;
    while (by_name->items[start]->waiting_for == 0) {
        start++;
    }
    for (; !orr_bitset_has(&passed, start); start = unsorted_predecessor(by_name, start)) {
        orr_bitset_add(&passed, start);
    }
    orr_set_message("the systems' constraints form a cycle: %s", by_name->items[start]->name);
    uint32_t at = start;
    do {
        at = unsorted_predecessor(by_name, at);
        orr_set_message("%s after %s", orr_error_message(), by_name->items[at]->name);
    } while (at != start);
    return ORR_CYCLE;
}

typedef struct stage_builder {
    uint32_t number;
    bool is_open; /* It has only chunk systems so far, and at least one. */
    orr_access access;
    orr_bitset successors;
} stage_builder;

static void assign_stage(stage_builder *stage, orr_system *system, uint32_t position)
{
    if (!stage->is_open || system->query == NULL || orr_bitset_has(&stage->successors, position) ||
        orr_access_conflicts(&stage->access, &system->query->access)) {
        *stage = (stage_builder){.number = stage->number + 1, .is_open = system->query != NULL};
    }
    system->stage = stage->number - 1;
    if (system->query != NULL) {
        orr_access_add(&stage->access, &system->query->access);
        orr_bitset_add_all(&stage->successors, &system->successors);
    }
}

static void sort_group(const orr_system_list *by_name, uint32_t group, orr_system_list *order)
{
    orr_system **systems = by_name->items;
    stage_builder stage = {0};
    orr_bitset ready = {0};
    for (uint32_t at = 0; at < by_name->count; at++) {
        if (systems[at]->group == group && systems[at]->waiting_for == 0) {
            orr_bitset_add(&ready, at);
        }
    }
    for (uint32_t next; (next = orr_bitset_next(&ready, 0)) != ORR_BITSET_END;) {
        orr_bitset_remove(&ready, next);
        ORR_VEC_PUSH(order, systems[next]);
        assign_stage(&stage, systems[next], next);
        ORR_BITSET_EACH (successor, &systems[next]->successors) {
            if (--systems[successor]->waiting_for == 0) {
                orr_bitset_add(&ready, successor);
            }
        }
    }
}

orr_status orr_systems_order(const orr_system_list *by_name, bool is_final, orr_system_list *order)
{
    for (uint32_t at = 0; at < by_name->count; at++) {
        by_name->items[at]->successors = (orr_bitset){0};
        by_name->items[at]->waiting_for = 0;
    }
    for (uint32_t at = 0; at < by_name->count; at++) {
        ORR_TRY(add_edges(by_name, at, true, is_final));
        ORR_TRY(add_edges(by_name, at, false, is_final));
    }
    for (uint32_t at = 0; at < by_name->count; at++) {
        ORR_BITSET_EACH (successor, &by_name->items[at]->successors) {
            by_name->items[successor]->waiting_for++;
        }
    }
    order->count = 0;
    sort_group(by_name, ORR_GROUP_FIXED, order);
    sort_group(by_name, ORR_GROUP_FRAME, order);
    if (order->count < by_name->count) {
        return name_cycle(by_name);
    }

    return ORR_OK;
}

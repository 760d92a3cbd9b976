/* What a plan means for the stored entities. */
#include "schema/plan.h"

#include "schema/changes.h"

typedef struct census {
    const orr_population *populations;
    size_t count;
} census;

/* The first archetype above `after` that keeps its name and that entities with `set` are of. */
static orr_archetype next_owner(const orr_plan *plan, const orr_bitset *set, orr_archetype after)
{
    for (orr_archetype id = after + 1; id < plan->current->archetype_limit; id++) {
        const orr_named_archetype *archetype = plan->current->archetypes[id];
        if (archetype != NULL && plan->next->archetypes[id] != NULL &&
            orr_named_archetype_matches(archetype, set)) {
            return id;
        }
    }
    return 0;
}

orr_bitset orr_plan_map_components(const orr_plan *plan, const orr_bitset *before)
{
    const orr_archetype owner = next_owner(plan, before, 0);
    orr_bitset after = owner != 0 ? plan->next->archetypes[owner]->components : (orr_bitset){0};
    ORR_BITSET_EACH (component, before) {
        if (component == ORR_PARENT || (owner == 0 && plan->next->components[component] != NULL)) {
            orr_bitset_add(&after, component);
        }
    }
    return after;
}

static orr_status check_owners_agree(const orr_plan *plan, const orr_bitset *set)
{
    const orr_named_archetype *first = NULL;
    for (orr_archetype id = 0; (id = next_owner(plan, set, id)) != 0;) {
        const orr_named_archetype *owner = plan->next->archetypes[id];
        first = first != NULL ? first : owner;
        if (!orr_bitset_equal(&first->components, &owner->components)) {
            return ORR_FAIL(ORR_SCHEMA,
                            "the archetypes %s and %s have the same components, and so the same "
                            "entities: change both alike",
                            first->name, owner->name);
        }
    }
    return ORR_OK;
}

static void tell_component(const orr_plan *plan, census stored, orr_component id,
                           orr_changes changes)
{
    const orr_record *before = orr_schema_component(plan->current, id);
    const orr_record *after = plan->next->components[id];
    if (before == after) {
        return;
    }
    for (size_t at = 0; at < stored.count; at++) {
        if (orr_bitset_has(&stored.populations[at].components, id)) {
            changes.entities += stored.populations[at].entities;
        }
    }
    if (before == NULL) {
        orr_changes_tell(&changes, after->name, false, "add the component");
    } else if (after == NULL) {
        orr_changes_tell(&changes, before->name, true, "drop the component");
    } else {
        orr_changes_tell(&changes, after->name, false, "go from revision %u to %u%s",
                         before->revision, after->revision,
                         plan->converters[id]->callback != NULL ? ", with a callback" : "");
        orr_changes_of_record(&changes, plan->converters[id]);
    }
}

/* Tells of the components that are in `set` and not in `other`. */
static void tell_members(const orr_changes *changes, const orr_named_archetype *set,
                         const orr_named_archetype *other, bool are_lost)
{
    const char *const *name = set->component_names;
    ORR_BITSET_EACH (component, &set->components) {
        if (component != ORR_LOCAL_TO_WORLD && !orr_bitset_has(&other->components, component)) {
            orr_changes_tell(changes, set->name, are_lost, "%s %s", are_lost ? "remove" : "add",
                             *name);
        }
        name++;
    }
}

static void tell_archetype(const orr_plan *plan, census stored, orr_archetype id,
                           orr_changes changes)
{
    const orr_named_archetype *before = orr_schema_archetype(plan->current, id);
    const orr_named_archetype *after = plan->next->archetypes[id];
    if (before == after) {
        return;
    }
    if (before == NULL) {
        orr_changes_tell(&changes, after->name, false, "add the archetype");
        return;
    }
    if (after == NULL) {
        orr_changes_tell(&changes, before->name, false, "drop the archetype's name");
        return;
    }
    orr_changes passed_over = changes;
    for (size_t at = 0; at < stored.count; at++) {
        const orr_population *some = &stored.populations[at];
        if (orr_named_archetype_matches(before, &some->components)) {
            changes.entities += some->entities;
        } else if (orr_schema_passes_over(plan->current, before, &some->components)) {
            passed_over.entities += some->entities;
        }
    }
    tell_members(&changes, after, before, false);
    tell_members(&changes, before, after, true);
    if (passed_over.entities > 0) {
        orr_changes_tell(&passed_over, after->name, false,
                         "pass over the entities that have further components");
    }
}

static void tell_all(const orr_plan *plan, census stored, orr_plan_fn *callback, void *context)
{
    const orr_changes changes = {callback, context, 0};
    for (orr_component id = 1; id < plan->next->component_limit; id++) {
        tell_component(plan, stored, id, changes);
    }
    for (orr_archetype id = 1; id < plan->next->archetype_limit; id++) {
        tell_archetype(plan, stored, id, changes);
    }
}

static void gather_losses(void *list, const orr_plan_step *step)
{
    if (step->loses_data) {
        orr_step_list_add(list, step);
    }
}

orr_status orr_plan_review(const orr_plan *plan, const orr_population *populations, size_t count)
{
    const census stored = {populations, count};
    for (size_t at = 0; at < count; at++) {
        if (populations[at].entities > 0) {
            ORR_TRY(check_owners_agree(plan, &populations[at].components));
        }
    }
    if (!(plan->desc.flags & (ORR_SCHEMA_DRY_RUN | ORR_SCHEMA_ALLOW_LOSS))) {
        orr_step_list losses = {0};
        tell_all(plan, stored, gather_losses, &losses);
        if (losses.count > 0) {
            return ORR_FAIL(ORR_WOULD_LOSE,
                            "the migration would lose data: %s; consent with "
                            "ORR_SCHEMA_ALLOW_LOSS, or --allow-loss in the shell",
                            losses.text);
        }
    }
    if (plan->desc.plan != NULL) {
        tell_all(plan, stored, plan->desc.plan, plan->desc.context);
    }
    return ORR_OK;
}

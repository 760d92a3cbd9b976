/* What a plan means for the stored entities. */
#include "schema/plan.h"

#include "schema/changes.h"
#include "schema/send_plan.h"

typedef struct census {
    const orr_population *populations;
    size_t count;
} census;

static bool is_of(const orr_named_archetype *archetype, const orr_signature *some)
{
    return orr_named_archetype_matches(archetype, &some->components, some->lasting);
}

static bool is_passed_over(const orr_plan *plan, const orr_named_archetype *archetype,
                           const orr_signature *some)
{
    return orr_schema_passes_over(plan->current, archetype, &some->components, some->lasting);
}

/* The first archetype above `after` that keeps its name and that some entities are of. */
static orr_archetype next_owner(const orr_plan *plan, const orr_signature *some,
                                orr_archetype after)
{
    for (orr_archetype id = after + 1; id < plan->current->archetype_limit; id++) {
        const orr_named_archetype *archetype = plan->current->archetypes[id];
        if (archetype != NULL && plan->next->archetypes[id] != NULL && is_of(archetype, some)) {
            return id;
        }
    }
    return 0;
}

static bool becomes_lasting(const orr_plan *plan, orr_archetype id)
{
    const orr_named_archetype *before = plan->current->archetypes[id];
    const orr_named_archetype *after = plan->next->archetypes[id];
    return before != NULL && after != NULL && !before->is_lasting && after->is_lasting;
}

/* The archetype whose changes some entities follow, or 0. One that becomes lasting takes in those
 * that have strayed from it by gaining components, if they can have come from no other. */
static orr_archetype owner_of(const orr_plan *plan, const orr_signature *some)
{
    const orr_archetype owner = next_owner(plan, some, 0);
    for (orr_archetype id = 1; owner == 0 && id < plan->current->archetype_limit; id++) {
        if (becomes_lasting(plan, id) &&
            is_passed_over(plan, plan->current->archetypes[id], some)) {
            return orr_schema_sole_passer(plan->current, &some->components, 0) != NULL ? id : 0;
        }
    }
    return owner;
}

orr_signature orr_plan_map(const orr_plan *plan, const orr_signature *before)
{
    const orr_archetype owner = owner_of(plan, before);
    orr_signature after = {.disabled = before->disabled};
    if (owner != 0) {
        after.components = plan->next->archetypes[owner]->components;
        after.lasting = plan->next->archetypes[owner]->is_lasting ? owner : 0;
    }
    ORR_BITSET_EACH (component, &before->components) {
        const bool was_listed =
            owner != 0 && orr_bitset_has(&plan->current->archetypes[owner]->components, component);
        if (!was_listed && plan->next->components[component] != NULL) {
            orr_bitset_add(&after.components, component);
        }
    }
    return after;
}

static orr_status check_owners_agree(const orr_plan *plan, const orr_signature *some)
{
    const orr_named_archetype *first = NULL;
    for (orr_archetype id = 0; (id = next_owner(plan, some, id)) != 0;) {
        const orr_named_archetype *owner = plan->next->archetypes[id];
        first = first != NULL ? first : owner;
        if (first != owner && (first->is_lasting || owner->is_lasting)) {
            return ORR_FAIL(ORR_SCHEMA,
                            "the archetypes %s and %s have the same components, and so the same "
                            "entities: drop one, to make the other lasting",
                            first->name, owner->name);
        }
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
        if (orr_bitset_has(&stored.populations[at].signature.components, id)) {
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

static void tell_revision(const orr_changes *changes, const orr_named_archetype *before,
                          const orr_named_archetype *after)
{
    if (before->revision != after->revision) {
        orr_changes_tell(changes, after->name, false, "go from revision %u to %u", before->revision,
                         after->revision);
    }
    if (before->is_lasting != after->is_lasting) {
        orr_changes_tell(changes, after->name, before->is_lasting, "%s lasting",
                         after->is_lasting ? "become" : "stop being");
    }
    tell_members(changes, after, before, false);
    tell_members(changes, before, after, true);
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
    if (after == NULL && !before->is_lasting) {
        orr_changes_tell(&changes, before->name, false, "drop the archetype's name");
        return;
    }
    orr_changes passed_over = changes;
    orr_changes taken_in = changes;
    for (const orr_population *some = stored.populations; some < stored.populations + stored.count;
         some++) {
        if (is_of(before, &some->signature)) {
            changes.entities += some->entities;
        } else if (is_passed_over(plan, before, &some->signature)) {
            (owner_of(plan, &some->signature) == id ? &taken_in : &passed_over)->entities +=
                some->entities;
        }
    }
    if (after == NULL) {
        orr_changes_tell(&changes, before->name, true, "drop the lasting archetype");
        return;
    }
    changes.entities += taken_in.entities;
    tell_revision(&changes, before, after);
    if (taken_in.entities > 0) {
        orr_changes_tell(&taken_in, after->name, false,
                         "take in the entities that have further components");
    }
    if (passed_over.entities > 0 &&
        (after->is_lasting || !orr_bitset_equal(&before->components, &after->components))) {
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

orr_status orr_plan_review(const orr_plan *plan, const orr_population *populations, size_t count)
{
    const census stored = {populations, count};
    for (size_t at = 0; at < count; at++) {
        if (populations[at].entities > 0) {
            ORR_TRY(check_owners_agree(plan, &populations[at].signature));
        }
    }
    if (!(plan->desc.flags & (ORR_SCHEMA_DRY_RUN | ORR_SCHEMA_ALLOW_LOSS))) {
        orr_step_list losses = {0};
        tell_all(plan, stored, orr_step_list_add_loss, &losses);
        if (losses.count > 0) {
            return ORR_FAIL(ORR_WOULD_LOSE,
                            "the migration would lose data: %s; consent with "
                            "ORR_SCHEMA_ALLOW_LOSS, or --allow-loss in the shell",
                            losses.text);
        }
    }
    if (plan->desc.plan != NULL) {
        tell_all(plan, stored, plan->desc.plan, plan->desc.context);
        orr_plan_tell_send_rules(plan, &(orr_changes){plan->desc.plan, plan->desc.context, 0});
    }
    return ORR_OK;
}

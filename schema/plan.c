/* Making the next schema from the current one and the caller's records. */
#include "schema/plan.h"

#include "base/sized.h"
#include "schema/changes.h"
#include "schema/name.h"
#include "schema/send_plan.h"

#include <string.h>

/* The arrays of `next` have room for an id for every listed record; its limits rise as they are
 * given out. */
typedef struct planner {
    orr_plan *plan;
    orr_schema *next;
    /* Components. */
    orr_bitset listed;
    orr_bitset renamed; /* Their names are free for others. */
    orr_bitset pinned;
} planner;

static orr_status request_id(orr_plan *plan, uint32_t *place, uint32_t id, bool is_new)
{
    const bool withheld = is_new && (plan->desc.flags & ORR_SCHEMA_DRY_RUN);
    const orr_id_request request = {place, withheld ? 0 : id};
    return place != NULL ? ORR_VEC_APPEND(plan->heap, &plan->requests, request) : ORR_OK;
}

/* An id that this plan drops is not free: stored entities still use it. */
static bool is_free(const planner *work, orr_component id)
{
    return orr_schema_component(work->plan->current, id) == NULL &&
           orr_schema_component(work->next, id) == NULL;
}

static orr_status choose_unpinned_id(planner *work, uint32_t *id)
{
    orr_schema *next = work->next;
    while (next->unpinned_from <= ORR_MAX_COMPONENTS) {
        *id = next->unpinned_from++;
        if (is_free(work, *id) && !orr_bitset_has(&work->pinned, *id)) {
            return ORR_OK;
        }
    }
    for (*id = 1; *id <= ORR_MAX_COMPONENTS; ++*id) {
        if (is_free(work, *id) && !orr_bitset_has(&work->pinned, *id)) {
            return ORR_OK;
        }
    }
    return ORR_FAIL(ORR_LIMIT, "a database has at most %d components", ORR_MAX_COMPONENTS);
}

static orr_status choose_component_id(planner *work, const orr_component_desc *desc, uint32_t *id)
{
    *id = desc->number;
    if (*id == 0) {
        ORR_TRY(choose_unpinned_id(work, id));
    } else if (!is_free(work, *id)) {
        return ORR_FAIL(ORR_SCHEMA, "%s is pinned to the number %u, which %s has", desc->name, *id,
                        work->plan->current->components[*id]->name);
    }
    work->next->component_limit =
        ORR_MAX(work->next->component_limit, ORR_MAX(*id + 1, work->next->unpinned_from));
    return ORR_OK;
}

static orr_status choose_archetype_id(const orr_schema *current, orr_schema *next, uint32_t *id)
{
    if (next->archetype_limit <= ORR_MAX_NAMED_ARCHETYPES) {
        *id = next->archetype_limit++;
        return ORR_OK;
    }
    for (*id = 1; *id < next->archetype_limit; ++*id) {
        if (orr_schema_archetype(current, *id) == NULL && next->archetypes[*id] == NULL) {
            return ORR_OK;
        }
    }
    return ORR_FAIL(ORR_LIMIT, "a database has at most %d named archetypes",
                    ORR_MAX_NAMED_ARCHETYPES);
}

static orr_status check_revision(const orr_converter *converter)
{
    const orr_record *stored = converter->from;
    const orr_record *given = converter->to;
    if (given->revision < stored->revision) {
        return ORR_FAIL(ORR_SCHEMA,
                        "%s is stored at revision %u, and this program has the older revision %u; "
                        "run a newer build, or restore a backup",
                        stored->name, stored->revision, given->revision);
    }
    orr_step_list differences = {0};
    orr_changes_of_record(&(orr_changes){orr_step_list_add, &differences, 0}, converter);
    const bool is_revised = given->revision > stored->revision;
    if (stored->id < ORR_FIRST_OWN_COMPONENT && (is_revised || differences.count > 0)) {
        return ORR_FAIL(ORR_SCHEMA, "%s is built in, and cannot be changed", stored->name);
    }
    if (!is_revised && differences.count > 0) {
        return ORR_FAIL(ORR_SCHEMA,
                        "%s differs from its stored revision %u: %s; raise the revision",
                        stored->name, stored->revision, differences.text);
    }
    return ORR_OK;
}

static orr_status revise_component(planner *work, const orr_record *stored,
                                   const orr_component_desc *desc)
{
    orr_plan *plan = work->plan;
    if (desc->number != 0 && desc->number != stored->id) {
        return ORR_FAIL(
            ORR_SCHEMA,
            "%s is pinned to the number %u, but is stored as %u, and a component keeps its number",
            desc->name, desc->number, stored->id);
    }
    const orr_record *given;
    ORR_TRY(orr_record_make(plan->heap, desc, stored->id, &given));
    orr_converter *converter = NULL;
    orr_status status = orr_converter_make(plan->heap, stored, given, desc->migrate,
                                           desc->migrate_context, &converter);
    if (status == ORR_OK) {
        status = check_revision(converter);
    }
    if (status == ORR_OK && given->revision > stored->revision) {
        work->next->components[stored->id] = given;
        plan->converters[stored->id] = converter;
        return ORR_OK;
    }
    if (status == ORR_OK && desc->migrate != NULL) {
        ((orr_record *)stored)->has_callback = true;
    }
    orr_free(converter);
    orr_record_release(given);
    return status;
}

/* The stored component that `desc` renames, or NULL. As with a field, a record may go on declaring
 * a rename that has been applied. */
static const orr_record *renamed_source(const orr_schema *current, const orr_component_desc *desc)
{
    const orr_record *namesake = orr_schema_find_component(current, desc->name);
    if (desc->renamed_from == NULL ||
        (namesake != NULL && (strcmp(namesake->renamed_from, desc->renamed_from) == 0 ||
                              desc->revision <= namesake->revision))) {
        return NULL;
    }
    return orr_schema_find_component(current, desc->renamed_from);
}

/* Notes the names and numbers that one record claims, before any is given out. */
static orr_status survey_component(planner *work, const void *theirs, uint32_t *limit)
{
    orr_component_desc desc;
    ORR_TRY(ORR_SIZED_READ(orr_component_desc, &desc, theirs));
    ORR_TRY(orr_name_check(ORR_NAME_COMPONENT, desc.name));
    const orr_record *source = renamed_source(work->plan->current, &desc);
    if (source != NULL) {
        orr_bitset_add(&work->renamed, source->id);
    }
    if (desc.number == 0) {
        return ORR_OK;
    }
    if (desc.number < ORR_FIRST_OWN_COMPONENT || desc.number > ORR_MAX_COMPONENTS) {
        return ORR_FAIL(ORR_INVALID, "%s is pinned to the number %u, which is not from %u to %d",
                        desc.name, desc.number, ORR_FIRST_OWN_COMPONENT, ORR_MAX_COMPONENTS);
    }
    if (orr_bitset_has(&work->pinned, desc.number)) {
        return ORR_FAIL(ORR_INVALID, "%s and another component are both pinned to the number %u",
                        desc.name, desc.number);
    }
    orr_bitset_add(&work->pinned, desc.number);
    *limit = ORR_MAX(*limit, desc.number + 1);
    return ORR_OK;
}

static orr_status take_component(planner *work, const void *theirs)
{
    orr_plan *plan = work->plan;
    orr_component_desc desc;
    ORR_TRY(ORR_SIZED_READ(orr_component_desc, &desc, theirs));
    const orr_record *stored = renamed_source(plan->current, &desc);
    if (stored == NULL) {
        stored = orr_schema_find_component(plan->current, desc.name);
        stored = stored != NULL && orr_bitset_has(&work->renamed, stored->id) ? NULL : stored;
    }
    if (stored == NULL) {
        orr_component id;
        ORR_TRY(choose_component_id(work, &desc, &id));
        ORR_TRY(orr_record_make(plan->heap, &desc, id, &work->next->components[id]));
        return request_id(plan, desc.id, id, true);
    }
    if (orr_bitset_has(&work->listed, stored->id)) {
        return ORR_FAIL(ORR_INVALID, "%s is listed twice", stored->name);
    }
    orr_bitset_add(&work->listed, stored->id);
    ORR_TRY(revise_component(work, stored, &desc));
    return request_id(plan, desc.id, stored->id, false);
}

/* A build from before a rename would otherwise get a new and empty component, in silence. */
static orr_status refuse_old_name(const planner *work, const orr_record *unlisted)
{
    const orr_record *old = unlisted->renamed_from[0] != '\0'
                                ? orr_schema_find_component(work->next, unlisted->renamed_from)
                                : NULL;
    if (old != NULL && orr_schema_component(work->plan->current, old->id) == NULL) {
        return ORR_FAIL(
            ORR_SCHEMA,
            "%s has been renamed to %s; run a newer build, or to use the name again, list both",
            old->name, unlisted->name);
    }
    return ORR_OK;
}

/* These hold the players who are between two zones, and no schema of the caller's lists them. */
static bool is_clusters(const orr_record *record)
{
    static const char prefix[] = "orrery.cluster.";
    return record != NULL && strncmp(record->name, prefix, sizeof prefix - 1) == 0;
}

static orr_status take_components(planner *work)
{
    const orr_schema_desc *desc = &work->plan->desc;
    const orr_schema *current = work->plan->current;
    for (size_t position = 0; position < desc->component_count; position++) {
        ORR_TRY(take_component(work, orr_sized_element(desc->components, position)));
    }
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < current->component_limit; id++) {
        if (current->components[id] != NULL && !orr_bitset_has(&work->listed, id)) {
            ORR_TRY(refuse_old_name(work, current->components[id]));
        }
        const bool stays = orr_bitset_has(&work->listed, id) ||
                           !(desc->flags & ORR_SCHEMA_COMPLETE) ||
                           is_clusters(current->components[id]);
        if (stays && work->next->components[id] == NULL) {
            work->next->components[id] = orr_record_retain(current->components[id]);
        }
    }
    return ORR_OK;
}

static orr_status read_set(const orr_schema *schema, const orr_archetype_desc *desc,
                           orr_bitset *set)
{
    if (desc->component_count > 0 && desc->components == NULL) {
        return ORR_FAIL(ORR_INVALID, "archetype %s has a component_count, but no `components`",
                        desc->name);
    }
    for (size_t position = 0; position < desc->component_count; position++) {
        const char *name = desc->components[position];
        const orr_status status = orr_name_check(ORR_NAME_COMPONENT, name);
        if (status != ORR_OK) {
            return ORR_FAIL(status, "archetype %s: %s", desc->name, orr_error_message());
        }
        const orr_record *record = orr_schema_find_component(schema, name);
        if (record == NULL) {
            return ORR_FAIL(ORR_NOT_FOUND, "archetype %s lists %s, which is not a component",
                            desc->name, name);
        }
        if (orr_bitset_has(set, record->id)) {
            return ORR_FAIL(ORR_INVALID, "archetype %s lists %s twice", desc->name, name);
        }
        orr_bitset_add(set, record->id);
    }
    return ORR_OK;
}

static orr_status check_archetype_revision(const orr_named_archetype *stored,
                                           const orr_named_archetype *given)
{
    if (given->revision < stored->revision) {
        return ORR_FAIL(ORR_SCHEMA,
                        "the archetype %s is stored at revision %u, and this program has the older "
                        "revision %u; run a newer build, or restore a backup",
                        stored->name, stored->revision, given->revision);
    }
    if (given->revision == stored->revision && orr_named_archetype_has_options(stored) &&
        (given->is_lasting != stored->is_lasting ||
         !orr_bitset_equal(&given->components, &stored->components))) {
        return ORR_FAIL(
            ORR_SCHEMA,
            "the archetype %s differs from its stored revision %u in %s; raise the revision",
            stored->name, stored->revision,
            given->is_lasting != stored->is_lasting ? "whether it is lasting" : "its components");
    }
    return ORR_OK;
}

/* Makes one archetype of the next schema, which is `stored` itself if nothing differs. */
static orr_status make_archetype(planner *work, const orr_archetype_desc *desc, orr_archetype id,
                                 const orr_bitset *set)
{
    const orr_named_archetype *stored = orr_schema_archetype(work->plan->current, id);
    const orr_named_archetype **slot = &work->next->archetypes[id];
    ORR_TRY(orr_named_archetype_make(work->plan->heap, work->next, desc, id, set, slot));
    if (stored != NULL && orr_named_archetypes_equal(stored, *slot)) {
        orr_named_archetype_release(*slot);
        *slot = orr_named_archetype_retain(stored);
    }
    return stored != NULL ? check_archetype_revision(stored, *slot) : ORR_OK;
}

static orr_status take_archetype(planner *work, const void *theirs)
{
    orr_plan *plan = work->plan;
    orr_archetype_desc desc;
    orr_bitset set = {0};
    ORR_TRY(ORR_SIZED_READ(orr_archetype_desc, &desc, theirs));
    ORR_TRY(orr_name_check(ORR_NAME_ARCHETYPE, desc.name));
    if (desc.reserved != 0) {
        return ORR_FAIL(ORR_INVALID, "archetype %s: `reserved` must be 0", desc.name);
    }
    ORR_TRY(read_set(work->next, &desc, &set));
    const orr_named_archetype *stored = orr_schema_find_archetype(plan->current, desc.name);
    orr_archetype id = stored != NULL ? stored->id : 0;
    if (stored == NULL) {
        ORR_TRY(choose_archetype_id(plan->current, work->next, &id));
    }
    if (work->next->archetypes[id] != NULL) {
        return ORR_FAIL(ORR_INVALID, "%s is listed twice", desc.name);
    }
    ORR_TRY(make_archetype(work, &desc, id, &set));
    return request_id(plan, desc.id, id, stored == NULL);
}

static orr_status take_archetypes(planner *work)
{
    const orr_schema_desc *desc = &work->plan->desc;
    const orr_schema *current = work->plan->current;
    for (size_t position = 0; position < desc->archetype_count; position++) {
        ORR_TRY(take_archetype(work, orr_sized_element(desc->archetypes, position)));
    }
    for (orr_archetype id = 1; id < current->archetype_limit; id++) {
        const orr_named_archetype *stored = current->archetypes[id];
        if ((desc->flags & ORR_SCHEMA_COMPLETE) || stored == NULL ||
            work->next->archetypes[id] != NULL) {
            continue;
        }
        if (orr_bitset_intersects(&stored->components, &work->renamed)) {
            const orr_archetype_desc same = orr_named_archetype_describe(stored);
            ORR_TRY(make_archetype(work, &same, id, &stored->components));
        } else {
            work->next->archetypes[id] = orr_named_archetype_retain(stored);
        }
    }
    return ORR_OK;
}

/* Components and then archetypes as one list, since they share SQL's namespace of tables. */
static const char *name_at(const orr_schema *schema, uint32_t position)
{
    if (position < schema->component_limit) {
        const orr_record *record = schema->components[position];
        return record != NULL ? record->name : NULL;
    }
    const orr_named_archetype *archetype = schema->archetypes[position - schema->component_limit];
    return archetype != NULL ? archetype->name : NULL;
}

static orr_status check_new_name(const orr_schema *schema, const char *name)
{
    for (uint32_t at = 0; at < schema->component_limit + schema->archetype_limit; at++) {
        const char *other = name_at(schema, at);
        if (other != NULL && other != name && orr_names_collide(name, other)) {
            return ORR_FAIL(ORR_INVALID,
                            "%s collides with the %s %s: each component and archetype needs a name "
                            "of its own, that differs in more than case, dots and underscores",
                            name, at < schema->component_limit ? "component" : "archetype", other);
        }
    }
    return ORR_OK;
}

/* Notes one id of the next schema. `name` is its name there, if it has one. */
static orr_status classify(orr_plan *plan, const void *before, const void *after, const char *name)
{
    if (before == after) {
        return ORR_OK;
    }
    const orr_plan_kind kind = before == NULL ? ORR_PLAN_ADDITIVE : ORR_PLAN_MIGRATION;
    plan->kind = ORR_MAX(plan->kind, kind);
    return after != NULL ? check_new_name(plan->next, name) : ORR_OK;
}

static orr_status classify_all(orr_plan *plan)
{
    const orr_schema *next = plan->next;
    for (orr_component id = 1; id < next->component_limit; id++) {
        ORR_TRY(classify(plan, orr_schema_component(plan->current, id), next->components[id],
                         name_at(next, id)));
    }
    for (orr_archetype id = 1; id < next->archetype_limit; id++) {
        ORR_TRY(classify(plan, orr_schema_archetype(plan->current, id), next->archetypes[id],
                         name_at(next, next->component_limit + id)));
    }
    if (next->send_rules != plan->current->send_rules) {
        plan->kind = ORR_MAX(plan->kind, ORR_PLAN_ADDITIVE);
    }
    if (plan->kind == ORR_PLAN_NOTHING) {
        orr_schema_release(plan->next);
        plan->next = orr_schema_retain(plan->current);
    }
    return ORR_OK;
}

static orr_status read_desc(orr_schema_desc *desc, const orr_schema_desc *theirs)
{
    ORR_TRY(ORR_SIZED_READ(orr_schema_desc, desc, theirs));
    ORR_TRY(orr_check_flags(desc->flags,
                            ORR_SCHEMA_DRY_RUN | ORR_SCHEMA_ALLOW_LOSS | ORR_SCHEMA_COMPLETE,
                            "orr_schema_desc"));
    if (desc->component_count > ORR_MAX_COMPONENTS ||
        desc->archetype_count > ORR_MAX_NAMED_ARCHETYPES) {
        return ORR_FAIL(ORR_LIMIT, "a database has at most %d components and %d named archetypes",
                        ORR_MAX_COMPONENTS, ORR_MAX_NAMED_ARCHETYPES);
    }
    if ((desc->component_count > 0 && desc->components == NULL) ||
        (desc->archetype_count > 0 && desc->archetypes == NULL) ||
        (desc->send_rule_count > 0 && desc->send_rules == NULL)) {
        return ORR_FAIL(ORR_INVALID, "orr_schema_desc has a count whose array is NULL");
    }
    return ORR_OK;
}

static orr_status fill(orr_plan *plan, const orr_schema_desc *theirs)
{
    const orr_schema *current = plan->current;
    planner work = {.plan = plan};
    ORR_TRY(read_desc(&plan->desc, theirs));
    plan->converters = ORR_NEW_ARRAY(plan->heap, orr_converter *, current->component_limit);
    if (plan->converters == NULL) {
        return ORR_NO_MEMORY;
    }
    uint32_t limit = current->component_limit;
    for (size_t position = 0; position < plan->desc.component_count; position++) {
        ORR_TRY(
            survey_component(&work, orr_sized_element(plan->desc.components, position), &limit));
    }
    ORR_TRY(orr_schema_start(plan->heap, current, limit + (uint32_t)plan->desc.component_count,
                             current->archetype_limit + (uint32_t)plan->desc.archetype_count,
                             &work.next));
    plan->next = work.next;
    work.next->component_limit = current->component_limit;
    work.next->unpinned_from = current->unpinned_from;
    work.next->archetype_limit = current->archetype_limit;
    ORR_TRY(take_components(&work));
    ORR_TRY(take_archetypes(&work));
    ORR_TRY(orr_plan_send_rules(plan, work.next));
    return classify_all(plan);
}

orr_status orr_plan_make(orr_heap *heap, const orr_schema *current, const orr_schema_desc *desc,
                         orr_plan *plan)
{
    *plan = (orr_plan){.heap = heap, .current = orr_schema_retain(current)};
    const orr_status status = fill(plan, desc);
    if (status != ORR_OK) {
        orr_plan_free(plan);
    }
    return status;
}

void orr_plan_free(orr_plan *plan)
{
    for (uint32_t id = 0; plan->converters != NULL && id < plan->current->component_limit; id++) {
        orr_free(plan->converters[id]);
    }
    orr_free(plan->converters);
    ORR_VEC_FREE(&plan->requests);
    orr_schema_release(plan->current);
    orr_schema_release(plan->next);
    *plan = (orr_plan){0};
}

void orr_plan_give_ids(const orr_plan *plan)
{
    for (size_t position = 0; position < plan->requests.count; position++) {
        *plan->requests.items[position].place = plan->requests.items[position].id;
    }
}

#include "schema/send_plan.h"

#include "schema/send_rules.h"

#include <stdio.h>

typedef ORR_VEC(orr_send_rule) rule_list;

/* One component of the next schema, beside its stored rules. */
typedef struct successor {
    const orr_record *record;
    const orr_record *layout;
    const orr_converter *converter; /* NULL unless its record changes. */
    orr_send_span stored;
} successor;

static successor successor_of(const orr_plan *plan, const orr_record *record)
{
    const orr_record *before = orr_schema_component(plan->current, record->id);
    successor made = {.record = record, .layout = orr_record_layout(record)};
    if (before != NULL) {
        made.converter = plan->converters[record->id];
        made.stored = orr_send_rules_of(plan->current, before);
    }
    return made;
}

/* The stored field whose values the one at `position` takes, or NULL. */
static const orr_field *source_of(const successor *component, uint32_t position)
{
    return component->converter != NULL ? component->converter->sources[position].field
                                        : &component->layout->fields[position];
}

/* Whether there is a place for values that no stored rule of a field covers. */
static bool has_new_place(const successor *component)
{
    bool has = component->record->item != NULL && component->layout->field_count == 0;
    for (uint32_t position = 0; position < component->layout->field_count; position++) {
        has |= source_of(component, position) == NULL;
    }
    return has;
}

/* A private field that goes while another comes may be the same one under a new name, and one that
 * becomes part of a list may not be able to stay private. Only the caller can say what is meant. */
static orr_status check_stays_private(const successor *component, const orr_field *old)
{
    const orr_send_rule *rule = orr_send_rule_of_field(component->stored, old);
    if (rule == NULL || rule->to == component->stored.items->to) {
        return ORR_OK;
    }
    bool is_kept = false;
    for (uint32_t position = 0; position < component->layout->field_count; position++) {
        is_kept |= source_of(component, position) == old;
    }
    if (is_kept ? component->record->item != NULL && rule->to == ORR_SEND_OWNER
                : has_new_place(component)) {
        return ORR_FAIL(
            ORR_SCHEMA, "%s.%s is sent to %s, and %s; give the send rules of %s with this revision",
            rule->component, rule->field, rule->to == ORR_SEND_OWNER ? "its owner alone" : "nobody",
            is_kept ? "a field of a list cannot be"
                    : "what takes its place would be sent more widely",
            component->record->name);
    }
    return ORR_OK;
}

/* Restates the stored rules of a component under its new names. A step goes with the last float. */
static orr_status carry(orr_heap *heap, const successor *component, rule_list *rules)
{
    if (component->converter != NULL) {
        const orr_record *old = orr_record_layout(component->converter->from);
        for (uint32_t position = 0; position < old->field_count; position++) {
            ORR_TRY(check_stays_private(component, &old->fields[position]));
        }
    }
    const char *name = component->record->name;
    const orr_send_rule *own = component->stored.items;
    const double step = orr_record_has_floats(component->record) ? own->step : 0;
    ORR_TRY(ORR_VEC_APPEND(heap, rules, (orr_send_rule){name, .to = own->to, .step = step}));
    for (uint32_t position = 0; position < component->layout->field_count; position++) {
        const orr_field *field = &component->layout->fields[position];
        const orr_send_rule *old =
            orr_send_rule_of_field(component->stored, source_of(component, position));
        if (old != NULL) {
            const orr_send_rule rule = {name, field->name, old->to,
                                        .step = orr_field_has_floats(field) ? old->step : 0};
            ORR_TRY(ORR_VEC_APPEND(heap, rules, rule));
        }
    }
    return ORR_OK;
}

static orr_status gather(const orr_plan *plan, const orr_schema *next, rule_list *rules)
{
    const orr_schema_desc *desc = &plan->desc;
    orr_bitset named = {0};
    for (size_t at = 0; at < desc->send_rule_count; at++) {
        const orr_send_rule *rule = &desc->send_rules[at];
        ORR_TRY(ORR_VEC_APPEND(plan->heap, rules, *rule));
        /* Validation refuses the names that are not found. */
        const orr_record *record =
            rule->component != NULL ? orr_schema_find_component(next, rule->component) : NULL;
        if (record != NULL) {
            orr_bitset_add(&named, record->id);
        }
    }
    /* A caller whose struct ends before the rules cannot have meant that there are none. */
    const bool can_state = desc->struct_size > offsetof(orr_schema_desc, send_rule_count);
    if ((desc->flags & ORR_SCHEMA_COMPLETE) && can_state) {
        return ORR_OK;
    }
    for (orr_component id = 1; id < next->component_limit; id++) {
        if (next->components[id] != NULL && !orr_bitset_has(&named, id)) {
            const successor component = successor_of(plan, next->components[id]);
            ORR_TRY(component.stored.count > 0 ? carry(plan->heap, &component, rules) : ORR_OK);
        }
    }
    return ORR_OK;
}

orr_status orr_plan_send_rules(const orr_plan *plan, orr_schema *next)
{
    if (plan->desc.send_rule_count > (size_t)ORR_MAX_SEND_RULES) {
        return ORR_FAIL(ORR_LIMIT,
                        "a database has at most %d send rules: one for each component and field",
                        ORR_MAX_SEND_RULES);
    }
    rule_list rules = {0};
    orr_status status = gather(plan, next, &rules);
    if (status == ORR_OK) {
        status =
            orr_schema_set_send_rules(plan->heap, next, rules.items, rules.count, plan->current);
    }
    ORR_VEC_FREE(&rules);
    return status;
}

/* Either rule may be NULL. `otherwise` says what having none means. */
static void tell_rule(const orr_changes *changes, const char *subject, const orr_send_rule *before,
                      const orr_send_rule *after, const char *otherwise)
{
    if (after == NULL) {
        if (before != NULL) {
            orr_changes_tell(changes, subject, false, "%s", otherwise);
        }
    } else if (before == NULL || before->to != after->to || before->step != after->step) {
        const char *whom =
            after->to == ORR_SEND_OWNER ? "its owner" : orr_choice_word(ORR_CHOICE_SEND, after->to);
        char precision[64] = "";
        if (after->step != 0) {
            snprintf(precision, sizeof precision, ", with a step of %g", after->step);
        } else if (before != NULL && before->step != 0) {
            snprintf(precision, sizeof precision, ", without its step of %g", before->step);
        }
        orr_changes_tell(changes, subject, false, "send to %s%s", whom, precision);
    }
}

static void tell_component(const orr_plan *plan, const orr_changes *changes,
                           const orr_record *record)
{
    const successor component = successor_of(plan, record);
    const orr_send_span rules = orr_send_rules_of(plan->next, record);
    tell_rule(changes, record->name, component.stored.items, rules.items, "stop sending");
    for (uint32_t at = 0; rules.count > 0 && at < component.layout->field_count; at++) {
        const orr_field *field = &component.layout->fields[at];
        char subject[2 * (ORR_MAX_NAME + 1)];
        snprintf(subject, sizeof subject, "%s.%s", record->name, field->name);
        tell_rule(changes, subject,
                  orr_send_rule_of_field(component.stored, source_of(&component, at)),
                  orr_send_rule_of_field(rules, field), "send as its component is sent");
    }
}

void orr_plan_tell_send_rules(const orr_plan *plan, const orr_changes *changes)
{
    for (orr_component id = 1; id < plan->next->component_limit; id++) {
        if (plan->next->components[id] != NULL) {
            tell_component(plan, changes, plan->next->components[id]);
        }
    }
}

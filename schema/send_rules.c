#include "schema/send_rules.h"

#include "base/sort.h"
#include "schema/name.h"

#define LEAST_STEP 0x1p-60
#define MOST_STEP 0x1p60

/* A rule, with its names looked up. */
typedef struct bound_rule {
    const orr_record *record;
    const orr_field *field; /* NULL for the component. */
    uint32_t to;
    double step;
} bound_rule;

static bool is_before(const bound_rule *a, const bound_rule *b)
{
    if (a->record != b->record) {
        return strcmp(a->record->name, b->record->name) < 0;
    }
    return b->field != NULL && (a->field == NULL || a->field < b->field);
}

ORR_DEFINE_SORT(sort_rules, bound_rule, is_before)

bool orr_field_has_floats(const orr_field *field)
{
    return orr_type_is_float(orr_type_of(field->type)->scalar);
}

bool orr_record_has_floats(const orr_record *record)
{
    const orr_record *layout = orr_record_layout(record);
    for (uint32_t position = 0; position < layout->field_count; position++) {
        if (orr_field_has_floats(&layout->fields[position])) {
            return true;
        }
    }
    return false;
}

/* Puts the rule's subject before the thread's message. */
static orr_status blame(const bound_rule *rule, orr_status status)
{
    return ORR_FAIL(status, "the send rule of %s%s%s: %s", rule->record->name,
                    rule->field != NULL ? "." : "", rule->field != NULL ? rule->field->name : "",
                    orr_error_message());
}

/* `likely` is a guess at the component, or NULL. */
static orr_status find_subject(const orr_schema *schema, const orr_send_rule *stated,
                               const orr_record *likely, bound_rule *rule)
{
    if (orr_name_check(ORR_NAME_COMPONENT, stated->component) != ORR_OK) {
        return ORR_FAIL(ORR_INVALID, "a send rule: %s", orr_error_message());
    }
    rule->record = likely != NULL && strcmp(likely->name, stated->component) == 0
                       ? likely
                       : orr_schema_find_component(schema, stated->component);
    if (rule->record == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "a send rule names %s, which is not a component",
                        stated->component);
    }
    if (stated->field == NULL) {
        return ORR_OK;
    }
    if (orr_name_check(ORR_NAME_FIELD, stated->field) != ORR_OK) {
        return blame(rule, ORR_INVALID);
    }
    rule->field = orr_record_field(orr_record_layout(rule->record), stated->field);
    if (rule->field == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "a send rule names %s, which is not a field of %s",
                        stated->field, stated->component);
    }
    return ORR_OK;
}

static orr_status take_choices(const orr_send_rule *stated, bound_rule *rule)
{
    if (stated->to > ORR_SEND_NOBODY) {
        return ORR_FAIL(ORR_INVALID, "`to` is %u, which is none of ORR_SEND_*", stated->to);
    }
    if (stated->reserved != 0) {
        return ORR_FAIL(ORR_INVALID, "`reserved` must be 0");
    }
    rule->to = stated->to;
    if (stated->step == 0) {
        return ORR_OK;
    }
    if (!(stated->step >= LEAST_STEP && stated->step <= MOST_STEP)) {
        return ORR_FAIL(ORR_INVALID, "the step %g is not from 2^-60 to 2^60", stated->step);
    }
    if (rule->field != NULL && !orr_field_has_floats(rule->field)) {
        return ORR_FAIL(ORR_INVALID, "a step is for floating-point numbers, and its type is %s",
                        orr_type_of(rule->field->type)->name);
    }
    if (!orr_record_has_floats(rule->record)) {
        return ORR_FAIL(ORR_INVALID, "a step is for floating-point numbers, and it has none");
    }
    rule->step = stated->step;
    return ORR_OK;
}

/* Resolves `to`. `own` is the last rule of a component up to this one, or NULL. */
static orr_status settle_audience(bound_rule *rule, const bound_rule *own)
{
    const char *component = rule->record->name;
    if (rule->field == NULL) {
        rule->to = rule->to != 0 ? rule->to : ORR_SEND_ALL;
        return ORR_OK;
    }
    if (own == NULL || own->record != rule->record) {
        return ORR_FAIL(ORR_INVALID, "%s needs a rule of its own in the same registration",
                        component);
    }
    rule->to = rule->to != 0 ? rule->to : own->to;
    if (rule->to < own->to) {
        return ORR_FAIL(ORR_INVALID,
                        "it goes to %s, but %s only to %s; a field's rule may only narrow",
                        orr_choice_word(ORR_CHOICE_SEND, rule->to), component,
                        orr_choice_word(ORR_CHOICE_SEND, own->to));
    }
    if (rule->record->item != NULL && rule->to != own->to && rule->to != ORR_SEND_NOBODY) {
        return ORR_FAIL(ORR_INVALID,
                        "a field of a list goes to all who get the list, or to nobody; send %s to "
                        "its owner, or give the field a list of its own",
                        component);
    }
    return ORR_OK;
}

static orr_status bind_all(const orr_schema *schema, const orr_send_rule *stated, size_t count,
                           bound_rule *rules)
{
    for (size_t at = 0; at < count; at++) {
        ORR_TRY(
            find_subject(schema, &stated[at], at > 0 ? rules[at - 1].record : NULL, &rules[at]));
        if (take_choices(&stated[at], &rules[at]) != ORR_OK) {
            return blame(&rules[at], ORR_INVALID);
        }
    }
    sort_rules(rules, count);
    const bound_rule *own = NULL;
    for (bound_rule *rule = rules; rule < rules + count; rule++) {
        if (rule > rules && !is_before(rule - 1, rule)) {
            return blame(rule, ORR_FAIL(ORR_INVALID, "it is listed twice"));
        }
        own = rule->field == NULL ? rule : own;
        if (settle_audience(rule, own) != ORR_OK) {
            return blame(rule, ORR_INVALID);
        }
    }
    return ORR_OK;
}

/* Takes out the rules of the components that go to nobody. Gives how many are left. */
static size_t drop_unsent(bound_rule *rules, size_t count)
{
    size_t kept = 0;
    bool is_sent = false;
    for (size_t at = 0; at < count; at++) {
        is_sent = rules[at].field == NULL ? rules[at].to != ORR_SEND_NOBODY : is_sent;
        if (is_sent) {
            rules[kept++] = rules[at];
        }
    }
    return kept;
}

/* Its names are the record's. */
static orr_send_rule describe(const bound_rule *rule)
{
    return (orr_send_rule){rule->record->name, rule->field != NULL ? rule->field->name : NULL,
                           rule->to, .step = rule->step};
}

bool orr_send_rule_equal(const orr_send_rule *a, const orr_send_rule *b)
{
    const bool is_same_field = a->field != NULL && b->field != NULL
                                   ? strcmp(a->field, b->field) == 0
                                   : a->field == b->field;
    return is_same_field && strcmp(a->component, b->component) == 0 && a->to == b->to &&
           a->step == b->step;
}

static bool are_those_of(const orr_schema *known, const bound_rule *rules, size_t count)
{
    const orr_send_span theirs = orr_schema_send_rules(known);
    bool are_equal = theirs.count == count;
    for (size_t at = 0; are_equal && at < count; at++) {
        const orr_send_rule ours = describe(&rules[at]);
        are_equal = orr_send_rule_equal(&ours, &theirs.items[at]);
    }
    return are_equal;
}

static const char *own_name(const bound_rule *rule)
{
    return rule->field != NULL ? rule->field->name : rule->record->name;
}

/* The names are copies, since the rules may outlive this revision of their components. */
static orr_status store(orr_heap *heap, const bound_rule *rules, size_t count, orr_schema *schema)
{
    size_t size = sizeof(orr_send_rules) + count * sizeof(orr_send_rule);
    for (size_t at = 0; at < count; at++) {
        size += strlen(own_name(&rules[at])) + 1;
    }
    orr_send_rules *made = orr_alloc(heap, size);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    atomic_init(&made->references, 1);
    made->count = count;
    char *text = (char *)(made->items + count);
    const char *component = NULL;
    for (size_t at = 0; at < count; at++) {
        const bool is_own = rules[at].field == NULL;
        component = is_own ? text : component;
        made->items[at] =
            (orr_send_rule){component, is_own ? NULL : text, rules[at].to, .step = rules[at].step};
        text = stpcpy(text, own_name(&rules[at])) + 1;
    }
    schema->send_rules = made;
    return ORR_OK;
}

orr_status orr_schema_set_send_rules(orr_heap *heap, orr_schema *schema,
                                     const orr_send_rule *stated, size_t count,
                                     const orr_schema *known)
{
    if (count == 0) {
        return ORR_OK;
    }
    bound_rule *rules = ORR_NEW_ARRAY(heap, bound_rule, count);
    if (rules == NULL) {
        return ORR_NO_MEMORY;
    }
    orr_status status = bind_all(schema, stated, count, rules);
    count = status == ORR_OK ? drop_unsent(rules, count) : 0;
    if (count > 0 && known != NULL && are_those_of(known, rules, count)) {
        schema->send_rules = orr_send_rules_retain(known->send_rules);
    } else if (count > 0) {
        status = store(heap, rules, count, schema);
    }
    orr_free(rules);
    return status;
}

orr_send_span orr_send_rules_of(const orr_schema *schema, const orr_record *record)
{
    const orr_send_span all = orr_schema_send_rules(schema);
    size_t first = 0;
    for (size_t end = all.count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (strcmp(all.items[middle].component, record->name) < 0) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    size_t end = first;
    while (end < all.count && strcmp(all.items[end].component, record->name) == 0) {
        end++;
    }
    return (orr_send_span){end > first ? all.items + first : NULL, end - first};
}

const orr_send_rule *orr_send_rule_of_field(orr_send_span component, const orr_field *field)
{
    for (size_t at = 1; field != NULL && at < component.count; at++) {
        if (strcmp(component.items[at].field, field->name) == 0) {
            return &component.items[at];
        }
    }
    return NULL;
}

/* What clients are sent: validating send rules, and finding them.
 *
 * Invariants of a schema's rules:
 *   - they are in the order of orr_get_send_rules(), and name only what the schema has;
 *   - `to` is never 0, and for a component never ORR_SEND_NOBODY;
 *   - a field goes to none who do not get its component. */
#ifndef ORR_SCHEMA_SEND_RULES_H
#define ORR_SCHEMA_SEND_RULES_H

#include "schema/schema.h"

/* One for each component and each field. */
#define ORR_MAX_SEND_RULES (ORR_MAX_COMPONENTS * (1 + ORR_MAX_FIELDS))

/* Validates `stated`, in any order, against the components of `schema`, and makes them its rules.
 * It has none yet. They are those of `known`, which may be NULL, if nothing differs.
 * Statuses: ORR_INVALID, ORR_NOT_FOUND. */
orr_status orr_schema_set_send_rules(orr_heap *heap, orr_schema *schema,
                                     const orr_send_rule *stated, size_t count,
                                     const orr_schema *known);

/* Some consecutive rules of a schema. */
typedef struct orr_send_span {
    const orr_send_rule *items;
    size_t count;
} orr_send_span;

static inline orr_send_span orr_schema_send_rules(const orr_schema *schema)
{
    const orr_send_rules *rules = schema->send_rules;
    return rules != NULL ? (orr_send_span){rules->items, rules->count} : (orr_send_span){0};
}

/* The component's own rule and then its fields', or none if it is not sent. */
orr_send_span orr_send_rules_of(const orr_schema *schema, const orr_record *record);

/* Among those, the rule of a field, or NULL. `field` may be NULL. */
const orr_send_rule *orr_send_rule_of_field(orr_send_span component, const orr_field *field);

bool orr_send_rule_equal(const orr_send_rule *a, const orr_send_rule *b);

/* Whether a step has anything to apply to. */
bool orr_field_has_floats(const orr_field *field);
bool orr_record_has_floats(const orr_record *record);

#endif

/* What a registration does to the send rules, for plan.c and review.c. */
#ifndef ORR_SCHEMA_SEND_PLAN_H
#define ORR_SCHEMA_SEND_PLAN_H

#include "schema/changes.h"
#include "schema/plan.h"

/* Gives `next`, which has its components, the caller's rules and those stored ones that stay.
 * Statuses: ORR_INVALID, ORR_NOT_FOUND, ORR_LIMIT, ORR_SCHEMA. */
orr_status orr_plan_send_rules(const orr_plan *plan, orr_schema *next);

/* Tells of the rules that change, but not of those that only follow a rename or a drop. */
void orr_plan_tell_send_rules(const orr_plan *plan, const orr_changes *changes);

#endif

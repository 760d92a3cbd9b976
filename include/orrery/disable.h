/* Disabled entities: logged-out players, pooled bullets, prefabs.
 *
 * An entity is disabled if it or an ancestor has been. It keeps its id, values, unique keys and
 * links, and every call that takes its id works. Queries, systems, searches, joins, ranges and
 * observers leave it out, unless their flags have ORR_WITH_DISABLED or ORR_ONLY_DISABLED.
 *
 * The thread rules and statuses of txn.h and commands.h apply. */
#ifndef ORRERY_DISABLE_H
#define ORRERY_DISABLE_H

#include <orrery/commands.h>

/* These stage the change, which reaches every tree and index at the commit. Each does nothing if
 * the entity itself is so already. Enabling leaves out a descendant that was disabled itself.
 * Statuses: ORR_LIMIT. */
ORR_API orr_status orr_disable(orr_txn *txn, orr_entity entity);
ORR_API orr_status orr_enable(orr_txn *txn, orr_entity entity);

/* As with an add, these do not conflict over the entity's components. */
ORR_API orr_status orr_commands_disable(orr_commands *commands, orr_entity entity);
ORR_API orr_status orr_commands_enable(orr_commands *commands, orr_entity entity);

enum { ORR_DISABLED_ITSELF = 1, ORR_DISABLED_BY_ANCESTOR = 2 };

/* Gives either or both of those, or 0 for an entity that is enabled. */
ORR_API orr_status orr_disabled_of(orr_txn *txn, orr_entity entity, uint32_t *disabled);

#endif

/* The entities that one is linked to. Each call adds members to the answer, and needs the session's
 * transaction. A list of links is {"count", "links"}, with the first few hundred. */
#ifndef CLI_EXPLORE_LINKS_H
#define CLI_EXPLORE_LINKS_H

#include "cli/explore/request.h"

/* Adds an entity's components to `members`. */
bool read_members(session *shell, orr_entity entity, component_list *members, bool *is_alive);

/* `id`, `isAlive`, and what a person would know it by: `archetype`, and as `label` its first string
 * that is not empty. */
bool add_identity(request *asking, orr_entity entity);

/* `parent` and `children`. */
bool add_family(request *asking, orr_entity entity);

/* `references`: what its fields and the items of its lists refer to. */
bool add_references(request *asking, orr_entity entity, const component_list *members);

/* `referrers`: those that refer to it, by a field with an on_destroy rule or without. */
bool add_referrers(request *asking, orr_entity entity, bool is_alive);

#endif

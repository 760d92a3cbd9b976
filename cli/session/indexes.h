/* Look-ups through an index, as commands, SQL and import ask them. A key is always given as a whole
 * value of the component, of which only the index's fields are read. */
#ifndef CLI_SESSION_INDEXES_H
#define CLI_SESSION_INDEXES_H

#include "cli/session/session.h"

/* Whether a component's indexes give the same answers as a scan would. */
bool indexes_are_current(const session *shell, const component *of);

/* Gives the entity that has a unique key, disabled or not, or ORR_NONE. */
bool find_holder(session *shell, const key_index *index, const void *value, orr_entity *holder);

/* As orr_find_range(). The sizes in `range` are filled in here. */
bool find_in_range(session *shell, const key_index *index, orr_range range, orr_results *results);

#endif

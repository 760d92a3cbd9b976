/* The Component.field=VALUE words of a command, and its closing `as name`. */
#ifndef CLI_COMMANDS_ASSIGN_H
#define CLI_COMMANDS_ASSIGN_H

#include "cli/session/session.h"

typedef struct assignment {
    const field *target;
    void *value;
} assignment;

/* What these give lasts for the command. */
typedef struct assignments {
    assignment *items;
    size_t count;
} assignments;

/* Fails for a field that the engine writes, or that is not of `within` if that is not NULL. */
bool check_assignable(const field *target, const subject *within);

/* Conditions may be on any field, and assignments on those that check_assignable() allows. */
bool read_conditions(session *shell, char **words, size_t count, assignments *read);
bool read_assignments(session *shell, char **words, size_t count, const subject *within,
                      assignments *read);

/* Gives a value for each component that is mentioned, with defaults for its other fields. */
orr_values *assign_to_defaults(session *shell, const assignments *given, size_t *count);

/* Stages all of them or none. */
bool assign_to_entity(session *shell, const assignments *given, orr_entity entity);

/* Takes `as name` off the end of `count` words, and gives the name or NULL. */
bool take_name(char **words, size_t *count, const char **name);

/* Commits unless the user began the transaction, gives the first entity `name` if that is not NULL,
 * and puts a row for each. */
bool finish_spawning(session *shell, const orr_entity *entities, size_t count, const char *name);

#endif

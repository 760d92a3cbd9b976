/* The rules for names. Each becomes a SQL table or column and a C identifier, and must suit both.
 */
#ifndef ORR_SCHEMA_NAME_H
#define ORR_SCHEMA_NAME_H

#include "base/error.h"

typedef enum orr_name_kind { ORR_NAME_COMPONENT, ORR_NAME_ARCHETYPE, ORR_NAME_FIELD } orr_name_kind;

/* Takes NULL and any bytes. Statuses: ORR_INVALID, ORR_LIMIT. */
orr_status orr_name_check(orr_name_kind kind, const char *name);

/* Whether two valid names are one to SQL, which ignores case, or to C, where a dot is written as an
 * underscore. */
bool orr_names_collide(const char *a, const char *b);

/* Copies a valid name, or NULL as an empty one, into zeroed room for the longest. */
void orr_name_copy(char *to, const char *name);

#endif

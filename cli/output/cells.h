/* A value for the explorer's page, as JSON that keeps its type and every digit.
 *
 * A scalar is a string whose first letter gives its kind: n for a number, b for a bool, e for an
 * entity, t for text, and c for the start of a longer text. No value, and no entity, is null.
 * Several scalars are an array. A list of records is {"count", "fields", "items"}, with its first
 * items as arrays of cells. */
#ifndef CLI_OUTPUT_CELLS_H
#define CLI_OUTPUT_CELLS_H

#include "cli/model/value.h"

/* `value` may be NULL. */
void add_cell(buffer *to, const value_type *type, const void *value);

#endif

/* Components as C structs. The library keeps names apart from C's keywords and from each other, so
 * a name needs only its dots turned into underscores. */
#ifndef CLI_MODEL_C_STRUCT_H
#define CLI_MODEL_C_STRUCT_H

#include "cli/model/layout.h"

typedef struct c_name {
    char text[ORR_MAX_NAME + 1];
} c_name;

c_name c_spelling(const char *name, bool in_capitals);

#define C_NAME(name) (c_spelling(name, false).text)
#define CAPITALS(name) (c_spelling(name, true).text)

/* Of one scalar. */
const char *c_type(const value_type *type);

/* A struct as a client has it: with no type of Orrery's, and without the names of some fields. */
typedef struct client_view {
    bool is_unsent[ORR_MAX_FIELDS];
} client_view;

/* The typedef, and static assertions of its layout. `client` is NULL for the server's. */
void add_c_struct(buffer *to, const component *of, const client_view *client);
void add_c_layout_checks(buffer *to, const component *of, const client_view *client);

#endif

/* Components as C structs. */
#ifndef CLI_MODEL_C_STRUCT_H
#define CLI_MODEL_C_STRUCT_H

#include "cli/model/c_names.h"

/* Of one scalar. */
const char *c_type(const value_type *type);

/* A struct as a client has it: with no type of Orrery's, and without the names of some fields. */
typedef struct client_view {
    bool is_unsent[ORR_MAX_FIELDS];
} client_view;

/* The typedef, and static assertions of its layout. `client` is NULL for the server's. */
void add_c_struct(buffer *to, c_names *names, const component *of, const client_view *client);
void add_c_layout_checks(buffer *to, c_names *names, const component *of,
                         const client_view *client);

#endif

/* A schema's names in a generated header.
 *
 * The library keeps names apart from C11's keywords and from each other, so most need only their
 * dots turned into underscores. One that is a keyword or a macro elsewhere, such as `class`, is
 * written as a macro of the header's. That is the name itself wherever it can be, and otherwise
 * `class_`. */
#ifndef CLI_MODEL_C_NAMES_H
#define CLI_MODEL_C_NAMES_H

#include "cli/model/layout.h"

typedef struct c_name {
    char text[ORR_MAX_NAME + sizeof "_NAME_" + ORR_MAX_NAME];
} c_name;

/* For a part of an identifier. */
c_name c_spelling(const char *name, bool in_capitals);

#define C_NAME(name) (c_spelling(name, false).text)
#define CAPITALS(name) (c_spelling(name, true).text)

/* The names of one header. */
typedef struct c_names {
    const char *prefix;
    const subject *subjects; /* The whole schema, from whose names a new one is kept apart. */
    size_t subject_count;
    buffer macros;
    bool has_later_keyword; /* One that compilers warn of before its standard. */
} c_names;

#define C_NAMES(its_prefix, list)                                                                  \
    ((c_names){.prefix = (its_prefix), .subjects = (list).items, .subject_count = (list).count})

/* For a whole identifier: a struct's, or a member's. */
c_name c_identifier(c_names *names, const char *name);

#define C_IDENTIFIER(names, name) (c_identifier(names, name).text)

/* Adds the macros that the identifiers so far need, and frees `names`. */
void add_c_name_macros(buffer *to, c_names *names);

#endif

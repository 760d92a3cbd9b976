/* The field types, and the words for the other choices that a record makes. */
#ifndef ORR_SCHEMA_TYPE_H
#define ORR_SCHEMA_TYPE_H

#include "base/error.h"

#include <orrery/schema.h>

typedef enum orr_geometry {
    ORR_GEOMETRY_NONE,
    ORR_GEOMETRY_POINT,
    ORR_GEOMETRY_BOX,
    ORR_GEOMETRY_SPHERE
} orr_geometry;

typedef struct orr_type {
    const char *name;
    uint32_t scalar;      /* The type of each number: ORR_F32 for ORR_VEC3F. */
    uint32_t scalar_size; /* Also the alignment. */
    uint32_t scalars;
    uint32_t dimensions; /* 2 or 3 for a type that can be spatial, else 0. */
    orr_geometry geometry;
} orr_type;

/* NULL for a number that is no type. */
const orr_type *orr_type_of(uint32_t type);

static inline bool orr_type_is_signed(uint32_t type)
{
    return type >= ORR_I8 && type <= ORR_I64;
}

static inline bool orr_type_is_float(uint32_t type)
{
    return type == ORR_F32 || type == ORR_F64;
}

typedef enum orr_choice {
    ORR_CHOICE_TYPE,
    ORR_CHOICE_STORAGE,
    ORR_CHOICE_INDEX,
    ORR_CHOICE_SPATIAL,
    ORR_CHOICE_SPACE,
    ORR_CHOICE_RULE,
    ORR_CHOICE_LIST,
    ORR_CHOICE_SEND
} orr_choice;

/* A value as a schema file spells it, "none" for no index or tree, or NULL if it is unknown. */
const char *orr_choice_word(orr_choice choice, uint32_t value);

/* The reverse. UINT32_MAX for NULL or an unknown word. */
uint32_t orr_choice_value(orr_choice choice, const char *word);

#endif

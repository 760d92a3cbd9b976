/* A field's value as a run of scalars, and each scalar as text. Needs no open database. */
#ifndef CLI_MODEL_VALUE_H
#define CLI_MODEL_VALUE_H

#include "cli/text/json.h"

#include <orrery/orrery.h>

typedef struct value_type {
    uint32_t type;       /* ORR_VEC3F */
    const char *name;    /* "vec3f" */
    uint32_t scalar;     /* ORR_F32 */
    size_t scalar_size;  /* For a string, its capacity. */
    size_t parts;        /* Scalars in one element: 3. */
    size_t scalars;      /* In the whole value, which may be an array of elements. */
    uint32_t dimensions; /* 2 or 3 for a shape, else 0. */
    /* For a list, its item; else NULL. A list is one scalar, an orr_list, which only the functions
     * of list.h take. */
    const struct component *item;
} value_type;

/* `type` must be a valid ORR_* type. */
value_type value_type_of(uint32_t type, size_t length, size_t count);

static inline size_t value_size(const value_type *type)
{
    return type->scalars * type->scalar_size;
}

static inline bool is_real(const value_type *type)
{
    return type->scalar == ORR_F32 || type->scalar == ORR_F64;
}

static inline bool is_signed(const value_type *type)
{
    return type->scalar >= ORR_I8 && type->scalar <= ORR_I64;
}

static inline bool is_numeric(const value_type *type)
{
    return type->scalar >= ORR_I8 && type->scalar <= ORR_F64;
}

/* Whether no number may be rounded on its way in. */
static inline bool is_exact(const value_type *type)
{
    return !is_real(type) && type->scalar != ORR_STRING;
}

static inline bool is_box(const value_type *type)
{
    return type->type >= ORR_AABB2F && type->type <= ORR_AABB3D;
}

static inline bool is_sphere(const value_type *type)
{
    return type->type >= ORR_SPHERE2F && type->type <= ORR_SPHERE3D;
}

static inline const char *scalar_at(const value_type *type, const void *value, size_t position)
{
    return (const char *)value + position * type->scalar_size;
}

/* The bits of any scalar but a string or a real; a signed one is extended to 64. */
uint64_t load_whole(const value_type *type, const void *scalar);
double load_real(const value_type *type, const void *scalar);
void store_whole(const value_type *type, uint64_t bits, void *scalar);
void store_real(const value_type *type, double number, void *scalar);

/* The largest value of an integer type. */
uint64_t largest_whole(const value_type *type);

/* Adds `separator` and the name of one scalar: "x", "min_y", "radius", or in an array "2" or "2_x".
 * Adds nothing for a value that is a single scalar. */
void add_part_name(buffer *to, const value_type *type, size_t position, char separator);

/* A scalar as plain text: a string as it is, and no entity as nothing. */
void add_scalar(buffer *to, const value_type *type, const void *scalar);
bool parse_scalar(const value_type *type, const char *text, void *scalar);

/* A value as it is written in JSON. NaN and the infinities, which JSON lacks, are strings. */
void add_json_value(buffer *to, const value_type *type, const void *value);

/* The reverse: one JSON value, or a flat array of them. `names` is as below. */
bool parse_json_value(const value_type *type, const json_value *given, const name_map *names,
                      void *value);

/* A value as it is written in a command. `names`, which may be NULL, resolves $name. */
bool parse_value(const value_type *type, const char *text, const name_map *names, void *value);
bool parse_entity(const char *text, const name_map *names, orr_entity *entity);

/* Whether a shape can enter a tree: finite, and not inside out. If not, `position` is the scalar
 * at fault. */
bool check_bounds(const value_type *type, const void *value, size_t *position);

bool values_equal(const value_type *type, const void *a, const void *b);

#endif

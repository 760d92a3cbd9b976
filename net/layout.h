/* The layout: the send rules, resolved against their components, and the description that a decoder
 * is made from. It never changes once it is read. */
#ifndef ORR_NET_LAYOUT_H
#define ORR_NET_LAYOUT_H

#include "base/bytes.h"

#include <orrery/schema.h>

/* What the vector code needs of a field. */
typedef struct orr_few_field {
    float step;
    float per_step;
    bool is_quaternion;
} orr_few_field;

typedef struct orr_sent_field {
    const char *name;
    uint32_t type;
    uint32_t scalar; /* The type of each of its scalars. */
    uint32_t scalar_count;
    uint32_t scalar_size;
    uint32_t offset;
    bool is_private;
    bool is_stepped;
    int exponent; /* Of its step, which is a power of two, so that rounding to it is exact. */
    double step;
    double per_step; /* 1 over that. */
    orr_few_field few;
} orr_sent_field;

typedef struct orr_sent_component {
    const char *name;
    orr_component id; /* 0 for the first, which stands for being disabled. */
    uint32_t list;    /* ORR_LIST_*, or 0. */
    uint32_t list_max;
    uint32_t size; /* Of a value or an item. */
    bool is_private;
    ORR_VEC(orr_sent_field) fields;
} orr_sent_component;

/* Zeroed, it is empty. */
typedef struct orr_layout {
    const orr_send_rule *rules;             /* That it was read from. */
    ORR_VEC(orr_sent_component) components; /* By their index on the wire. */
    uint32_t index_bits;
    orr_bytes description;
    uint32_t hash;
    uint16_t index_of[ORR_MAX_COMPONENTS + 1]; /* By id. */
} orr_layout;

/* Fills a zeroed one, which is then freed whatever the status. */
orr_status orr_layout_read(orr_heap *heap, orr_db *db, orr_layout *layout);

/* Whether each would do for the other. */
bool orr_layouts_agree(const orr_layout *a, const orr_layout *b);

void orr_layout_free(orr_layout *layout);

#endif

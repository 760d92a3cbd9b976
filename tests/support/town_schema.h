/* A schema with every part of the data model, in every storage mode. It needs no test framework, so
 * the fuzz targets share it.
 *
 * Each revision is a migration: Bag gets another name, Bag and Trail another maximum, each of their
 * items 1 more in `slot`, and Hero gains or loses Motto. */
#ifndef ORR_TESTS_TOWN_SCHEMA_H
#define ORR_TESTS_TOWN_SCHEMA_H

#include <orrery/orrery.h>

/* Every record and every item of a list of records. `target` has the component's rule. */
typedef struct Link {
    orr_entity target;
    int32_t rank;
    int32_t slot;
} Link;

/* The components, by their pinned numbers. Those with no mode here are versioned. */
enum {
    MARK = 300, /* No rule. */
    BAG,        /* A list; clear. */
    TRAIL,      /* A single_version list; clear. */
    SEEN,       /* A transient list; clear. */
    PLEDGES,    /* A list; refuse. */
    HOSTS,      /* A single_version list; destroy. */
    MOTTO,      /* Text. */
    CHAT,       /* single_version text. */
    BLOB,       /* Bytes. */
    NOISE,      /* transient bytes. */
    MEMBER,     /* Clear, and an ordered index `by_place` over `rank` and `slot`. */
    OWNED,      /* Destroy. */
    BOND,       /* Refuse. */
    AIM,        /* single_version; clear, and the same index. */
    LEASH,      /* single_version; destroy. */
    GRIP,       /* transient; refuse. */
    SEAT,       /* No rule. Its `by_place` is unique, unless `rank` is 0. */
    BADGE,      /* A tag. */
    TOWN_END,
    TOWN_KINDS = TOWN_END - MARK
};

/* The named archetypes, by their ids in a new database. Each has Mark and Bag. */
enum { FOLK = 1, HERO /* Lasting. */, TWIN /* Lasting. */, TOWN_ARCHETYPES };

enum { TOWN_MOST_LINKS = 12, TOWN_MOST_BYTES = 150 };

typedef struct town_kind {
    const char *name;
    uint32_t storage, list, rule, index;
} town_kind;

const town_kind *town_kind_of(orr_component component);

/* Of a value, or of a list's item. */
size_t town_item_size(orr_component component);
bool town_holds_links(orr_component component);
uint32_t town_list_max(orr_component component, uint32_t revision);
bool town_hero_has_motto(uint32_t revision);

extern const char *const town_archetype_names[TOWN_ARCHETYPES];

/* `revision` is the stored one or the next. */
orr_status town_register(orr_db *db, uint32_t revision);

/* The records of a revision, for orr_unpack(). They last until the next call. */
const orr_schema_desc *town_migrations(uint32_t revision);

#endif

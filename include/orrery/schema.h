/* Schema records: registering components and archetypes, migrating them, and reading them back. */
#ifndef ORRERY_SCHEMA_H
#define ORRERY_SCHEMA_H

#include <orrery/common.h>

#define ORR_MAX_NAME 63         /* Bytes in the name of anything. */
#define ORR_MAX_COMPONENTS 1023 /* The three built in among them. */
#define ORR_MAX_NAMED_ARCHETYPES 4095
#define ORR_MAX_FIELDS 256           /* In one component. */
#define ORR_MAX_COMPONENT_SIZE 16384 /* Bytes. */
#define ORR_MAX_KEY_LENGTH 256       /* Bytes in an indexed string, or in all fields of an index. */
#define ORR_MAX_INDEXES 32           /* Over several fields, in one component. */
#define ORR_MAX_INDEX_FIELDS 8
#define ORR_MAX_LIST_BYTES 16777216 /* `list_max` times the size of an item. */

/* Field types. A vec is 2 or 3 coordinates, an aabb is min then max, and a sphere is centre then
 * radius; F is float and D is double. */
enum {
    ORR_BOOL = 1,
    ORR_I8 = 2,
    ORR_I16 = 3,
    ORR_I32 = 4,
    ORR_I64 = 5,
    ORR_U8 = 6,
    ORR_U16 = 7,
    ORR_U32 = 8,
    ORR_U64 = 9,
    ORR_F32 = 10,
    ORR_F64 = 11,
    ORR_STRING = 12, /* char[length] of UTF-8. It ends at a NUL, or fills the array with none. */
    ORR_ENTITY = 13,
    ORR_QUATF = 14, /* x, y, z, w */
    ORR_MAT4F = 15, /* Column-major. */
    ORR_VEC2F = 16,
    ORR_VEC3F = 17,
    ORR_VEC2D = 18,
    ORR_VEC3D = 19,
    ORR_AABB2F = 20,
    ORR_AABB3F = 21,
    ORR_AABB2D = 22,
    ORR_AABB3D = 23,
    ORR_SPHERE2F = 24,
    ORR_SPHERE3F = 25,
    ORR_SPHERE2D = 26,
    ORR_SPHERE3D = 27
};

/* Storage modes. */
enum {
    ORR_VERSIONED = 0,      /* Written by transactions, isolated, durable at commit. */
    ORR_SINGLE_VERSION = 1, /* Also written in place; one current value, durable at the fence. */
    ORR_TRANSIENT = 2       /* As ORR_SINGLE_VERSION, but back to its defaults on reopening. */
};

enum {
    ORR_INDEX_ORDERED = 1,
    ORR_INDEX_UNIQUE = 2,
    /* Unique, but any number of entities may have the default. Over several fields, that is the
     * default of the first. */
    ORR_INDEX_UNIQUE_UNLESS_DEFAULT = 3
};

/* What destroying an entity does to one whose field refers to it. Such a field holds ORR_NONE or a
 * living entity: see orr_destroy(). */
enum {
    ORR_ON_DESTROY_CLEAR = 1,   /* The field becomes ORR_NONE. An item stays in its list. */
    ORR_ON_DESTROY_DESTROY = 2, /* The referrer is destroyed too, with its descendants. */
    ORR_ON_DESTROY_REFUSE = 3   /* The destroy is refused, unless it takes the referrer too. */
};

/* What the items of a list component are: see list.h. */
enum { ORR_LIST_RECORDS = 1, ORR_LIST_BYTES = 2, ORR_LIST_TEXT = 3 };

enum { ORR_SPATIAL_DYNAMIC = 1, ORR_SPATIAL_STATIC = 2 };
enum { ORR_SPACE_WORLD = 0, ORR_SPACE_LOCAL = 1 };

/* The library gives out arrays of these, and of orr_index_desc, so neither ever grows. */
typedef struct orr_field_desc {
    uint32_t struct_size;
    uint32_t type;
    const char *name; /* Letters, digits and underscores, not starting with a digit. */
    uint32_t offset;  /* offsetof and sizeof of the member, if the component gives its `size`. */
    uint32_t size;
    uint32_t length;           /* Of a string. Default: what `size` leaves. */
    uint32_t count;            /* Elements of a fixed array; 0 or 1 for a single value. */
    const void *default_value; /* The field's bytes, or for one string its text. Default: zeros. */
    const char *renamed_from;  /* The field's name in an earlier revision. */
    uint32_t index;            /* ORR_INDEX_* */
    uint32_t spatial;          /* ORR_SPATIAL_*, on at most one field of a component. */
    uint32_t space;            /* ORR_SPACE_* */
    union {
        uint32_t reserved;
        uint32_t on_destroy; /* ORR_ON_DESTROY_*, for an entity field. By default, none. */
    };
    double margin;        /* Scales a dynamic entry's room to move: about ten ticks' worth. */
    const char *category; /* The u32 field whose bits orr_filter.categories tests. */
} orr_field_desc;

/* ORR_FIELD(Health, points, ORR_I32, .index = ORR_INDEX_ORDERED) describes a struct's member. */
#define ORR_FIELD(...) ORR_FIELD_(__VA_ARGS__, )
#define ORR_FIELD_(owner, member, field_type, ...)                                                 \
    ORR_INITIALIZER_(orr_field_desc, .type = (field_type), .name = #member,                        \
                     .offset = offsetof(owner, member), .size = ORR_MEMBER_SIZE_(owner, member),   \
                     __VA_ARGS__)

/* An index over one or more fields, ordered by the first, then the second and so on. A look-up
 * names it as it would an indexed field. */
typedef struct orr_index_desc {
    uint32_t struct_size;
    uint32_t kind;    /* ORR_INDEX_* */
    const char *name; /* As a field's, and not that of one. */
    const char *const *fields;
    size_t field_count;
} orr_index_desc;

/* ORR_INDEX("by_slot", ORR_INDEX_UNIQUE, "owner", "slot") */
#define ORR_INDEX(index_name, index_kind, ...)                                                     \
    ORR_INITIALIZER_(orr_index_desc, .kind = (index_kind), .name = (index_name),                   \
                     .fields = ORR_NAMES_(__VA_ARGS__),                                            \
                     .field_count = ORR_NAME_COUNT_(__VA_ARGS__))

/* One stored value, in the layout that it is being migrated from. */
typedef struct orr_old_value orr_old_value;

/* Finishes one value of a migration. `value` holds what the automatic rules made of it. The
 * callback of a list of records is called for each item, and that of bytes or text never. It
 * may call only the two functions below; any status but ORR_OK abandons the migration. */
typedef orr_status orr_migrate_fn(void *context, orr_entity entity, const orr_old_value *old,
                                  void *value);

/* The revision that `old` was stored under. Threads: inside the callback. */
ORR_API uint32_t orr_old_revision(const orr_old_value *old);

/* Copies a field of `old`, by its old name and in its old type, which has `size` bytes.
 * Threads: inside the callback. Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_old_field(const orr_old_value *old, const char *name, void *out,
                                 size_t size);

typedef struct orr_component_desc {
    uint32_t struct_size;
    uint32_t revision; /* Default 1. Raise it with every change to the record. */
    const char *name;  /* As a field's, with dots allowed between the parts. */
    uint32_t storage;  /* ORR_VERSIONED, ORR_SINGLE_VERSION or ORR_TRANSIENT. */
    uint32_t size;     /* sizeof the caller's struct, to have the layout checked against it. */
    const orr_field_desc *fields; /* In the struct's order. None makes a tag. */
    size_t field_count;
    orr_component *id; /* If not NULL, receives the component's id. */
    orr_migrate_fn *migrate;
    void *migrate_context;
    /* A list has up to `list_max` items. Those of ORR_LIST_RECORDS are what `fields` and `size`
     * describe, with no index or tree. Bytes and text have neither. */
    uint32_t list; /* ORR_LIST_*. Default: ORR_LIST_RECORDS if there is a `list_max`. */
    uint32_t list_max;
    const char *renamed_from; /* The component's name in an earlier revision. */
    const orr_index_desc *indexes;
    size_t index_count;
    /* If not 0, the id that it must have, from 4 to ORR_MAX_COMPONENTS. A stored component keeps
     * its id, so another number is refused. */
    orr_component number;
    uint32_t reserved;
} orr_component_desc;

/* ORR_COMPONENT(Health, health_fields, .id = &health) describes a struct, under its own name. */
#define ORR_COMPONENT(...) ORR_COMPONENT_(__VA_ARGS__, )
#define ORR_COMPONENT_(owner, field_array, ...)                                                    \
    ORR_RECORD_((.name = #owner, .size = sizeof(owner), .fields = (field_array),                   \
                 .field_count = sizeof(field_array) / sizeof((field_array)[0])),                   \
                __VA_ARGS__)

/* ORR_TAG("Frozen", .id = &frozen) describes a component with no fields. */
#define ORR_TAG(...) ORR_TAG_(__VA_ARGS__, )
#define ORR_TAG_(tag_name, ...) ORR_RECORD_((.name = (tag_name)), __VA_ARGS__)

/* ORR_TEXT("Bio", 500, .id = &bio) describes a list of up to 500 bytes of UTF-8, and ORR_BYTES()
 * one of any bytes. */
#define ORR_TEXT(...) ORR_FLAT_LIST_(ORR_LIST_TEXT, __VA_ARGS__, )
#define ORR_BYTES(...) ORR_FLAT_LIST_(ORR_LIST_BYTES, __VA_ARGS__, )
#define ORR_FLAT_LIST_(of, list_name, max, ...)                                                    \
    ORR_RECORD_((.name = (list_name), .list = (of), .list_max = (max)), __VA_ARGS__)

enum { ORR_ARCHETYPE_LASTING = 1 };

/* An entity is of a named archetype while it has exactly these components, Parent aside. But one
 * that is spawned as a lasting archetype is of that one alone, whatever it gains, and cannot lose a
 * listed component. */
typedef struct orr_archetype_desc {
    uint32_t struct_size;
    uint32_t reserved;
    const char *name;
    const char *const *components; /* By name. */
    size_t component_count;
    orr_archetype *id; /* If not NULL, receives the archetype's id. */
    uint32_t flags;    /* ORR_ARCHETYPE_LASTING */
    uint32_t revision; /* Default 1. Raise it with every change to a lasting archetype. */
} orr_archetype_desc;

/* ORR_ARCHETYPE("Tank", &tank, "Health", "LocalTransform") */
#define ORR_ARCHETYPE(archetype_name, id_pointer, ...)                                             \
    ORR_INITIALIZER_(orr_archetype_desc, .name = (archetype_name),                                 \
                     .components = ORR_NAMES_(__VA_ARGS__),                                        \
                     .component_count = ORR_NAME_COUNT_(__VA_ARGS__), .id = (id_pointer))

/* ORR_LASTING("Player", 1, &player, "Account", "LocalTransform") is at revision 1. */
#define ORR_LASTING(archetype_name, its_revision, id_pointer, ...)                                 \
    ORR_INITIALIZER_(orr_archetype_desc, .name = (archetype_name),                                 \
                     .components = ORR_NAMES_(__VA_ARGS__),                                        \
                     .component_count = ORR_NAME_COUNT_(__VA_ARGS__), .id = (id_pointer),          \
                     .flags = ORR_ARCHETYPE_LASTING, .revision = (its_revision))

enum { ORR_SEND_ALL = 1, ORR_SEND_OWNER = 2, ORR_SEND_NOBODY = 3 };

/* What clients are sent of a component, which may be a built-in one, or of one of its fields. A
 * component with no rule is not sent. A field's rule needs one for its component, and may only
 * narrow who gets it. In a list, a field goes to all who get the list, or to nobody. The library
 * gives out arrays of these, so it never grows. */
typedef struct orr_send_rule {
    const char *component;
    const char *field; /* NULL for the component. */
    uint32_t to;       /* ORR_SEND_*. Default: all, or for a field, as its component. */
    uint32_t reserved;
    /* For floating-point numbers: clients' are at most half of this off. From 2^-60 to 2^60.
     * Default: exact, or for a field, as its component. */
    double step;
} orr_send_rule;

/* ORR_SEND("Health"), or ORR_SEND("LocalTransform", .field = "position", .step = 0.01) */
#define ORR_SEND(...) ORR_SEND_(__VA_ARGS__, )
#define ORR_SEND_(component_name, ...)                                                             \
    ORR_BRACES_(orr_send_rule, .component = (component_name), __VA_ARGS__)

/* One line of a migration's plan. It and its texts last for the callback. */
typedef struct orr_plan_step {
    uint32_t struct_size;
    uint32_t loses_data; /* 1 if the step needs ORR_SCHEMA_ALLOW_LOSS. */
    const char *subject; /* "Wallet", "Wallet.gold" or an archetype's name. */
    const char *change;  /* In words: "widen from i32 to i64". */
    uint64_t entities;   /* How many it touches. */
} orr_plan_step;

/* Neither may call the library. Progress returns false to cancel. */
typedef void orr_plan_fn(void *context, const orr_plan_step *step);
typedef bool orr_progress_fn(void *context, uint64_t done, uint64_t total);

enum {
    ORR_SCHEMA_DRY_RUN = 1,    /* Report the plan, lossy steps included, and change nothing. */
    ORR_SCHEMA_ALLOW_LOSS = 2, /* Consent to drop or narrow fields and to drop components. */
    /* Drop the components, archetypes and send rules that are not listed. The cluster library's
     * components, whose names start with "orrery.cluster.", stay. */
    ORR_SCHEMA_COMPLETE = 4
};

typedef struct orr_schema_desc {
    uint32_t struct_size;
    uint32_t flags; /* ORR_SCHEMA_* */
    const orr_component_desc *components;
    size_t component_count;
    const orr_archetype_desc *archetypes;
    size_t archetype_count;
    orr_plan_fn *plan;
    orr_progress_fn *progress;
    void *context; /* For `plan` and `progress`. */
    /* These replace all stored rules of the components that they name, and need no revision.
     * ORR_SEND_NOBODY removes a component's. Other stored rules follow renames and drops. */
    const orr_send_rule *send_rules;
    size_t send_rule_count;
} orr_schema_desc;

/* Registers records, all or none, and returns once they are durable. A record that is stored
 * already changes nothing, and is accepted by a read-only database too. A higher revision, or a
 * changed archetype, migrates the stored entities and keeps their ids.
 * After ORR_IO or ORR_FULL, only reopening shows whether the records were stored.
 * Threads: exclusive.
 * Statuses: ORR_SCHEMA for an older revision, a changed record under the same one, or a migration
 * that could make a private field public and gives no send rules for its component; ORR_NOT_FOUND,
 * ORR_WOULD_LOSE, ORR_DUPLICATE, ORR_BUSY for a migration while a transaction or command buffer is
 * open, ORR_CANCELLED, ORR_LIMIT, ORR_READ_ONLY, ORR_IO, ORR_FULL, or a callback's own. */
ORR_API orr_status orr_register(orr_db *db, const orr_schema_desc *schema);

/* Reflection. Threads: any. What the descriptions point to lasts until orr_close(). */

/* Names are matched exactly. Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_component_find(orr_db *db, const char *name, orr_component *component);
ORR_API orr_status orr_archetype_find(orr_db *db, const char *name, orr_archetype *archetype);

/* The next id above `after`, starting from 0, or 0 at the end. */
ORR_API orr_component orr_component_next(orr_db *db, orr_component after);
ORR_API orr_archetype orr_archetype_next(orr_db *db, orr_archetype after);

/* A component's `fields` comes back NULL: ask for each by its position, from 0. Its `size` and
 * fields are an item's if it is a list, so 1 and none for bytes or text. A field comes back with
 * its offset, size, a count of at least 1, and its default's bytes. Statuses: ORR_NOT_FOUND.
 */
ORR_API orr_status orr_component_describe(orr_db *db, orr_component component,
                                          orr_component_desc *desc);
ORR_API orr_status orr_field_describe(orr_db *db, orr_component component, size_t position,
                                      orr_field_desc *desc);
ORR_API orr_status orr_archetype_describe(orr_db *db, orr_archetype archetype,
                                          orr_archetype_desc *desc);

/* The send rules of the components that are sent, by component's name, each one's own rule first
 * and then its fields' in their order. `to` is never 0. The array is another only if they change,
 * and NULL if there are none. */
ORR_API orr_status orr_get_send_rules(orr_db *db, const orr_send_rule **rules, size_t *count);

typedef struct orr_type_info {
    uint32_t struct_size;
    uint32_t scalar;     /* The type of each number: ORR_F32 for ORR_VEC3F. */
    const char *name;    /* "vec3f". Static. */
    uint32_t scalars;    /* How many numbers: 3 for ORR_VEC3F. */
    uint32_t size;       /* Bytes; for a string, 1. */
    uint32_t dimensions; /* 2 or 3 for a type that can be spatial, else 0. */
    uint32_t reserved;
} orr_type_info;

/* Types are numbered from 1 without gaps. Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_type_describe(uint32_t type, orr_type_info *info);

/* One revision that a component has had. It and its texts last for the callback. */
typedef struct orr_revision {
    uint32_t struct_size;
    uint32_t is_live;                    /* 1 for the revision in use. */
    const orr_component_desc *component; /* With its `fields`. */
    int64_t registered_at;               /* Seconds since 1970. */
} orr_revision;

typedef void orr_revision_fn(void *context, const orr_revision *revision);

/* Lists the catalog's revisions, oldest first. The callback must not call the library.
 * Threads: any. Statuses: ORR_IO, ORR_CORRUPT, ORR_BUSY. */
ORR_API orr_status orr_visit_revisions(orr_db *db, orr_revision_fn *callback, void *context);

#endif

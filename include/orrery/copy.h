/* Copying a subtree, and packing it for another database.
 *
 * A copy has new ids, and the same components, values, lasting archetypes, inner parent links and
 * disabled entities. Each entity field that refers into the subtree refers into the copy. A unique
 * key is copied too, so change it before the commit.
 *
 * The thread rules and statuses of txn.h and commands.h apply. Running out of memory half way fails
 * the transaction, as it does for orr_destroy(). */
#ifndef ORRERY_COPY_H
#define ORRERY_COPY_H

#include <orrery/commands.h>
#include <orrery/schema.h>

enum {
    ORR_COPY_ENABLE = 1,    /* The new root is not itself disabled: this makes use of a prefab. */
    ORR_COPY_DETACH = 2,    /* It has no parent. It keeps its LocalTransform. */
    ORR_COPY_ALLOW_LOSS = 4 /* Unpacking may drop and narrow what this schema has no room for. */
};

/* What becomes of a reference that points out of the subtree. */
enum { ORR_OUTSIDE_KEEP = 1, ORR_OUTSIDE_CLEAR = 2, ORR_OUTSIDE_REFUSE = 3 };

/* Replaces `*entity`, which is outside the subtree, with what the copies refer to. It is asked once
 * about each, before anything is staged, and may use `txn`, but not to destroy. Any status but
 * ORR_OK ends the call. */
typedef orr_status orr_outside_fn(void *context, orr_txn *txn, orr_entity *entity);

typedef struct orr_copy_options {
    uint32_t struct_size;
    uint32_t flags; /* ORR_COPY_* */
    /* Of the new root. By default a copy has the original's, unless that would undo
     * ORR_COPY_ENABLE, and what is unpacked has none. */
    orr_entity parent;
    /* ORR_OUTSIDE_*. By default a copy keeps them. Unpacking refuses them, since an id means
     * something else in another database. */
    uint32_t outside;
    uint32_t reserved;
    orr_outside_fn *map; /* If not NULL, it decides in place of `outside`. */
    void *context;
    /* For unpacking, or NULL: records whose `migrate` callbacks finish the values of older
     * revisions, as they would in orr_register(). They are given the packed ids. A record that was
     * registered with a callback must be among them. */
    const orr_schema_desc *migrations;
} orr_copy_options;

/* Stages `count` copies of `root` and its descendants. `options` may be NULL. `copies`, if not
 * NULL, receives the id of each new root. Statuses: ORR_LIMIT, and a callback's own. */
ORR_API orr_status orr_copy(orr_txn *txn, orr_entity root, size_t count,
                            const orr_copy_options *options, orr_entity *copies);

/* Records one copy, of the subtree as playback finds it. `placeholder` stands for the new root, as
 * for a spawn, and `options->parent` may be one too. A `map` is refused. */
ORR_API orr_status orr_commands_copy(orr_commands *commands, orr_entity root,
                                     const orr_copy_options *options, orr_entity *placeholder);

#define ORR_MAX_PARCEL_BYTES 268435456 /* Of a parcel, and of the values that it unpacks to. */
#define ORR_MAX_PARCEL_ENTITIES 1048576
#define ORR_MAX_PARCEL_DEPTH 4096 /* Ancestors of any entity in it. */
#define ORR_MAX_PARCEL_SETS 4096  /* Different sets of components. */

/* Left as ORR_INIT(orr_parcel), it grows to fit, keeps its memory for the next call, and is given
 * back with orr_parcel_free(). */
typedef struct orr_parcel {
    uint32_t struct_size;
    uint32_t reserved;
    const void *bytes;
    size_t size;
    size_t entities;
    void *memory; /* The library's own. */
} orr_parcel;

/* Packs `root` and its descendants with their schema records, less their transient values. A parcel
 * can be stored, and every later release reads it.
 * Statuses: ORR_LIMIT, and ORR_INVALID for a value written in place that orr_set() would refuse. */
ORR_API orr_status orr_pack(orr_txn *txn, orr_entity root, orr_parcel *parcel);

/* Before or after orr_close(). It can then be used again. NULL is harmless. Threads: owner. */
ORR_API void orr_parcel_free(orr_parcel *parcel);

/* Stages a copy of a packed subtree, from any bytes. Components and archetypes are matched by name,
 * and older revisions are converted as by a migration. `root`, if not NULL, receives the new id.
 * Statuses: ORR_CORRUPT, ORR_NEWER_FORMAT, ORR_LIMIT, ORR_WOULD_LOSE, a callback's own, and
 * ORR_SCHEMA for a revision that is newer than this database's or differs from it. */
ORR_API orr_status orr_unpack(orr_txn *txn, const void *bytes, size_t size,
                              const orr_copy_options *options, orr_entity *root);

#endif

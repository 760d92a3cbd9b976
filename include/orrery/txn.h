/* Transactions: staged changes that commit whole, over a snapshot.
 *
 * A transaction sees which entities exist, their components, their parents and their versioned
 * values as of its beginning, plus its own changes. In-place values (single_version, transient) are
 * always the current ones. A staging call that is refused leaves the transaction as it was. If
 * a call that changes many entities, such as orr_destroy(), runs out of memory or into a limit half
 * way, every later call gives that status, and nothing is committed.
 *
 * Threads: owner, for every call that takes an orr_txn. Reading an in-place value waits while
 * another thread's iteration writes it, and is refused with ORR_ITERATING on a thread that has an
 * iteration open, where orr_batch_txn() serves instead.
 *
 * Statuses: every such call may return ORR_TOO_OLD; one that takes an entity, ORR_NO_ENTITY; one
 * that takes a component or an archetype, ORR_NOT_FOUND if that is not registered; one that stages,
 * ORR_READ_ONLY. */
#ifndef ORRERY_TXN_H
#define ORRERY_TXN_H

#include <orrery/common.h>

enum {
    ORR_TXN_READ_ONLY = 16,
    ORR_TXN_VALIDATE_READS = 32, /* Conflict too if a versioned value that was read has changed. */
    ORR_TXN_DURABLE = 64,        /* Commit waits for the disk, whatever the database's default. */
    ORR_TXN_ASYNC = 128,         /* Commit returns at once, whatever the database's default. */
    /* Conflict too if any answer that it was given from versioned data would now be another: a
     * read, a look-up, a search or an iteration, and what they did not find. */
    ORR_TXN_SERIALIZABLE = 256
};

typedef struct orr_txn_options {
    uint32_t struct_size;
    uint32_t flags;        /* ORR_TXN_* */
    uint32_t max_attempts; /* For orr_transact(). Default 100. */
    uint32_t reserved;
} orr_txn_options;

/* `options` may be NULL. On a read-only database every transaction is read-only.
 * Threads: any. The handle lasts until its commit or rollback. */
ORR_API orr_status orr_txn_begin(orr_db *db, const orr_txn_options *options, orr_txn **txn);

/* Applies all of the changes or none, and ends the transaction whatever the status. `sequence`, if
 * not NULL, receives the number to pass to orr_wait_durable().
 * A unique key that another transaction took since the snapshot is a conflict too.
 * Threads: owner. If anything but versioned values changed, also exclusive.
 * Statuses: ORR_CONFLICT, ORR_TOO_OLD, ORR_DUPLICATE, ORR_REFERENCED, ORR_LIMIT,
 * ORR_ITERATING. After ORR_IO or
 * ORR_FULL the commit may be visible, and only reopening shows whether it was stored. */
ORR_API orr_status orr_txn_commit(orr_txn *txn, uint64_t *sequence);

/* Discards the changes and ends the transaction. NULL is harmless, and so is one that has ended, as
 * by a failed commit. Threads: owner. */
ORR_API void orr_txn_rollback(orr_txn *txn);

/* Must not commit or roll back `txn`. Any status but ORR_OK, such as ORR_USER, rolls it back. */
typedef orr_status orr_txn_fn(void *context, orr_txn *txn);

/* Runs `body` in a transaction and commits, again from the start after ORR_CONFLICT or ORR_TOO_OLD.
 * Threads: any. Statuses: those of `body` and of orr_txn_commit(). */
ORR_API orr_status orr_transact(orr_db *db, const orr_txn_options *options, orr_txn_fn *body,
                                void *context, uint64_t *sequence);

/* Stages an entity with the default values of a named archetype, or with no components for 0.
 * Its id is final at once. Statuses: ORR_LIMIT. */
ORR_API orr_status orr_spawn(orr_txn *txn, orr_archetype archetype, orr_entity *entity);

/* An array of one component's values, each of `size` bytes. */
typedef struct orr_values {
    orr_component component;
    uint32_t size;
    const void *values;
} orr_values;

/* Stages `count` entities, with values from `columns` and defaults for the archetype's other
 * components. `entities`, if not NULL, receives their ids. Statuses: ORR_LIMIT. */
ORR_API orr_status orr_spawn_many(orr_txn *txn, orr_archetype archetype, size_t count,
                                  const orr_values *columns, size_t column_count,
                                  orr_entity *entities);

enum { ORR_KEEP_CHILDREN = 1 /* Detach the children, where they stand. */ };

/* Stages the end of an entity and, without ORR_KEEP_CHILDREN, of all its descendants, and applies
 * the on_destroy rules of the fields that refer to them. For an in-place field, and for a reference
 * that another transaction makes meanwhile, the rule is applied by the commit. That conflicts if it
 * would destroy an entity which has changed since the snapshot.
 * Statuses: ORR_REFERENCED, and ORR_INVALID if a child that is kept would have a pose that is not
 * finite. */
ORR_API orr_status orr_destroy(orr_txn *txn, orr_entity entity, uint32_t flags);

/* Stages a new component, with its defaults if `value` is NULL and `size` 0.
 * Statuses: ORR_EXISTS, ORR_LIMIT. */
ORR_API orr_status orr_add(orr_txn *txn, orr_entity entity, orr_component component,
                           const void *value, size_t size);

/* Stages the removal of a component that the entity has.
 * Statuses: ORR_NO_COMPONENT, ORR_LIMIT, and ORR_INVALID for one that its lasting archetype lists.
 */
ORR_API orr_status orr_remove(orr_txn *txn, orr_entity entity, orr_component component);

/* Stages a value of a component that the entity has. Refused with ORR_INVALID: a wrong size, NaN,
 * infinite or inverted bounds, a NaN key, a string that is not UTF-8, a bool above 1, a
 * placeholder. Statuses: ORR_NO_COMPONENT, ORR_LIMIT for a list past its maximum, and
 * ORR_NO_ENTITY also if a field with an on_destroy rule refers to an entity that is not alive. */
ORR_API orr_status orr_set(orr_txn *txn, orr_entity entity, orr_component component,
                           const void *value, size_t size);

/* Copies a value out. With `value` NULL and `size` 0 it only tells, by ORR_OK, ORR_NO_COMPONENT or
 * ORR_NO_ENTITY, whether the entity has the component. */
ORR_API orr_status orr_get(orr_txn *txn, orr_entity entity, orr_component component, void *value,
                           size_t size);

/* Gives the number of an entity's components, and unless `components` is NULL lists them in id
 * order. Also the way to ask whether an entity is alive. Statuses: ORR_OVERFLOW. */
ORR_API orr_status orr_components_of(orr_txn *txn, orr_entity entity, orr_component *components,
                                     size_t capacity, size_t *count);

/* Gives an entity's lasting archetype, or else the named one of lowest id that it is of, or 0. */
ORR_API orr_status orr_archetype_of(orr_txn *txn, orr_entity entity, orr_archetype *archetype);

#endif

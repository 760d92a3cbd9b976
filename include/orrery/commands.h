/* Command buffers: changes recorded during an iteration and played back after it.
 *
 * Playback is one asynchronous commit, in order of system, sort key, chunk and recording. It gives
 * what a transaction with the same steps would. A command that would fail that transaction is
 * skipped and reported, and the rest go on: one on a dead entity or a missing component, one that
 * breaks a constraint, and one that would overwrite or destroy versioned data that was committed
 * since the buffer or its iteration began.
 *
 * Unique keys are judged on the end state. A spawn whose key or target is refused is withdrawn,
 * with the commands on it and the links to it, as one skip.
 *
 * Threads: owner, for every call that takes an orr_commands. Recording never waits.
 * Statuses: recording checks values as orr_set() does, and may return ORR_NOT_FOUND. A failure in
 * the buffer of a batch also fails that iteration. Under ORR_OPEN_SKIP_INVALID a bad value of the
 * right size gives ORR_OK, and is skipped at playback, with its spawn if it has one. */
#ifndef ORRERY_COMMANDS_H
#define ORRERY_COMMANDS_H

#include <orrery/query.h>
#include <orrery/txn.h>

typedef struct orr_commands orr_commands;

/* The buffer of an iteration or a chunk system, which the next orr_sync() or fence plays back. It
 * lasts until the next batch. NULL for an iteration in a transaction or on a read-only database. */
ORR_API orr_commands *orr_batch_commands(orr_batch *batch);

/* Starts a buffer of the caller's own. Threads: any. The handle lasts until it is played or
 * discarded, and keeps old versions alive as a transaction does. Statuses: ORR_READ_ONLY. */
ORR_API orr_status orr_commands_begin(orr_db *db, orr_commands **commands);

/* Ends a buffer of the caller's own without playing it. NULL is harmless. */
ORR_API void orr_commands_discard(orr_commands *commands);

/* Sets the sort key of the commands that follow. In a batch it starts as the chunk's index in the
 * query, and otherwise as 0. */
ORR_API void orr_commands_sort_key(orr_commands *commands, uint64_t key);

/* `placeholder` stands for the new entity, in commands and in entity fields of their values, until
 * playback. It is no id anywhere else: a transaction refuses it, and it must not be written in
 * place. */
ORR_API orr_status orr_commands_spawn(orr_commands *commands, orr_archetype archetype,
                                      orr_entity *placeholder);

/* As the calls of txn.h and hierarchy.h, but more lenient about adds. Adding a component that the
 * entity has sets its value, or with none given leaves it. An add or a remove does not conflict
 * over the entity's other components, and no command conflicts over an in-place one. */
ORR_API orr_status orr_commands_destroy(orr_commands *commands, orr_entity entity, uint32_t flags);
ORR_API orr_status orr_commands_add(orr_commands *commands, orr_entity entity,
                                    orr_component component, const void *value, size_t size);
ORR_API orr_status orr_commands_remove(orr_commands *commands, orr_entity entity,
                                       orr_component component);
ORR_API orr_status orr_commands_set(orr_commands *commands, orr_entity entity,
                                    orr_component component, const void *value, size_t size);
ORR_API orr_status orr_commands_reparent(orr_commands *commands, orr_entity entity,
                                         orr_entity parent, uint32_t flags);

#define ORR_MAX_ARGUMENT 1048576 /* Bytes. */

/* Records a transaction, for a step that must check or build on the newest values. At playback
 * `body` is called with a copy of `argument`, or NULL if `size` is 0, and sees all commands before
 * it. It applies whole, or if it gives any status but ORR_OK, is one skip.
 *
 * The body runs while playback holds the database, so it may use only the transaction that it is
 * given, in which no placeholder is an id. It should have no other effects: a playback that fails
 * calls it again. A plain command from another system, or another chunk, does not overwrite or
 * destroy the versioned data that it wrote, but is skipped with ORR_CONFLICT. So put a destroy that
 * must go with the body's changes inside the body.
 *
 * Earlier unique keys are judged before it runs, and its own when it returns. After it, a key that
 * is refused to an earlier spawn skips only that command. Statuses: ORR_LIMIT. */
ORR_API orr_status orr_commands_transact(orr_commands *commands, orr_txn_fn *body,
                                         const void *argument, size_t size);

/* A command that was not applied. It and its texts last for the callback. */
typedef struct orr_skip {
    uint32_t struct_size;
    uint32_t reason;    /* The orr_status that a transaction would have got. */
    orr_entity entity;  /* ORR_NONE for a transaction, or a placeholder that has no id. */
    const char *system; /* "" outside a system. */
    const char *message;
} orr_skip;

/* Called at the end of playback, on its thread, and must not call the library. */
typedef void orr_skip_fn(void *context, const orr_skip *skip);

/* Sends skipped commands to `callback`, in place of warnings; NULL undoes that. Threads: exclusive.
 */
ORR_API orr_status orr_on_skip(orr_db *db, orr_skip_fn *callback, void *context);

typedef struct orr_playback {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t commands; /* Recorded. */
    uint64_t skipped;
    uint64_t sequence; /* For orr_wait_durable(). */
    /* Sets that replaced a versioned value which an earlier command had given an existing entity.
     * The later wins, so each may be a lost update. A warning names the first. */
    uint64_t overwritten;
} orr_playback;

/* Plays a buffer of the caller's own, and ends it unless the status is ORR_ITERATING. `playback`
 * may be NULL. Threads: owner, exclusive. Statuses: ORR_LIMIT, ORR_IO, ORR_FULL. */
ORR_API orr_status orr_commands_play(orr_commands *commands, orr_playback *playback);

/* A sync point: plays the buffers of all closed iterations. After a failure they are kept for the
 * next. `playback` may be NULL. Threads: exclusive. Statuses: ORR_LIMIT, ORR_IO, ORR_FULL. */
ORR_API orr_status orr_sync(orr_db *db, orr_playback *playback);

#endif

/* One playback: command buffers staged into one transaction, which has sole access from its
 * start to its commit.
 *
 * Recorded transactions cut the commands into segments. txn/commands/playback.c puts the commands
 * in order, and plays a segment again if its unique keys refuse any; the files below play one
 * command. */
#ifndef ORR_TXN_COMMANDS_PLAY_H
#define ORR_TXN_COMMANDS_PLAY_H

#include "txn/commands/claims.h"
#include "txn/state/conflict.h"

typedef struct orr_play {
    orr_command_buffer *const *buffers;
    size_t buffer_count;
    orr_transaction *txn;
    bool claims_keys;           /* As any of the buffers does. */
    uint32_t segment;           /* From 1. */
    orr_command_buffer *buffer; /* Of the command being played. */
    uint64_t author;            /* Likewise: which chunk of which system recorded it. */
    orr_skips skips;
    orr_claims claims;
    ORR_VEC(orr_buffered_spawn *)
    staged_spawns;        /* Each time that one was staged, if it `claims_keys`. */
    orr_vec64 copied_ids; /* Likewise, those of the copies in this round of a segment, */
    orr_vec64 spent_ids;  /* and in the rounds that were taken back. */
    orr_child_list_changes child_lists;
    /* From an orr_aspect_code() to the `author` of the first recorded transaction that wrote it.
     * ORR_STRUCTURE stands for any aspect that is versioned. */
    orr_map transacted;
    orr_bytes value; /* Working memory, aligned for any type. */
    orr_bytes old_value;
} orr_play;

static inline void orr_play_enter_run(orr_play *play, const orr_command_run *run)
{
    play->buffer = run->buffer;
    play->author = run->buffer->rank << 32 | run->chunk;
}

/* Each of these counts a skip where the command cannot apply. A failure is the whole playback's. */

/* In txn/commands/play_command.c: plays the commands of a run from `*offset` on, and stops at its
 * end or at a recorded transaction. */
orr_status orr_play_commands(orr_play *play, const orr_command_run *run, size_t *offset);

/* In txn/commands/play_spawn.c: the spawn that a placeholder stands for in this playback, or NULL.
 */
orr_buffered_spawn *orr_play_spawn_of(const orr_play *play, orr_entity placeholder);

/* For orr_play_resolve(). */
orr_status orr_play_resolve_placeholder(orr_play *play, orr_entity *entity);

/* Turns a placeholder into an id, and leaves any other as it is. It counts no skip. */
static inline orr_status orr_play_resolve(orr_play *play, orr_entity *entity)
{
    return *entity & ORR_PLACEHOLDER ? orr_play_resolve_placeholder(play, entity) : ORR_OK;
}

/* Plays the stretch of spawns that starts at `*offset` with `first`. */
orr_status orr_play_spawns(orr_play *play, const orr_command_run *run, orr_entity first,
                           size_t *offset);

/* Refuses the spawns that are given an invalid value in a run, before any is played. */
orr_status orr_refuse_invalid_spawns(orr_play *play, const orr_command_run *run);

/* In txn/commands/play_transaction.c. */
orr_status orr_play_transaction(orr_play *play, const orr_command *command);

#endif

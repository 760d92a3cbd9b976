/* Command buffers: how they are recorded, queued and played back. A buffer belongs to one thread
 * until it is queued, and from then on to whoever has sole access. */
#ifndef ORR_TXN_COMMANDS_COMMANDS_H
#define ORR_TXN_COMMANDS_COMMANDS_H

#include "txn/state/iteration.h"
#include "txn/transactions.h"

#include <orrery/commands.h>

typedef struct orr_command_buffer orr_command_buffer;

typedef enum orr_command_kind {
    ORR_COMMAND_SPAWN,
    ORR_COMMAND_DESTROY,
    ORR_COMMAND_ADD,
    ORR_COMMAND_REMOVE,
    ORR_COMMAND_SET,
    ORR_COMMAND_REPARENT,
    ORR_COMMAND_SPLICE,
    ORR_COMMAND_DISABLE, /* Or with no flags, enable. */
    ORR_COMMAND_COPY,
    ORR_COMMAND_TRANSACT,
    ORR_COMMAND_INVALID /* One whose value was refused, under ORR_OPEN_SKIP_INVALID. */
} orr_command_kind;

/* Followed by `size` bytes, padded to 8: a value, a parent, one of the two structs below, a body
 * and then its argument, or the message of a refusal, whose status is in `flags`. */
typedef struct orr_command {
    orr_entity entity;
    uint8_t kind;
    uint8_t flags;
    uint16_t component;
    uint32_t size;
} orr_command;

/* What a list is given, by a splice, a set or an add. The items follow. */
typedef struct orr_recorded_splice {
    size_t at;
    size_t removed;
} orr_recorded_splice;

typedef struct orr_recorded_copy {
    orr_entity root;
    orr_entity parent;
    uint32_t flags;
    uint32_t outside;
} orr_recorded_copy;

/* Consecutive commands with one sort key, from one chunk. */
typedef struct orr_command_run {
    uint64_t sort_key;
    size_t chunk;
    size_t start; /* Offsets into the buffer's bytes. */
    size_t end;
    orr_command_buffer *buffer;
} orr_command_run;

/* The command at `*offset` of a buffer's bytes, which moves on to the next. */
static inline const orr_command *orr_command_at(const uint8_t *bytes, size_t *offset)
{
    const orr_command *command = (const orr_command *)(bytes + *offset);
    *offset += sizeof *command + ORR_ROUND_UP(command->size, (size_t)8);
    return command;
}

/* What a placeholder stands for. */
typedef struct orr_buffered_spawn {
    union {
        orr_table *table;
        size_t copy; /* Where its orr_recorded_copy is in the buffer's bytes. */
    };
    orr_entity entity; /* ORR_NONE until playback first needs it. */
    uint32_t segment;  /* Of playback, in which it was staged; 0 while it is not. */
    bool is_copy;
} orr_buffered_spawn;

typedef ORR_VEC(orr_command_buffer *) orr_buffer_list;

/* All the buffers of one database. */
typedef struct orr_command_queue {
    /* Fixed. */
    orr_heap *heap;
    const orr_logger *logger;
    orr_locks *locks;
    orr_versions *versions;
    orr_durability *durability;
    orr_transactions *transactions;
    bool skips_invalid;
    pthread_mutex_t mutex; /* Guards the members down to `ranks`. */
    orr_buffer_list all;   /* The first `open` are in use, and the rest kept for reuse. */
    size_t open;
    orr_buffer_list queued; /* For the next sync point. Has room for all of the iterations'. */
    orr_handle_table handles;
    uint32_t serials;
    uint64_t ranks;

    /* With sole access. */
    orr_skip_fn *on_skip;
    void *skip_context;
    orr_playback totals; /* The counts since they were last taken. */
    ORR_VEC(orr_command_run) runs;
} orr_command_queue;

struct orr_command_buffer {
    orr_command_queue *queue;
    orr_state *state;
    orr_handle *handle; /* The caller's orr_commands, until it is queued or played. */
    size_t position;    /* In the queue's list of all. */
    uint32_t serial;
    bool is_own;       /* The caller's, not a batch's. */
    bool has_snapshot; /* It keeps the history that its versioned writes are checked against. */
    bool writes_versioned;
    bool claims_keys; /* A command may give an entity a unique key, or a spawn a dead target. */
    bool has_copies;
    bool has_invalid;
    bool was_played; /* By a playback that may have failed. */
    bool run_is_open;
    uint64_t sort_key;
    size_t chunk;
    uint64_t rank; /* Of its system or iteration among those queued. */
    size_t count;
    orr_bytes bytes;
    ORR_VEC(orr_command_run) runs;
    ORR_VEC(orr_buffered_spawn) spawns;
    orr_snapshot snapshot;
    orr_failure *failure; /* Of its iteration, while that is open. */
    char system[ORR_MAX_NAME + 1];
};

/* Finds the buffer behind a handle, for the public function `call`. */
static inline orr_status orr_commands_resolve(orr_commands *handle, const char *call,
                                              orr_command_buffer **commands)
{
    *commands = orr_handle_object(handle, call, "commands");
    return ORR_LIKELY(*commands != NULL) ? orr_refuse_in_hook((*commands)->queue->heap, call)
                                         : ORR_INVALID;
}

static inline orr_commands *orr_commands_handle(const orr_command_buffer *commands)
{
    return (orr_commands *)commands->handle;
}

/* Ends the caller's handle, so that nothing more is recorded. */
void orr_commands_seal(orr_command_buffer *commands);

/* `queue` is zeroed but for its fixed members. */
void orr_command_queue_init(orr_command_queue *queue);
void orr_command_queue_free(orr_command_queue *queue);

/* With exclusive access: frees the buffers that are kept for reuse. */
void orr_command_queue_trim(orr_command_queue *queue);

/* How many buffers are being recorded or are queued. */
size_t orr_command_queue_open(orr_command_queue *queue);

/* orr_commands_begin(). */
orr_status orr_commands_open_own(orr_command_queue *queue, orr_commands **handle);

/* A buffer for one worker of an open iteration. A failure to record is also kept in `failure`. */
orr_status orr_commands_open(orr_command_queue *queue, const char *system, orr_failure *failure,
                             orr_command_buffer **commands);

/* The commands that follow are of the iteration's chunk `chunk`, which is also their sort key. */
static inline void orr_commands_enter_chunk(orr_command_buffer *commands, size_t chunk)
{
    commands->sort_key = commands->chunk = chunk;
    commands->run_is_open = false;
}

/* Queues a buffer while `iteration` is still open: after all that are queued, or beside `sibling`,
 * another worker's buffer of the same system. */
void orr_commands_submit(orr_command_buffer *commands, const orr_command_buffer *sibling,
                         const orr_iteration *iteration);

/* With no lock: ends a buffer that is not queued. */
void orr_commands_close(orr_command_buffer *commands);

/* With the latch held: the same. */
void orr_commands_recycle(orr_command_buffer *commands);

/* With sole access: plays the queued buffers, and ends them unless it fails. */
orr_status orr_commands_play_queued(orr_command_queue *queue, orr_playback *playback);

/* With sole access: the counts of all playbacks since the last call. */
orr_playback orr_commands_take_totals(orr_command_queue *queue);

/* With no lock: orr_on_skip(). */
orr_status orr_commands_on_skip(orr_command_queue *queue, orr_skip_fn *callback, void *context);

/* With no lock: orr_sync(). */
orr_status orr_commands_sync(orr_command_queue *queue, orr_playback *playback);

#endif

/* Opening command buffers, and keeping them until playback. */
#include "txn/commands/commands.h"

enum { KEPT_BYTES = 4 << 20, KEPT_BUFFERS = 256 };

void orr_command_queue_init(orr_command_queue *queue)
{
    pthread_mutex_init(&queue->mutex, NULL);
}

static void free_buffer(orr_command_buffer *commands)
{
    ORR_VEC_FREE(&commands->bytes);
    ORR_VEC_FREE(&commands->runs);
    ORR_VEC_FREE(&commands->spawns);
    orr_free(commands);
}

void orr_command_queue_free(orr_command_queue *queue)
{
    for (size_t at = 0; at < queue->all.count; at++) {
        free_buffer(queue->all.items[at]);
    }
    ORR_VEC_FREE(&queue->all);
    ORR_VEC_FREE(&queue->queued);
    ORR_VEC_FREE(&queue->runs);
    orr_handle_table_free(&queue->handles);
    pthread_mutex_destroy(&queue->mutex);
}

void orr_command_queue_trim(orr_command_queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    while (queue->all.count > queue->open) {
        free_buffer(queue->all.items[--queue->all.count]);
    }
    pthread_mutex_unlock(&queue->mutex);
    ORR_VEC_FREE(&queue->runs);
}

size_t orr_command_queue_open(orr_command_queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    const size_t open = queue->open;
    pthread_mutex_unlock(&queue->mutex);
    return open;
}

static orr_status take_buffer(orr_command_queue *queue, orr_command_buffer **commands)
{
    orr_heap *heap = queue->heap;
    if (queue->open == queue->all.count) {
        ORR_TRY(ORR_VEC_RESERVE(heap, &queue->all, 1));
        orr_command_buffer *made = ORR_NEW(heap, orr_command_buffer);
        if (made == NULL) {
            return ORR_NO_MEMORY;
        }
        ORR_VEC_PUSH(&queue->all, made);
    }
    orr_command_buffer *kept = queue->all.items[queue->open];
    orr_handle *handle;
    ORR_TRY(orr_handle_open(heap, &queue->handles, kept, &handle));
    queue->serials = queue->serials % ORR_LAST_GENERATION + 1;
    *kept = (orr_command_buffer){.queue = queue,
                                 .state = queue->versions->state,
                                 .handle = handle,
                                 .position = queue->open++,
                                 .serial = queue->serials,
                                 .bytes = kept->bytes,
                                 .runs = kept->runs,
                                 .spawns = kept->spawns};
    *commands = kept;
    return ORR_OK;
}

orr_status orr_commands_open(orr_command_queue *queue, const char *system, orr_failure *failure,
                             orr_command_buffer **commands)
{
    pthread_mutex_lock(&queue->mutex);
    /* So that queueing it cannot fail. */
    orr_status status =
        ORR_VEC_RESERVE(queue->heap, &queue->queued, queue->open + 1 - queue->queued.count);
    status = status == ORR_OK ? take_buffer(queue, commands) : status;
    pthread_mutex_unlock(&queue->mutex);
    if (status == ORR_OK) {
        (*commands)->failure = failure;
        memcpy((*commands)->system, system, strnlen(system, ORR_MAX_NAME));
    }
    return status;
}

orr_status orr_commands_open_own(orr_command_queue *queue, orr_commands **handle)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_durability_check_writable(queue->durability));
    orr_latch_share(&queue->locks->latch);
    pthread_mutex_lock(&queue->mutex);
    const orr_status status = take_buffer(queue, &commands);
    pthread_mutex_unlock(&queue->mutex);
    if (status == ORR_OK) {
        commands->is_own = commands->has_snapshot = true;
        commands->snapshot = orr_versions_of_newest(queue->versions, orr_stripe_choose());
        orr_locks_open_snapshot(queue->locks, &commands->snapshot);
        *handle = orr_commands_handle(commands);
    }
    orr_latch_unshare(&queue->locks->latch);
    return status;
}

void orr_commands_seal(orr_command_buffer *commands)
{
    orr_command_queue *queue = commands->queue;
    pthread_mutex_lock(&queue->mutex);
    orr_handle_close(&queue->handles, &commands->handle);
    pthread_mutex_unlock(&queue->mutex);
}

static void give_back(orr_command_buffer *commands)
{
    orr_command_queue *queue = commands->queue;
    ORR_VEC_RECYCLE(&commands->bytes, KEPT_BYTES);
    ORR_VEC_RECYCLE(&commands->runs, KEPT_BYTES);
    ORR_VEC_RECYCLE(&commands->spawns, KEPT_BYTES);
    pthread_mutex_lock(&queue->mutex);
    orr_handle_close(&queue->handles, &commands->handle);
    orr_command_buffer **all = queue->all.items;
    ORR_ASSERT(commands->position < queue->open && all[commands->position] == commands);
    const size_t last = --queue->open;
    all[commands->position] = all[last];
    all[commands->position]->position = commands->position;
    all[last] = commands;
    if (queue->all.count - last > KEPT_BUFFERS) {
        free_buffer(all[--queue->all.count]);
    }
    pthread_mutex_unlock(&queue->mutex);
}

void orr_commands_recycle(orr_command_buffer *commands)
{
    ORR_ASSERT(orr_latch_is_held(&commands->queue->locks->latch));
    if (commands->has_snapshot) {
        orr_locks_close_snapshot(commands->queue->locks, &commands->snapshot);
    }
    give_back(commands);
}

void orr_commands_close(orr_command_buffer *commands)
{
    orr_command_queue *queue = commands->queue;
    if (commands->has_snapshot) {
        orr_latch_share(&queue->locks->latch);
        const bool has_kept_much =
            orr_history_is_kept_by(&queue->versions->history, &commands->snapshot);
        orr_locks_close_snapshot(queue->locks, &commands->snapshot);
        orr_latch_unshare(&queue->locks->latch);
        if (has_kept_much) {
            orr_locks_tidy(queue->locks);
        }
    }
    give_back(commands);
}

void orr_commands_discard(orr_commands *handle)
{
    orr_command_buffer *commands;
    if (orr_handle_is_live(handle) && orr_commands_resolve(handle, __func__, &commands) == ORR_OK &&
        commands->is_own &&
        orr_refuse_in_callback(commands->queue->heap, NULL, __func__) == ORR_OK) {
        orr_commands_close(commands);
    }
}

void orr_commands_submit(orr_command_buffer *commands, const orr_command_buffer *sibling,
                         const orr_iteration *iteration)
{
    orr_command_queue *queue = commands->queue;
    commands->failure = NULL;
    /* It takes over its iteration's snapshot, so that playback can tell what its author did not
     * see. */
    commands->has_snapshot = commands->writes_versioned;
    if (commands->has_snapshot) {
        const orr_snapshot *seen = &iteration->snapshot;
        orr_latch_share(&queue->locks->latch);
        commands->snapshot = (orr_snapshot){seen->sequence, seen->position, seen->opened,
                                            .stripe = seen->stripe, .too_old = seen->too_old};
        orr_locks_open_snapshot(queue->locks, &commands->snapshot);
        orr_latch_unshare(&queue->locks->latch);
    }
    pthread_mutex_lock(&queue->mutex);
    orr_handle_close(&queue->handles, &commands->handle);
    commands->rank = sibling != NULL ? sibling->rank : ++queue->ranks;
    ORR_VEC_PUSH(&queue->queued, commands);
    pthread_mutex_unlock(&queue->mutex);
}

orr_playback orr_commands_take_totals(orr_command_queue *queue)
{
    const orr_playback totals = queue->totals;
    queue->totals = (orr_playback){0};
    return totals;
}

orr_status orr_commands_on_skip(orr_command_queue *queue, orr_skip_fn *callback, void *context)
{
    orr_gate_request request;
    ORR_TRY(orr_locks_enter_sole(queue->locks, &request));
    queue->on_skip = callback;
    queue->skip_context = context;
    orr_locks_leave_sole(queue->locks, &request);
    return ORR_OK;
}

/* Playing command buffers into one transaction, which has exclusive access from start to commit. */
#include "base/sized.h"
#include "base/sort.h"
#include "schema/value.h"
#include "txn/commands.h"
#include "txn/journal.h"
#include "txn/scan.h"
#include "txn/stage.h"

enum { KEPT_BYTES = 1 << 20, LOGGED_SKIPS = 8, PREFETCH_BYTES = 256, SPAWNS_AT_ONCE = 256 };

typedef struct player {
    orr_command_queue *queue;
    orr_command_buffer *const *buffers;
    size_t buffer_count;
    orr_transaction *txn;
    orr_command_buffer *buffer; /* Of the command being played. */
    orr_entity entity;          /* Its subject, once that is resolved. */
    orr_bytes value;            /* Its value, with placeholders resolved. */
    orr_playback totals;
} player;

static bool plays_before(const orr_command_run *a, const orr_command_run *b)
{
    if (a->buffer->rank != b->buffer->rank) {
        return a->buffer->rank < b->buffer->rank;
    }
    if (a->key != b->key) {
        return a->key < b->key;
    }
    return a->chunk != b->chunk ? a->chunk < b->chunk : a->start < b->start;
}

ORR_DEFINE_SORT(sort_runs, orr_command_run, plays_before)

/* A sort key can put a placeholder's use before its spawn, so it is spawned when first met. */
static orr_status resolve(player *play, orr_entity *entity)
{
    if (!(*entity & ORR_PLACEHOLDER)) {
        return ORR_OK;
    }
    const uint32_t serial = orr_id_generation(*entity & ~ORR_PLACEHOLDER);
    const orr_command_buffer *owner = play->buffer;
    for (size_t at = 0; owner->serial != serial && at < play->buffer_count; at++) {
        owner = play->buffers[at];
    }
    if (owner->serial != serial || orr_id_slot(*entity) >= owner->spawns.count) {
        *entity = ORR_NONE;
        return ORR_FAIL(ORR_NO_ENTITY, "a placeholder is not of a spawn in this playback");
    }
    orr_buffered_spawn *spawn = &owner->spawns.items[orr_id_slot(*entity)];
    if (spawn->entity == ORR_NONE) {
        ORR_TRY(orr_stage_spawn(play->txn, spawn->table, 1, NULL, 0, &spawn->entity));
    }
    *entity = spawn->entity;
    return ORR_OK;
}

static orr_status resolve_value(player *play, const orr_record *record, const void **value)
{
    ORR_TRY(ORR_VEC_RESERVE(play->txn->core->heap, &play->value, record->size));
    *value = memcpy(play->value.items, *value, record->size);
    for (uint32_t at = 0; at < record->entity_offset_count; at++) {
        ORR_TRY(resolve(play, (orr_entity *)(play->value.items + record->entity_offsets[at])));
    }
    return ORR_OK;
}

/* Refuses to overwrite a versioned value that the command's author did not see. */
static orr_status check_seen(const player *play, const orr_place *place, const orr_record *record)
{
    const orr_snapshot *seen = &play->buffer->snapshot;
    if (record->storage != ORR_VERSIONED || place->births != NULL || !play->buffer->has_snapshot) {
        return ORR_OK;
    }
    if (seen->too_old) {
        return orr_fail_too_old();
    }
    if (orr_history_changed(&play->txn->core->history, place->entity, record->id, seen->sequence)) {
        return ORR_FAIL(ORR_CONFLICT,
                        "a transaction changed the %s of entity %" PRIu64 " since it was read",
                        record->name, place->entity);
    }
    return ORR_OK;
}

static orr_status play_value(player *play, const orr_command *command)
{
    orr_transaction *txn = play->txn;
    const orr_record *record = orr_txn_schema(txn)->components[command->component];
    const void *value = command->size > 0 ? command + 1 : NULL;
    orr_place place;
    if (value != NULL && record->has_entity_fields) {
        ORR_TRY(resolve_value(play, record, &value));
    }
    ORR_TRY(orr_view_find(txn, play->entity, &place));
    const bool has = orr_table_has(place.table, record->id);
    if (command->kind != ORR_COMMAND_ADD) {
        ORR_TRY(orr_place_require(&place, record));
    } else if (has && value == NULL) {
        return ORR_OK;
    }
    ORR_TRY(check_seen(play, &place, record));
    if (command->kind == ORR_COMMAND_REMOVE) {
        return orr_stage_remove(txn, &place, record);
    }
    if (record->index_count > 0) {
        ORR_TRY(orr_check_unique(txn, place.entity, record, value ? value : record->defaults,
                                 txn->snapshot.sequence));
    }
    return has ? orr_write_set_put(&txn->writes, &place, record, value)
               : orr_stage_add(txn, &place, record, value);
}

static orr_status play_reparent(player *play, const orr_command *command)
{
    orr_entity parent = *(const orr_entity *)(command + 1);
    orr_place place;
    ORR_TRY(resolve(play, &parent));
    ORR_TRY(orr_view_find(play->txn, play->entity, &place));
    ORR_TRY(check_seen(play, &place, orr_txn_schema(play->txn)->components[ORR_PARENT]));
    return orr_stage_reparent(play->txn, play->entity, parent, command->flags);
}

static orr_status play_command(player *play, const orr_command *command)
{
    play->entity = command->entity;
    ORR_TRY(resolve(play, &play->entity));
    switch (command->kind) {
    case ORR_COMMAND_SPAWN:
        return ORR_OK;
    case ORR_COMMAND_DESTROY:
        return orr_stage_destroy(play->txn, play->entity, command->flags);
    case ORR_COMMAND_REPARENT:
        return play_reparent(play, command);
    default:
        return play_value(play, command);
    }
}

/* Reports a command's failure and lets the rest go on, unless trying again may help or it is half
 * staged. A command past a limit would otherwise fail every sync point from here on. */
static orr_status skip(player *play, orr_status reason)
{
    const orr_command_queue *queue = play->queue;
    if (reason == ORR_NO_MEMORY || play->txn->spoiled != ORR_OK) {
        return reason;
    }
    const char *system = play->buffer->system;
    if (queue->on_skip != NULL) {
        queue->on_skip(queue->skip_context,
                       &ORR_INIT(orr_skip, .reason = reason, .entity = play->entity,
                                 .system = system, .message = orr_error_message()));
    } else if (play->totals.skipped < LOGGED_SKIPS) {
        orr_log(&queue->core->logger, ORR_LOG_WARNING, "skipped a command%s%s: %s",
                *system != '\0' ? " of the system " : "", system, orr_error_message());
    }
    play->totals.skipped++;
    return ORR_OK;
}

static const orr_command *command_at(const orr_command_run *run, size_t *offset)
{
    const orr_command *command = (const orr_command *)(run->buffer->bytes.items + *offset);
    *offset += sizeof *command + ORR_ROUND_UP(command->size, (size_t)8);
    return command;
}

/* Whether a command gives a new entity a value that no rule can refuse. */
static bool fills_spawn(const orr_schema *schema, const orr_command *command,
                        orr_entity placeholder, const orr_table *table)
{
    if (command->kind != ORR_COMMAND_SET || command->entity != placeholder ||
        !orr_table_has(table, command->component)) {
        return false;
    }
    const orr_record *record = schema->components[command->component];
    return !record->has_entity_fields && record->index_count == 0;
}

/* Counts the new entities of one table from `*end` on, and moves that past them and their values.
 */
static size_t measure_spawns(const orr_schema *schema, const orr_command_run *run, orr_entity first,
                             size_t *end)
{
    const orr_buffered_spawn *spawns = &run->buffer->spawns.items[orr_id_slot(first)];
    size_t count = 0;
    for (size_t next = *end; next < run->end; *end = next) {
        const orr_command *command = command_at(run, &next);
        if (command->kind == ORR_COMMAND_SPAWN && count < SPAWNS_AT_ONCE &&
            spawns[count].table == spawns->table && spawns[count].entity == ORR_NONE) {
            count++;
        } else if (!fills_spawn(schema, command, first + count - 1, spawns->table)) {
            break;
        }
    }
    return count;
}

/* Spawns come in stretches, each followed by its values. A stretch is staged as one batch, with the
 * ids that it would get singly, and the values go straight into its rows. Leaves `*offset` where it
 * is if the first spawn must be played alone. */
static orr_status play_spawns(orr_transaction *txn, const orr_command_run *run, orr_entity first,
                              size_t *offset)
{
    const orr_schema *schema = orr_txn_schema(txn);
    orr_buffered_spawn *spawn = &run->buffer->spawns.items[orr_id_slot(first)];
    size_t end = *offset;
    const size_t count = measure_spawns(schema, run, first, &end);
    const orr_status status =
        count > 0 ? orr_stage_spawn(txn, spawn->table, count, NULL, 0, NULL) : ORR_LIMIT;
    if (status != ORR_OK) {
        return status == ORR_LIMIT ? ORR_OK : status;
    }
    const orr_births *births = &txn->writes.births.items[txn->writes.last_group];
    for (size_t next_row = births->count - count; *offset < end;) {
        const orr_command *command = command_at(run, offset);
        if (command->kind == ORR_COMMAND_SPAWN) {
            (spawn++)->entity = orr_births_ids(births)[next_row++];
        } else {
            uint8_t *value = (uint8_t *)orr_births_values(births, command->component) +
                             (next_row - 1) * command->size;
            orr_copy_value(value, command + 1, command->size);
            orr_values_canonicalise(schema->components[command->component], value, 1);
        }
    }
    return ORR_OK;
}

/* Finding an entity, in the world and among the changes, is two cache misses, so they are started
 * several commands early. Gives how far it has looked. */
static size_t look_ahead(const orr_transaction *txn, const orr_command_run *run, size_t offset,
                         size_t ahead)
{
    for (ahead = ORR_MAX(ahead, offset); ahead < ORR_MIN(offset + PREFETCH_BYTES, run->end);) {
        const orr_entity entity = command_at(run, &ahead)->entity;
        orr_slots_prefetch(&txn->state->world.slots, entity);
        orr_map_prefetch(&txn->writes.entities, entity);
    }
    return ahead;
}

static orr_status play_run(player *play, const orr_command_run *run)
{
    play->buffer = run->buffer;
    for (size_t offset = run->start, ahead = offset; offset < run->end;) {
        const size_t start = offset;
        size_t next = offset;
        const orr_command *command = command_at(run, &next);
        if (command->kind == ORR_COMMAND_SPAWN) {
            ORR_TRY(play_spawns(play->txn, run, command->entity, &offset));
        }
        if (offset == start) {
            offset = next;
            ahead = look_ahead(play->txn, run, offset, ahead);
            const orr_status status = play_command(play, command);
            ORR_TRY(status == ORR_OK ? ORR_OK : skip(play, status));
        }
    }
    return ORR_OK;
}

/* Only now is it known whether a spawn has kept a default key that another entity has. What
 * was put under it is no part of that fault, and lives on. */
static orr_status withdraw_if_duplicate(player *play, orr_entity entity)
{
    orr_transaction *txn = play->txn;
    orr_place place;
    ORR_TRY(orr_view_look(txn, entity, &place));
    for (uint32_t at = 0; place.table != NULL && at < place.table->indexed_count; at++) {
        const orr_record *record = orr_txn_schema(txn)->components[place.table->indexed[at]];
        const orr_status status = orr_check_unique(
            txn, entity, record, orr_view_value(txn, &place, record->id), txn->snapshot.sequence);
        if (status != ORR_OK) {
            play->entity = entity;
            ORR_TRY(skip(play, status));
            return orr_stage_destroy(txn, entity, ORR_KEEP_CHILDREN);
        }
    }
    return ORR_OK;
}

static bool has_unique_key(const orr_schema *schema, const orr_table *table)
{
    for (uint32_t at = 0; at < table->indexed_count; at++) {
        if (orr_record_has_unique(schema->components[table->indexed[at]])) {
            return true;
        }
    }
    return false;
}

/* From the last spawn to the first, so that the first to have a key keeps it. */
static orr_status withdraw_duplicates(player *play, const orr_command_run *run)
{
    size_t end = 0;
    size_t count = 0;
    play->buffer = run->buffer;
    for (size_t offset = run->start; offset < run->end;) {
        const orr_command *command = command_at(run, &offset);
        if (command->kind == ORR_COMMAND_SPAWN) {
            end = (size_t)orr_id_slot(command->entity) + 1;
            count++;
        }
    }
    for (size_t at = end; at > end - count; at--) {
        const orr_buffered_spawn *spawn = &run->buffer->spawns.items[at - 1];
        if (has_unique_key(orr_txn_schema(play->txn), spawn->table)) {
            ORR_TRY(withdraw_if_duplicate(play, spawn->entity));
        }
    }
    return ORR_OK;
}

static orr_status stage_all(player *play)
{
    orr_command_queue *queue = play->queue;
    queue->runs.count = 0;
    for (size_t at = 0; at < play->buffer_count; at++) {
        orr_command_buffer *buffer = play->buffers[at];
        ORR_TRY(ORR_VEC_RESERVE(queue->core->heap, &queue->runs, buffer->runs.count));
        for (size_t run = 0; run < buffer->runs.count; run++) {
            ORR_VEC_PUSH(&queue->runs, buffer->runs.items[run]);
        }
        for (size_t spawn = 0; spawn < buffer->spawns.count; spawn++) {
            buffer->spawns.items[spawn].entity = ORR_NONE;
        }
        play->totals.commands += buffer->count;
    }
    sort_runs(queue->runs.items, queue->runs.count);
    for (size_t at = 0; at < queue->runs.count; at++) {
        ORR_TRY(play_run(play, &queue->runs.items[at]));
    }
    bool has_keys = false;
    for (size_t group = 0; group < play->txn->writes.births.count; group++) {
        has_keys |=
            has_unique_key(orr_txn_schema(play->txn), play->txn->writes.births.items[group].table);
    }
    for (size_t at = queue->runs.count; has_keys && at > 0; at--) {
        ORR_TRY(withdraw_duplicates(play, &queue->runs.items[at - 1]));
    }
    return ORR_OK;
}

static orr_status commit(const player *play)
{
    orr_transaction *txn = play->txn;
    if (orr_write_set_is_empty(&txn->writes)) {
        return ORR_OK;
    }
    if (txn->core->store != NULL) {
        ORR_TRY(orr_journal_encode(&txn->state->world, &txn->writes, &txn->record));
    }
    for (size_t at = 0; at < play->buffer_count; at++) {
        play->buffers[at]->snapshot.leaving = true;
    }
    const orr_status status = orr_txn_publish(txn);
    for (size_t at = 0; at < play->buffer_count; at++) {
        play->buffers[at]->snapshot.leaving = false;
    }
    return status;
}

/* Ends the buffers if it succeeds. */
static orr_status play_buffers(orr_command_queue *queue, orr_command_buffer *const *buffers,
                               size_t count, orr_playback *playback)
{
    orr_core *core = queue->core;
    player play = {queue, buffers, count, .totals = ORR_INIT(orr_playback)};
    if (count > 0) {
        ORR_TRY(orr_txn_open(core, 0, &play.txn));
        orr_status status = stage_all(&play);
        if (status == ORR_OK) {
            status = commit(&play);
        }
        for (size_t at = 0; status == ORR_OK && at < count; at++) {
            orr_commands_recycle(buffers[at]);
        }
        orr_txn_close(play.txn, status == ORR_OK);
        ORR_VEC_FREE(&play.value);
        ORR_VEC_RECYCLE(&queue->runs, KEPT_BYTES);
        ORR_TRY(status);
    }
    if (queue->on_skip == NULL && play.totals.skipped > LOGGED_SKIPS) {
        orr_log(&core->logger, ORR_LOG_WARNING, "skipped %" PRIu64 " more commands",
                play.totals.skipped - LOGGED_SKIPS);
    }
    queue->played += play.totals.commands;
    queue->skipped += play.totals.skipped;
    play.totals.sequence = core->sequence;
    return playback != NULL ? ORR_SIZED_WRITE(orr_playback, playback, &play.totals) : ORR_OK;
}

orr_status orr_commands_play_queued(orr_command_queue *queue, orr_playback *playback)
{
    /* With no iteration open and the latch locked, no buffer is opened or queued meanwhile. */
    ORR_TRY(play_buffers(queue, queue->queued.items, queue->queued.count, playback));
    queue->queued.count = 0;
    return ORR_OK;
}

static orr_status enter(orr_core *core, const orr_playback *playback, orr_turn *turn)
{
    ORR_TRY(orr_gate_refuse_iterating(&core->gate));
    ORR_TRY(orr_sized_check(playback, "orr_playback"));
    ORR_TRY(core->store != NULL && !core->read_only ? orr_store_throttle(core->store) : ORR_OK);
    return orr_core_enter(core, turn);
}

static orr_status leave(orr_core *core, orr_turn *turn, orr_status status)
{
    orr_core_leave(core, turn);
    if (status == ORR_OK) {
        orr_core_bound_journal(core, false);
    }
    return status;
}

orr_status orr_commands_sync(orr_command_queue *queue, orr_playback *playback)
{
    orr_turn turn;
    ORR_TRY(enter(queue->core, playback, &turn));
    return leave(queue->core, &turn, orr_commands_play_queued(queue, playback));
}

orr_status orr_commands_play(orr_commands *handle, orr_playback *playback)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    if (!commands->is_own) {
        return ORR_FAIL(ORR_INVALID, "a batch's command buffer is played by orr_sync() or a fence");
    }
    orr_core *core = commands->queue->core;
    orr_turn turn;
    ORR_TRY(orr_refuse_in_callback(core->heap, NULL, __func__));
    orr_status status = enter(core, playback, &turn);
    if (status == ORR_OK) {
        orr_commands_seal(commands);
        status = leave(core, &turn, play_buffers(commands->queue, &commands, 1, playback));
    }
    if (status != ORR_OK && status != ORR_ITERATING) {
        orr_commands_close(commands);
    }
    return status;
}

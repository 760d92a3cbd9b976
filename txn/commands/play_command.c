/* Playing the plain commands. Each is staged by the code that a transaction uses, on the newest
 * state, once it is known to lose nothing that its author did not see. */
#include "schema/value.h"
#include "txn/children.h"
#include "txn/commands/play.h"
#include "txn/scan.h"
#include "txn/stage.h"

enum { PREFETCH_BYTES = 256, SPAWNS_AT_ONCE = 256 };

/* Spawns */

/* The spawn that a placeholder stands for in this playback, or NULL. */
static orr_buffered_spawn *spawn_of(const orr_play *play, orr_entity placeholder)
{
    const uint32_t serial = orr_id_generation(placeholder & ~ORR_PLACEHOLDER);
    const orr_command_buffer *owner = play->buffer;
    for (size_t at = 0; owner->serial != serial && at < play->buffer_count; at++) {
        owner = play->buffers[at];
    }
    return owner->serial == serial && orr_id_slot(placeholder) < owner->spawns.count
               ? &owner->spawns.items[orr_id_slot(placeholder)]
               : NULL;
}

static bool is_withdrawn(const orr_play *play, orr_entity entity)
{
    return ORR_UNLIKELY(play->skips.refused.count > 0) && (entity & ORR_PLACEHOLDER) &&
           orr_skips_has_refused(&play->skips, spawn_of(play, entity));
}

orr_status orr_refuse_invalid_spawns(orr_play *play, const orr_command_run *run)
{
    orr_play_enter_run(play, run);
    for (size_t offset = run->start; offset < run->end;) {
        const orr_command *command = orr_command_at(run->buffer->bytes.items, &offset);
        const orr_buffered_spawn *spawn =
            command->kind == ORR_COMMAND_INVALID && (command->entity & ORR_PLACEHOLDER)
                ? spawn_of(play, command->entity)
                : NULL;
        if (spawn != NULL) {
            orr_set_message("%s", (const char *)(command + 1));
            ORR_TRY(orr_skips_refuse(&play->skips, spawn, ORR_INVALID));
        }
    }
    return ORR_OK;
}

/* A spawn claims its default keys, and must be found again if its segment is taken back. */
static ORR_NOINLINE orr_status claim_defaults(orr_play *play, orr_buffered_spawn *spawn)
{
    orr_heap *heap = play->txn->heap;
    ORR_TRY(ORR_VEC_APPEND(heap, &play->staged_spawns, spawn));
    for (uint32_t at = 0; at < spawn->table->indexed_count; at++) {
        const orr_record *record = orr_txn_schema(play->txn)->components[spawn->table->indexed[at]];
        const orr_claim claim = {spawn->entity, record, spawn, .is_of_spawn = true};
        if (orr_record_has_unique(record)) {
            ORR_TRY(orr_claims_add(heap, &play->claims, claim, NULL, record->defaults));
        }
    }
    return ORR_OK;
}

static orr_status note_staged(orr_play *play, orr_buffered_spawn *spawn)
{
    spawn->segment = play->segment;
    return play->claims_keys ? claim_defaults(play, spawn) : ORR_OK;
}

/* A sort key can put a placeholder's use before its spawn, so it is spawned when first met. */
static orr_status resolve(orr_play *play, orr_entity *entity)
{
    if (!(*entity & ORR_PLACEHOLDER)) {
        return ORR_OK;
    }
    orr_buffered_spawn *spawn = spawn_of(play, *entity);
    *entity = ORR_NONE;
    if (spawn == NULL) {
        return ORR_FAIL(ORR_NO_ENTITY, "a placeholder is not of a spawn in this playback");
    }
    if (orr_skips_has_refused(&play->skips, spawn)) {
        return ORR_FAIL(ORR_NO_ENTITY, "a value refers to a spawn that was withdrawn");
    }
    if (spawn->segment == 0) {
        ORR_TRY(spawn->entity != ORR_NONE
                    ? orr_stage_spawn_again(play->txn, spawn->table, spawn->entity)
                    : orr_stage_spawn(play->txn, spawn->table, 1, NULL, 0, &spawn->entity));
        ORR_TRY(note_staged(play, spawn));
    }
    *entity = spawn->entity;
    return ORR_OK;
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
static size_t measure_spawns(const orr_play *play, const orr_command_run *run, orr_entity first,
                             size_t *end)
{
    const orr_schema *schema = orr_txn_schema(play->txn);
    const orr_buffered_spawn *spawns = &run->buffer->spawns.items[orr_id_slot(first)];
    size_t count = 0;
    for (size_t next = *end; next < run->end; *end = next) {
        const orr_command *command = orr_command_at(run->buffer->bytes.items, &next);
        if (command->kind == ORR_COMMAND_SPAWN && count < SPAWNS_AT_ONCE &&
            spawns[count].table == spawns->table && spawns[count].entity == ORR_NONE &&
            !orr_skips_has_refused(&play->skips, &spawns[count])) {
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
static ORR_NOINLINE orr_status play_spawns(orr_play *play, const orr_command_run *run,
                                           orr_entity first, size_t *offset)
{
    orr_transaction *txn = play->txn;
    const orr_schema *schema = orr_txn_schema(txn);
    orr_buffered_spawn *spawn = &run->buffer->spawns.items[orr_id_slot(first)];
    size_t end = *offset;
    const size_t count = measure_spawns(play, run, first, &end);
    const orr_status status =
        count > 0 ? orr_stage_spawn(txn, spawn->table, count, NULL, 0, NULL) : ORR_LIMIT;
    if (status != ORR_OK) {
        return status == ORR_LIMIT ? ORR_OK : status;
    }
    const orr_spawn_group *spawned = &txn->writes.spawned.items[txn->writes.last_group];
    const uint8_t *bytes = run->buffer->bytes.items;
    for (size_t next_row = spawned->count - count, at = *offset; at < end;) {
        const orr_command *command = orr_command_at(bytes, &at);
        if (command->kind == ORR_COMMAND_SPAWN) {
            spawn->entity = orr_spawned_ids(spawned)[next_row++];
            ORR_TRY(note_staged(play, spawn++));
        } else {
            uint8_t *value = (uint8_t *)orr_spawned_values(spawned, command->component) +
                             (next_row - 1) * command->size;
            orr_copy_value(value, command + 1, command->size);
            orr_values_canonicalise(schema->components[command->component], value, 1);
        }
    }
    *offset = end;
    return ORR_OK;
}

/* What the author did not see */

static bool is_behind(const orr_play *play)
{
    return play->buffer->has_snapshot &&
           orr_has_unseen_commits(play->txn->versions, &play->buffer->snapshot);
}

/* To one call of a system, a transaction that another call recorded is as unseen as a commit. Its
 * own it has put in order itself. */
static orr_status check_not_transacted(const orr_play *play, orr_entity entity,
                                       orr_component aspect)
{
    const uint64_t *author = orr_map_find(&play->transacted, orr_aspect_code(entity, aspect));
    if (author != NULL && *author != play->author) {
        return ORR_FAIL(
            ORR_CONFLICT,
            "a transaction that another system or chunk recorded changed entity %" PRIu64 " first",
            entity);
    }
    return ORR_OK;
}

static orr_status check_write(const orr_play *play, const orr_entity_ref *ref,
                              const orr_record *record)
{
    if (record->storage != ORR_VERSIONED) {
        return ORR_OK;
    }
    if (ref->spawned == NULL && is_behind(play)) {
        ORR_TRY(orr_check_unchanged(play->txn->versions, &play->buffer->snapshot, ref->entity,
                                    record->id));
    }
    return check_not_transacted(play, ref->entity, record->id);
}

static orr_status check_loss(orr_play *play, orr_entity entity)
{
    const orr_versions *versions = play->txn->versions;
    const orr_snapshot *seen = &play->buffer->snapshot;
    orr_entity_ref ref;
    ORR_TRY(orr_view_find(play->txn, entity, &ref));
    if (ref.spawned == NULL && is_behind(play)) {
        ORR_TRY(orr_check_discardable(versions, seen, entity));
        ORR_TRY(orr_check_children(versions, seen, &play->child_lists, entity));
    }
    return check_not_transacted(play, entity, ORR_STRUCTURE);
}

static ORR_NOINLINE orr_status check_destroy(orr_play *play, orr_entity entity, uint32_t flags)
{
    orr_vec64 *subtree = &play->txn->scratch;
    ORR_TRY(check_loss(play, entity));
    if (flags & ORR_KEEP_CHILDREN) {
        subtree->count = 0;
        ORR_TRY(orr_view_children(play->txn, entity, SIZE_MAX, subtree));
        for (size_t at = 0; at < subtree->count; at++) {
            ORR_TRY(check_not_transacted(play, subtree->items[at], ORR_PARENT));
        }
        return ORR_OK;
    }
    ORR_TRY(orr_list_subtree(play->txn, entity, SIZE_MAX));
    for (size_t at = 1; at < subtree->count; at++) {
        ORR_TRY(check_loss(play, subtree->items[at]));
    }
    return ORR_OK;
}

/* The other commands */

static orr_status copy_into(orr_heap *heap, orr_bytes *copy, const orr_record *record,
                            const void **value)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, copy, record->size));
    *value = memcpy(copy->items, *value, record->size);
    return ORR_OK;
}

static orr_status resolve_value(orr_play *play, const orr_record *record, const void **value)
{
    ORR_TRY(copy_into(play->txn->heap, &play->value, record, value));
    for (uint32_t at = 0; at < record->entity_offset_count; at++) {
        ORR_TRY(resolve(play, (orr_entity *)(play->value.items + record->entity_offsets[at])));
    }
    return ORR_OK;
}

/* Whether an entity that existed before has been given this versioned value in the playback. */
static bool was_set(const orr_write_set *set, const orr_entity_ref *ref, const orr_record *record)
{
    const orr_staged *staged =
        ref->change != NULL && record->storage == ORR_VERSIONED && record->size > 0
            ? orr_change_staged(set, ref->change, record->id)
            : NULL;
    return staged != NULL &&
           (!staged->added || memcmp(staged + 1, record->defaults, record->size) != 0);
}

static orr_status stage_value(orr_play *play, const orr_command *command, orr_entity_ref *ref,
                              const orr_record *record, const void *value)
{
    orr_transaction *txn = play->txn;
    if (command->kind == ORR_COMMAND_REMOVE) {
        return orr_stage_remove(txn, ref, record);
    }
    if (!orr_table_has(ref->table, record->id)) {
        return orr_stage_add(txn, ref, record, value);
    }
    if (was_set(&txn->writes, ref, record)) {
        orr_skips_add_overwrite(&play->skips, ref->entity, record, play->buffer->system);
    }
    return orr_write_set_put(&txn->writes, ref, record, value);
}

/* Once a recorded transaction may have seen a new entity, only the command can be refused. */
static ORR_NOINLINE orr_status stage_keyed_value(orr_play *play, const orr_command *command,
                                                 orr_entity_ref *ref, const orr_record *record,
                                                 const void *value)
{
    orr_transaction *txn = play->txn;
    const orr_buffered_spawn *spawn =
        command->entity & ORR_PLACEHOLDER ? spawn_of(play, command->entity) : NULL;
    const bool is_new = spawn != NULL && spawn->segment == play->segment;
    const orr_claim claim = {ref->entity, record, is_new ? (const void *)spawn : command,
                             .is_of_spawn = is_new};
    const void *before = NULL;
    if (orr_ref_has(ref, record->id)) {
        before = orr_view_value(txn, ref, record->id);
        ORR_TRY(copy_into(txn->heap, &play->old_value, record, &before));
    }
    ORR_TRY(stage_value(play, command, ref, record, value));
    const void *after = orr_ref_has(ref, record->id) ? orr_view_value(txn, ref, record->id) : NULL;
    return orr_claims_add(txn->heap, &play->claims, claim, before, after);
}

static orr_status play_value(orr_play *play, const orr_command *command, orr_entity entity)
{
    const orr_record *record = orr_txn_schema(play->txn)->components[command->component];
    const void *value = command->size > 0 ? command + 1 : NULL;
    orr_entity_ref ref;
    if (value != NULL && record->has_entity_fields) {
        ORR_TRY(resolve_value(play, record, &value));
    }
    if (orr_skips_has_refused(&play->skips, command)) {
        return orr_skips_raise(&play->skips, command);
    }
    ORR_TRY(orr_view_find(play->txn, entity, &ref));
    if (command->kind != ORR_COMMAND_ADD) {
        ORR_TRY(orr_ref_require(&ref, record));
    } else if (value == NULL && orr_table_has(ref.table, record->id)) {
        return ORR_OK;
    }
    ORR_TRY(check_write(play, &ref, record));
    return orr_record_has_unique(record) ? stage_keyed_value(play, command, &ref, record, value)
                                         : stage_value(play, command, &ref, record, value);
}

static orr_status play_reparent(orr_play *play, const orr_command *command, orr_entity entity)
{
    orr_entity parent = *(const orr_entity *)(command + 1);
    orr_entity_ref ref;
    if (is_withdrawn(play, parent)) {
        return ORR_OK;
    }
    ORR_TRY(resolve(play, &parent));
    ORR_TRY(orr_view_find(play->txn, entity, &ref));
    ORR_TRY(check_write(play, &ref, orr_txn_schema(play->txn)->components[ORR_PARENT]));
    return orr_stage_reparent(play->txn, entity, parent, command->flags);
}

/* Sets `*entity` to the one that a skip would name. */
static orr_status play_command(orr_play *play, const orr_command *command, orr_entity *entity)
{
    *entity = command->entity;
    if (is_withdrawn(play, *entity)) {
        /* The spawn's one skip stands for its commands, and for the links to it. */
        const orr_buffered_spawn *spawn = spawn_of(play, *entity);
        *entity = spawn->entity;
        return command->kind == ORR_COMMAND_SPAWN ? orr_skips_raise(&play->skips, spawn) : ORR_OK;
    }
    ORR_TRY(resolve(play, entity));
    switch (command->kind) {
    case ORR_COMMAND_SPAWN:
        return ORR_OK;
    case ORR_COMMAND_DESTROY:
        if (is_behind(play) || play->transacted.count > 0) {
            ORR_TRY(check_destroy(play, *entity, command->flags));
        }
        return orr_stage_destroy(play->txn, *entity, command->flags);
    case ORR_COMMAND_REPARENT:
        return play_reparent(play, command, *entity);
    case ORR_COMMAND_INVALID:
        return ORR_FAIL(ORR_INVALID, "%s", (const char *)(command + 1));
    default:
        return play_value(play, command, *entity);
    }
}

/* Counts a command's failure and lets the rest go on, unless trying again may help or it is half
 * staged. A command past a limit would otherwise fail every sync point from here on. */
static orr_status skip(orr_play *play, orr_status reason, orr_entity entity)
{
    if (reason == ORR_NO_MEMORY || play->txn->failure != ORR_OK) {
        return reason;
    }
    return orr_skips_add(&play->skips, reason, entity, play->buffer->system);
}

/* Finding an entity, in the world and among the changes, is two cache misses, so they are started
 * several commands early. Gives how far it has looked. */
static size_t look_ahead(const orr_transaction *txn, const orr_command_run *run, size_t offset,
                         size_t ahead)
{
    for (ahead = ORR_MAX(ahead, offset); ahead < ORR_MIN(offset + PREFETCH_BYTES, run->end);) {
        const orr_entity entity = orr_command_at(run->buffer->bytes.items, &ahead)->entity;
        orr_slots_prefetch(&txn->state->world.slots, entity);
        orr_map_prefetch(&txn->writes.entities, entity);
    }
    return ahead;
}

orr_status orr_play_commands(orr_play *play, const orr_command_run *run, size_t *offset)
{
    const uint8_t *bytes = run->buffer->bytes.items;
    size_t at = *offset;
    orr_play_enter_run(play, run);
    for (size_t ahead = at; at < run->end;) {
        size_t next = at;
        const orr_command *command = orr_command_at(bytes, &next);
        if (command->kind == ORR_COMMAND_TRANSACT) {
            break;
        }
        if (command->kind == ORR_COMMAND_SPAWN) {
            size_t end = at;
            ORR_TRY(play_spawns(play, run, command->entity, &end));
            if (end != at) {
                at = end;
                continue;
            }
        }
        orr_entity entity;
        at = next;
        ahead = look_ahead(play->txn, run, next, ahead);
        const orr_status status = play_command(play, command, &entity);
        ORR_TRY(status == ORR_OK ? ORR_OK : skip(play, status, entity));
    }
    *offset = at;
    return ORR_OK;
}

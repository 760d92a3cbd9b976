/* Playing the plain commands. Each is staged by the code that a transaction uses, on the newest
 * state, once it is known to lose nothing that its author did not see. */
#include "schema/value.h"
#include "txn/children.h"
#include "txn/commands/player.h"
#include "txn/scan.h"
#include "txn/stage.h"

enum { PREFETCH_BYTES = 256, SPAWNS_AT_ONCE = 256 };

/* Spawns */

/* The spawn that a placeholder stands for in this playback, or NULL. */
static orr_buffered_spawn *spawn_of(const orr_player *player, orr_entity placeholder)
{
    const uint32_t serial = orr_id_generation(placeholder & ~ORR_PLACEHOLDER);
    const orr_command_buffer *owner = player->buffer;
    for (size_t at = 0; owner->serial != serial && at < player->buffer_count; at++) {
        owner = player->buffers[at];
    }
    return owner->serial == serial && orr_id_slot(placeholder) < owner->spawns.count
               ? &owner->spawns.items[orr_id_slot(placeholder)]
               : NULL;
}

static bool is_withdrawn(const orr_player *player, orr_entity entity)
{
    return ORR_UNLIKELY(player->skips.refused.count > 0) && (entity & ORR_PLACEHOLDER) &&
           orr_skips_has_refused(&player->skips, spawn_of(player, entity));
}

orr_status orr_refuse_invalid_spawns(orr_player *player, const orr_command_run *run)
{
    orr_player_enter_run(player, run);
    for (size_t offset = run->start; offset < run->end;) {
        const orr_command *command = orr_command_at(run->buffer->bytes.items, &offset);
        const orr_buffered_spawn *spawn =
            command->kind == ORR_COMMAND_INVALID && (command->entity & ORR_PLACEHOLDER)
                ? spawn_of(player, command->entity)
                : NULL;
        if (spawn != NULL) {
            orr_set_message("%s", (const char *)(command + 1));
            ORR_TRY(orr_skips_refuse(&player->skips, spawn, ORR_INVALID));
        }
    }
    return ORR_OK;
}

/* A spawn claims its default keys, and must be found again if its segment is taken back. */
static orr_status claim_defaults(orr_player *player, orr_buffered_spawn *spawn)
{
    orr_heap *heap = player->txn->heap;
    ORR_TRY(ORR_VEC_APPEND(heap, &player->spawned, spawn));
    for (uint32_t at = 0; at < spawn->table->indexed_count; at++) {
        const orr_record *record =
            orr_txn_schema(player->txn)->components[spawn->table->indexed[at]];
        const orr_claim claim = {spawn->entity, record, spawn, .is_of_spawn = true};
        if (orr_record_has_unique(record)) {
            ORR_TRY(orr_claims_add(heap, &player->claims, claim, NULL, record->defaults));
        }
    }
    return ORR_OK;
}

static orr_status note_staged(orr_player *player, orr_buffered_spawn *spawn)
{
    spawn->segment = player->segment;
    return player->claims_keys ? claim_defaults(player, spawn) : ORR_OK;
}

/* A sort key can put a placeholder's use before its spawn, so it is spawned when first met. */
static orr_status resolve(orr_player *player, orr_entity *entity)
{
    if (!(*entity & ORR_PLACEHOLDER)) {
        return ORR_OK;
    }
    orr_buffered_spawn *spawn = spawn_of(player, *entity);
    *entity = ORR_NONE;
    if (spawn == NULL) {
        return ORR_FAIL(ORR_NO_ENTITY, "a placeholder is not of a spawn in this playback");
    }
    if (orr_skips_has_refused(&player->skips, spawn)) {
        return ORR_FAIL(ORR_NO_ENTITY, "a value refers to a spawn that was withdrawn");
    }
    if (spawn->segment == 0) {
        ORR_TRY(spawn->entity != ORR_NONE
                    ? orr_stage_spawn_again(player->txn, spawn->table, spawn->entity)
                    : orr_stage_spawn(player->txn, spawn->table, 1, NULL, 0, &spawn->entity));
        ORR_TRY(note_staged(player, spawn));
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
static size_t measure_spawns(const orr_player *player, const orr_command_run *run, orr_entity first,
                             size_t *end)
{
    const orr_schema *schema = orr_txn_schema(player->txn);
    const orr_buffered_spawn *spawns = &run->buffer->spawns.items[orr_id_slot(first)];
    size_t count = 0;
    for (size_t next = *end; next < run->end; *end = next) {
        const orr_command *command = orr_command_at(run->buffer->bytes.items, &next);
        if (command->kind == ORR_COMMAND_SPAWN && count < SPAWNS_AT_ONCE &&
            spawns[count].table == spawns->table && spawns[count].entity == ORR_NONE &&
            !orr_skips_has_refused(&player->skips, &spawns[count])) {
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
static orr_status play_spawns(orr_player *player, const orr_command_run *run, orr_entity first,
                              size_t *offset)
{
    orr_transaction *txn = player->txn;
    const orr_schema *schema = orr_txn_schema(txn);
    orr_buffered_spawn *spawn = &run->buffer->spawns.items[orr_id_slot(first)];
    size_t end = *offset;
    const size_t count = measure_spawns(player, run, first, &end);
    const orr_status status =
        count > 0 ? orr_stage_spawn(txn, spawn->table, count, NULL, 0, NULL) : ORR_LIMIT;
    if (status != ORR_OK) {
        return status == ORR_LIMIT ? ORR_OK : status;
    }
    const orr_births *births = &txn->writes.births.items[txn->writes.last_group];
    for (size_t next_row = births->count - count; *offset < end;) {
        const orr_command *command = orr_command_at(run->buffer->bytes.items, offset);
        if (command->kind == ORR_COMMAND_SPAWN) {
            spawn->entity = orr_births_ids(births)[next_row++];
            ORR_TRY(note_staged(player, spawn++));
        } else {
            uint8_t *value = (uint8_t *)orr_births_values(births, command->component) +
                             (next_row - 1) * command->size;
            orr_copy_value(value, command + 1, command->size);
            orr_values_canonicalise(schema->components[command->component], value, 1);
        }
    }
    return ORR_OK;
}

/* What the author did not see */

static bool is_behind(const orr_player *player)
{
    return player->buffer->has_snapshot &&
           orr_has_unseen_commits(player->txn->versions, &player->buffer->snapshot);
}

/* To one call of a system, a transaction that another call recorded is as unseen as a commit. Its
 * own it has put in order itself. */
static orr_status check_not_transacted(const orr_player *player, orr_entity entity,
                                       orr_component aspect)
{
    const uint64_t *author = orr_map_find(&player->transacted, orr_aspect_key(entity, aspect));
    if (author != NULL && *author != player->author) {
        return ORR_FAIL(
            ORR_CONFLICT,
            "a transaction that another system or chunk recorded changed entity %" PRIu64 " first",
            entity);
    }
    return ORR_OK;
}

static orr_status check_write(const orr_player *player, const orr_place *place,
                              const orr_record *record)
{
    if (record->storage != ORR_VERSIONED) {
        return ORR_OK;
    }
    if (place->births == NULL && is_behind(player)) {
        ORR_TRY(orr_check_unchanged(player->txn->versions, &player->buffer->snapshot, place->entity,
                                    record->id));
    }
    return check_not_transacted(player, place->entity, record->id);
}

static orr_status check_loss(orr_player *player, orr_entity entity)
{
    const orr_versions *versions = player->txn->versions;
    const orr_snapshot *seen = &player->buffer->snapshot;
    orr_place place;
    ORR_TRY(orr_view_find(player->txn, entity, &place));
    if (place.births == NULL && is_behind(player)) {
        ORR_TRY(orr_check_discardable(versions, seen, entity));
        ORR_TRY(orr_check_children(versions, seen, &player->child_lists, entity));
    }
    return check_not_transacted(player, entity, ORR_STRUCTURE);
}

static orr_status check_destroy(orr_player *player, orr_entity entity, uint32_t flags)
{
    orr_vec64 *subtree = &player->txn->scratch;
    ORR_TRY(check_loss(player, entity));
    if (flags & ORR_KEEP_CHILDREN) {
        subtree->count = 0;
        ORR_TRY(orr_view_children(player->txn, entity, SIZE_MAX, subtree));
        for (size_t at = 0; at < subtree->count; at++) {
            ORR_TRY(check_not_transacted(player, subtree->items[at], ORR_PARENT));
        }
        return ORR_OK;
    }
    ORR_TRY(orr_list_subtree(player->txn, entity, SIZE_MAX));
    for (size_t at = 1; at < subtree->count; at++) {
        ORR_TRY(check_loss(player, subtree->items[at]));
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

static orr_status resolve_value(orr_player *player, const orr_record *record, const void **value)
{
    ORR_TRY(copy_into(player->txn->heap, &player->value, record, value));
    for (uint32_t at = 0; at < record->entity_offset_count; at++) {
        ORR_TRY(resolve(player, (orr_entity *)(player->value.items + record->entity_offsets[at])));
    }
    return ORR_OK;
}

/* Whether an entity that existed before has been given this versioned value in the playback. */
static bool was_set(const orr_write_set *set, const orr_place *place, const orr_record *record)
{
    const orr_staged *staged =
        place->change != NULL && record->storage == ORR_VERSIONED && record->size > 0
            ? orr_change_staged(set, place->change, record->id)
            : NULL;
    return staged != NULL &&
           (!staged->added || memcmp(staged + 1, record->defaults, record->size) != 0);
}

static orr_status stage_value(orr_player *player, const orr_command *command, orr_place *place,
                              const orr_record *record, const void *value)
{
    orr_transaction *txn = player->txn;
    if (command->kind == ORR_COMMAND_REMOVE) {
        return orr_stage_remove(txn, place, record);
    }
    if (!orr_table_has(place->table, record->id)) {
        return orr_stage_add(txn, place, record, value);
    }
    if (was_set(&txn->writes, place, record)) {
        orr_skips_add_overwrite(&player->skips, place->entity, record, player->buffer->system);
    }
    return orr_write_set_put(&txn->writes, place, record, value);
}

/* Once a recorded transaction may have seen a new entity, only the command can be refused. */
static orr_status stage_keyed_value(orr_player *player, const orr_command *command,
                                    orr_place *place, const orr_record *record, const void *value)
{
    orr_transaction *txn = player->txn;
    const orr_buffered_spawn *spawn =
        command->entity & ORR_PLACEHOLDER ? spawn_of(player, command->entity) : NULL;
    const bool is_new = spawn != NULL && spawn->segment == player->segment;
    const orr_claim claim = {place->entity, record, is_new ? (const void *)spawn : command,
                             .is_of_spawn = is_new};
    const void *before = NULL;
    if (orr_place_has(place, record->id)) {
        before = orr_view_value(txn, place, record->id);
        ORR_TRY(copy_into(txn->heap, &player->old_value, record, &before));
    }
    ORR_TRY(stage_value(player, command, place, record, value));
    const void *after =
        orr_place_has(place, record->id) ? orr_view_value(txn, place, record->id) : NULL;
    return orr_claims_add(txn->heap, &player->claims, claim, before, after);
}

static orr_status play_value(orr_player *player, const orr_command *command, orr_entity entity)
{
    const orr_record *record = orr_txn_schema(player->txn)->components[command->component];
    const void *value = command->size > 0 ? command + 1 : NULL;
    orr_place place;
    if (value != NULL && record->has_entity_fields) {
        ORR_TRY(resolve_value(player, record, &value));
    }
    if (orr_skips_has_refused(&player->skips, command)) {
        return orr_skips_raise(&player->skips, command);
    }
    ORR_TRY(orr_view_find(player->txn, entity, &place));
    if (command->kind != ORR_COMMAND_ADD) {
        ORR_TRY(orr_place_require(&place, record));
    } else if (value == NULL && orr_table_has(place.table, record->id)) {
        return ORR_OK;
    }
    ORR_TRY(check_write(player, &place, record));
    return orr_record_has_unique(record) ? stage_keyed_value(player, command, &place, record, value)
                                         : stage_value(player, command, &place, record, value);
}

static orr_status play_reparent(orr_player *player, const orr_command *command, orr_entity entity)
{
    orr_entity parent = *(const orr_entity *)(command + 1);
    orr_place place;
    if (is_withdrawn(player, parent)) {
        return ORR_OK;
    }
    ORR_TRY(resolve(player, &parent));
    ORR_TRY(orr_view_find(player->txn, entity, &place));
    ORR_TRY(check_write(player, &place, orr_txn_schema(player->txn)->components[ORR_PARENT]));
    return orr_stage_reparent(player->txn, entity, parent, command->flags);
}

/* Sets `*entity` to the one that a skip would name. */
static orr_status play_command(orr_player *player, const orr_command *command, orr_entity *entity)
{
    *entity = command->entity;
    if (is_withdrawn(player, *entity)) {
        /* The spawn's one skip stands for its commands, and for the links to it. */
        const orr_buffered_spawn *spawn = spawn_of(player, *entity);
        *entity = spawn->entity;
        return command->kind == ORR_COMMAND_SPAWN ? orr_skips_raise(&player->skips, spawn) : ORR_OK;
    }
    ORR_TRY(resolve(player, entity));
    switch (command->kind) {
    case ORR_COMMAND_SPAWN:
        return ORR_OK;
    case ORR_COMMAND_DESTROY:
        if (is_behind(player) || player->transacted.count > 0) {
            ORR_TRY(check_destroy(player, *entity, command->flags));
        }
        return orr_stage_destroy(player->txn, *entity, command->flags);
    case ORR_COMMAND_REPARENT:
        return play_reparent(player, command, *entity);
    case ORR_COMMAND_INVALID:
        return ORR_FAIL(ORR_INVALID, "%s", (const char *)(command + 1));
    default:
        return play_value(player, command, *entity);
    }
}

/* Counts a command's failure and lets the rest go on, unless trying again may help or it is half
 * staged. A command past a limit would otherwise fail every sync point from here on. */
static orr_status skip(orr_player *player, orr_status reason, orr_entity entity)
{
    if (reason == ORR_NO_MEMORY || player->txn->spoiled != ORR_OK) {
        return reason;
    }
    return orr_skips_add(&player->skips, reason, entity, player->buffer->system);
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

orr_status orr_play_commands(orr_player *player, const orr_command_run *run, size_t *offset)
{
    orr_player_enter_run(player, run);
    for (size_t ahead = *offset; *offset < run->end;) {
        const size_t start = *offset;
        size_t next = start;
        const orr_command *command = orr_command_at(run->buffer->bytes.items, &next);
        if (command->kind == ORR_COMMAND_TRANSACT) {
            break;
        }
        if (command->kind == ORR_COMMAND_SPAWN) {
            ORR_TRY(play_spawns(player, run, command->entity, offset));
        }
        if (*offset == start) {
            orr_entity entity;
            *offset = next;
            ahead = look_ahead(player->txn, run, next, ahead);
            const orr_status status = play_command(player, command, &entity);
            ORR_TRY(status == ORR_OK ? ORR_OK : skip(player, status, entity));
        }
    }
    return ORR_OK;
}

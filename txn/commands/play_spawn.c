/* Playing spawns and copies, and turning their placeholders into ids. */
#include "schema/value.h"
#include "txn/commands/play.h"
#include "txn/copy/subtree.h"
#include "txn/stage.h"
#include "txn/unique.h"
#include "txn/view.h"

enum { SPAWNS_AT_ONCE = 256 };

static const orr_command_buffer *owner_of(const orr_play *play, orr_entity placeholder)
{
    const uint32_t serial = orr_id_generation(placeholder & ~ORR_PLACEHOLDER);
    const orr_command_buffer *owner = play->buffer;
    for (size_t at = 0; owner->serial != serial && at < play->buffer_count; at++) {
        owner = play->buffers[at];
    }
    return owner->serial == serial && orr_id_slot(placeholder) < owner->spawns.count ? owner : NULL;
}

orr_buffered_spawn *orr_play_spawn_of(const orr_play *play, orr_entity placeholder)
{
    const orr_command_buffer *owner = owner_of(play, placeholder);
    return owner != NULL ? &owner->spawns.items[orr_id_slot(placeholder)] : NULL;
}

orr_status orr_refuse_invalid_spawns(orr_play *play, const orr_command_run *run)
{
    orr_play_enter_run(play, run);
    for (size_t offset = run->start; offset < run->end;) {
        const orr_command *command = orr_command_at(run->buffer->bytes.items, &offset);
        const orr_buffered_spawn *spawn =
            command->kind == ORR_COMMAND_INVALID && (command->entity & ORR_PLACEHOLDER)
                ? orr_play_spawn_of(play, command->entity)
                : NULL;
        if (spawn != NULL) {
            orr_set_message("%s", (const char *)(command + 1));
            ORR_TRY(orr_skips_refuse(&play->skips, spawn, (orr_status)command->flags));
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
        if (record->has_unique) {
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

/* A copy claims the keys of all its entities, and is withdrawn whole if one is refused. */
static orr_status claim_copied(orr_play *play, const orr_buffered_spawn *spawn, orr_entity entity)
{
    orr_transaction *txn = play->txn;
    orr_entity_ref ref;
    ORR_TRY(orr_view_find(txn, entity, &ref));
    for (uint32_t at = 0; at < ref.table->indexed_count; at++) {
        const orr_record *record = orr_txn_schema(txn)->components[ref.table->indexed[at]];
        const orr_claim claim = {entity, record, spawn, .is_of_spawn = true};
        ORR_TRY(record->has_unique ? orr_claims_add(txn->heap, &play->claims, claim, NULL,
                                                    orr_view_value(txn, &ref, record->id))
                                   : ORR_OK);
    }
    return ORR_OK;
}

static orr_status stage_copy(orr_play *play, orr_buffered_spawn *spawn, orr_recorded_copy copy,
                             orr_subtree *subtree)
{
    const orr_vec64 *ids = &subtree->ids;
    const orr_copy_options options = {
        .flags = copy.flags, .parent = copy.parent, .outside = copy.outside};
    ORR_TRY(orr_stage_copies(play->txn, subtree, copy.root, 1, options));
    spawn->entity = ids->items[0];
    spawn->segment = play->segment;
    if (!play->claims_keys) {
        return ORR_OK;
    }
    ORR_TRY(ORR_VEC_APPEND(play->txn->heap, &play->staged_spawns, spawn));
    for (size_t at = 0; at < ids->count; at++) {
        ORR_TRY(ORR_VEC_APPEND(play->txn->heap, &play->copied_ids, ids->items[at]));
        ORR_TRY(claim_copied(play, spawn, ids->items[at]));
    }
    return ORR_OK;
}

/* What a copy names may be an earlier copy. Staging that one early could go on without end. */
static orr_status resolve_for_copy(orr_play *play, orr_entity *entity)
{
    const orr_buffered_spawn *spawn =
        *entity & ORR_PLACEHOLDER ? orr_play_spawn_of(play, *entity) : NULL;
    if (spawn != NULL && spawn->is_copy && spawn->segment == 0) {
        return ORR_FAIL(ORR_NO_ENTITY,
                        "a copy names another that was skipped, or is played after it");
    }
    return orr_play_resolve(play, entity);
}

/* One that fails is withdrawn, so that it is one skip with all the commands on it. */
static ORR_NOINLINE orr_status play_copy(orr_play *play, orr_entity placeholder,
                                         orr_buffered_spawn *spawn)
{
    orr_transaction *txn = play->txn;
    orr_recorded_copy copy;
    orr_workspace *room;
    memcpy(&copy, owner_of(play, placeholder)->bytes.items + spawn->copy, sizeof copy);
    orr_status status = resolve_for_copy(play, &copy.root);
    status = status == ORR_OK ? resolve_for_copy(play, &copy.parent) : status;
    if (status == ORR_OK) {
        ORR_TRY(orr_workspace_take(txn->heap, &txn->workspace, &room));
        status = orr_workspace_return(&txn->workspace, room,
                                      stage_copy(play, spawn, copy, &room->subtree));
    }
    if (status != ORR_OK && status != ORR_NO_MEMORY) {
        ORR_TRY(orr_skips_refuse(&play->skips, spawn, status));
    }
    return status;
}

/* A sort key can put a placeholder's use before its spawn, so it is spawned when first met. */
orr_status orr_play_resolve_placeholder(orr_play *play, orr_entity *entity)
{
    const orr_entity placeholder = *entity;
    orr_buffered_spawn *spawn = orr_play_spawn_of(play, placeholder);
    *entity = ORR_NONE;
    if (spawn == NULL) {
        return ORR_FAIL(ORR_NO_ENTITY, "a placeholder is not of a spawn in this playback");
    }
    if (orr_skips_has_refused(&play->skips, spawn)) {
        return ORR_FAIL(ORR_NO_ENTITY, "a value refers to a spawn that was withdrawn");
    }
    if (spawn->segment == 0 && spawn->is_copy) {
        ORR_TRY(play_copy(play, placeholder, spawn));
    } else if (spawn->segment == 0) {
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
    return !record->has_entity_fields && record->index_count == 0 && record->item == NULL;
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
orr_status orr_play_spawns(orr_play *play, const orr_command_run *run, orr_entity first,
                           size_t *offset)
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

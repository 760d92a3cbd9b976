/* Playing the plain commands. Each is staged by the code that a transaction uses, on the newest
 * state, once it is known to lose nothing that its author did not see. */
#include "schema/value.h"
#include "txn/children.h"
#include "txn/commands/play.h"
#include "txn/disable.h"
#include "txn/rules.h"
#include "txn/stage.h"
#include "txn/unique.h"
#include "txn/values.h"

enum { PREFETCH_BYTES = 256 };

static bool is_withdrawn(const orr_play *play, orr_entity entity)
{
    return ORR_UNLIKELY(play->skips.refused.count > 0) && (entity & ORR_PLACEHOLDER) &&
           orr_skips_has_refused(&play->skips, orr_play_spawn_of(play, entity));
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

static orr_status check_loss(void *context, orr_entity entity)
{
    orr_play *play = context;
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

/* The spawn that a command is on, if that can still be withdrawn: once a recorded transaction may
 * have seen a new entity, only the command can be refused. */
static const orr_buffered_spawn *new_spawn_of(const orr_play *play, const orr_command *command)
{
    const orr_buffered_spawn *spawn =
        command->entity & ORR_PLACEHOLDER ? orr_play_spawn_of(play, command->entity) : NULL;
    return spawn != NULL && spawn->segment == play->segment ? spawn : NULL;
}

static orr_status copy_into(orr_heap *heap, orr_bytes *copy, const void **value, size_t size)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, copy, size));
    *value = memcpy(copy->items, *value, size);
    return ORR_OK;
}

/* A target may have died since the command was recorded. Had it died after the command instead, the
 * value would stand with that field cleared, so it does now. `items` are in play->value. */
static orr_status clear_dead_targets(orr_play *play, const orr_record *record, orr_items items)
{
    for (uint32_t rule = 0; rule < record->rule_count; rule++) {
        const orr_field *field = record->ruled[rule];
        const orr_references all = orr_references_in(record, field, items);
        for (size_t at = 0; field->on_destroy == ORR_ON_DESTROY_CLEAR && at < all.count; at++) {
            orr_entity_ref ref;
            ORR_TRY(orr_view_seek(play->txn, orr_reference_at(&all, at), &ref));
            if (ref.table == NULL) {
                memset(play->value.items + (orr_reference_address(&all, at) - items.bytes), 0,
                       sizeof(orr_entity));
            }
        }
    }
    return ORR_OK;
}

static ORR_NOINLINE orr_status resolve_items(orr_play *play, const orr_command *command,
                                             const orr_record *record, orr_items *items)
{
    const orr_record *layout = orr_record_layout(record);
    const void *bytes = items->bytes;
    ORR_TRY(copy_into(play->txn->heap, &play->value, &bytes, items->count * layout->size));
    items->bytes = bytes;
    for (uint8_t *item = play->value.items; item < items->bytes + items->count * layout->size;
         item += layout->size) {
        for (uint32_t at = 0; at < layout->entity_offset_count; at++) {
            ORR_TRY(orr_play_resolve(play, (orr_entity *)(item + layout->entity_offsets[at])));
        }
    }
    ORR_TRY(clear_dead_targets(play, record, *items));
    const orr_status status = orr_check_targets(play->txn, record, *items);
    const orr_buffered_spawn *spawn = status == ORR_NO_ENTITY ? new_spawn_of(play, command) : NULL;
    ORR_TRY(spawn != NULL ? orr_skips_refuse(&play->skips, spawn, status) : ORR_OK);
    return status;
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
    return orr_stage_set(txn, ref, record, value);
}

static ORR_NOINLINE orr_status stage_keyed_value(orr_play *play, const orr_command *command,
                                                 orr_entity_ref *ref, const orr_record *record,
                                                 const void *value)
{
    orr_transaction *txn = play->txn;
    const orr_buffered_spawn *spawn = new_spawn_of(play, command);
    const orr_claim claim = {ref->entity, record, spawn != NULL ? (const void *)spawn : command,
                             .is_of_spawn = spawn != NULL};
    const void *before = NULL;
    if (orr_ref_has(ref, record->id)) {
        before = orr_view_value(txn, ref, record->id);
        ORR_TRY(copy_into(txn->heap, &play->old_value, &before, record->size));
    }
    ORR_TRY(stage_value(play, command, ref, record, value));
    const void *after = orr_ref_has(ref, record->id) ? orr_view_value(txn, ref, record->id) : NULL;
    return orr_claims_add(txn->heap, &play->claims, claim, before, after);
}

static ORR_NOINLINE orr_status play_list(orr_play *play, const orr_command *command,
                                         orr_entity entity, const orr_record *record)
{
    orr_transaction *txn = play->txn;
    const orr_recorded_splice *place = (const orr_recorded_splice *)(command + 1);
    orr_splice splice = {
        place->at,
        place->removed,
        {(const uint8_t *)(place + 1), (command->size - sizeof *place) / record->item->size}};
    orr_entity_ref ref;
    ORR_TRY(record->has_entity_fields && splice.items.count > 0
                ? resolve_items(play, command, record, &splice.items)
                : ORR_OK);
    ORR_TRY(orr_view_find(txn, entity, &ref));
    ORR_TRY(command->kind != ORR_COMMAND_ADD ? orr_ref_require(&ref, record) : ORR_OK);
    /* An append overwrites nothing, and rests on no position. */
    ORR_TRY(splice.at != ORR_LIST_END ? check_write(play, &ref, record) : ORR_OK);
    if (command->kind == ORR_COMMAND_SPLICE) {
        return orr_stage_splice(txn, &ref, record,
                                orr_list_at(orr_view_value(txn, &ref, record->id)), splice);
    }
    return stage_value(
        play, command, &ref, record,
        &(orr_list){splice.items.bytes, (uint32_t)splice.items.count, record->item->size});
}

static orr_status play_value(orr_play *play, const orr_command *command, orr_entity entity)
{
    const orr_record *record = orr_txn_schema(play->txn)->components[command->component];
    const void *value = command->size > 0 ? command + 1 : NULL;
    orr_entity_ref ref;
    if (ORR_UNLIKELY(record->item != NULL) && value != NULL) {
        return play_list(play, command, entity, record);
    }
    if (value != NULL && record->has_entity_fields) {
        orr_items items = {value, 1};
        ORR_TRY(resolve_items(play, command, record, &items));
        value = items.bytes;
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
    return record->has_unique ? stage_keyed_value(play, command, &ref, record, value)
                              : stage_value(play, command, &ref, record, value);
}

static orr_status play_reparent(orr_play *play, const orr_command *command, orr_entity entity)
{
    orr_entity parent = *(const orr_entity *)(command + 1);
    orr_entity_ref ref;
    if (is_withdrawn(play, parent)) {
        return ORR_OK;
    }
    ORR_TRY(orr_play_resolve(play, &parent));
    ORR_TRY(orr_view_find(play->txn, entity, &ref));
    ORR_TRY(check_write(play, &ref, orr_txn_schema(play->txn)->components[ORR_PARENT]));
    return orr_stage_reparent(play->txn, entity, parent, command->flags);
}

static orr_status play_destroy(orr_play *play, orr_entity entity, uint32_t flags)
{
    const bool may_lose = is_behind(play) || play->transacted.count > 0;
    ORR_TRY(may_lose ? check_destroy(play, entity, flags) : ORR_OK);
    return orr_stage_destroy(play->txn, entity, flags, may_lose ? check_loss : NULL, play);
}

/* Sets `*entity` to the one that a skip would name. */
static orr_status play_command(orr_play *play, const orr_command *command, orr_entity *entity)
{
    *entity = command->entity;
    if (is_withdrawn(play, *entity)) {
        /* The spawn's one skip stands for its commands, and for the links to it. */
        const orr_buffered_spawn *spawn = orr_play_spawn_of(play, *entity);
        *entity = spawn->entity;
        return command->kind == ORR_COMMAND_SPAWN || command->kind == ORR_COMMAND_COPY
                   ? orr_skips_raise(&play->skips, spawn)
                   : ORR_OK;
    }
    ORR_TRY(orr_play_resolve(play, entity));
    switch (command->kind) {
    case ORR_COMMAND_SPAWN:
    case ORR_COMMAND_COPY:
        return ORR_OK;
    case ORR_COMMAND_DESTROY:
        return play_destroy(play, *entity, command->flags);
    case ORR_COMMAND_DISABLE:
        return orr_stage_disable(play->txn, *entity, command->flags != 0);
    case ORR_COMMAND_REPARENT:
        return play_reparent(play, command, *entity);
    case ORR_COMMAND_INVALID:
        return ORR_FAIL((orr_status)command->flags, "%s", (const char *)(command + 1));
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
            ORR_TRY(orr_play_spawns(play, run, command->entity, &end));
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

/* The public calls that record commands. */
#include "schema/value.h"
#include "txn/commands/commands.h"
#include "txn/copy/subtree.h"
#include "txn/stage.h"
#include "txn/unique.h"
#include "txn/values.h"

void orr_commands_sort_key(orr_commands *handle, uint64_t sort_key)
{
    orr_command_buffer *commands;
    if (orr_handle_is_live(handle) && orr_commands_resolve(handle, __func__, &commands) == ORR_OK &&
        sort_key != commands->sort_key) {
        commands->sort_key = sort_key;
        commands->run_is_open = false;
    }
}

/* `payload` may be NULL, for the caller to fill. */
ORR_INLINE orr_status append_command(orr_command_buffer *commands, orr_command command,
                                     const void *payload)
{
    orr_heap *heap = commands->state->world.heap;
    orr_bytes *bytes = &commands->bytes;
    const size_t size = sizeof command + ORR_ROUND_UP(command.size, (size_t)8);
    ORR_TRY(ORR_VEC_RESERVE(heap, bytes, size));
    if (!commands->run_is_open) {
        const orr_command_run run = {commands->sort_key, commands->chunk, bytes->count, 0,
                                     commands};
        ORR_TRY(ORR_VEC_APPEND(heap, &commands->runs, run));
        commands->run_is_open = true;
    }
    orr_command *stored = (orr_command *)(bytes->items + bytes->count);
    /* The counts first, since after the copy they would all have to be loaded again. */
    commands->runs.items[commands->runs.count - 1].end = bytes->count += size;
    commands->count++;
    *stored = command;
    if (payload != NULL) {
        orr_copy_value(stored + 1, payload, command.size);
    }
    return ORR_OK;
}

/* A chunk system has no status to return, so its iteration keeps the failure. */
static orr_status report(const orr_command_buffer *commands, orr_status status)
{
    if (ORR_UNLIKELY(status != ORR_OK) && commands->failure != NULL) {
        orr_failure_keep(commands->failure, status);
    }
    return status;
}

/* `command` is about the new entity, whose placeholder is filled in here. */
ORR_INLINE orr_status record_arrival(orr_command_buffer *commands, orr_buffered_spawn spawn,
                                     orr_command command, const void *payload,
                                     orr_entity *placeholder)
{
    if (commands->spawns.count == INT32_MAX) {
        return ORR_FAIL(ORR_LIMIT, "a command buffer holds at most %d spawns", INT32_MAX);
    }
    command.entity =
        ORR_PLACEHOLDER | orr_id_make(commands->serial, (uint32_t)commands->spawns.count);
    ORR_TRY(ORR_VEC_RESERVE(commands->state->world.heap, &commands->spawns, 1));
    ORR_TRY(append_command(commands, command, payload));
    ORR_VEC_PUSH(&commands->spawns, spawn);
    if (placeholder != NULL) {
        *placeholder = command.entity;
    }
    return ORR_OK;
}

static orr_status record_spawn(orr_command_buffer *commands, orr_archetype archetype,
                               orr_entity *placeholder)
{
    orr_world *world = &commands->state->world;
    orr_table *table;
    ORR_TRY(orr_world_named_table(world, archetype, &table));
    commands->claims_keys |= orr_table_has_unique(orr_world_schema(world), table);
    return record_arrival(commands, (orr_buffered_spawn){.table = table},
                          (orr_command){.kind = ORR_COMMAND_SPAWN}, NULL, placeholder);
}

static orr_status record_copy(orr_command_buffer *commands, orr_entity root,
                              const orr_copy_options *options, orr_entity *placeholder)
{
    orr_copy_options ours;
    ORR_TRY(orr_copy_options_read(options, &ours));
    if (ours.map != NULL) {
        return ORR_FAIL(ORR_INVALID, "a recorded copy has no `map`; use orr_commands_transact()");
    }
    const orr_recorded_copy copy = {root, ours.parent, ours.flags, ours.outside};
    commands->has_copies = true;
    return record_arrival(
        commands,
        (orr_buffered_spawn){.copy = commands->bytes.count + sizeof(orr_command), .is_copy = true},
        (orr_command){.kind = ORR_COMMAND_COPY, .size = sizeof copy}, &copy, placeholder);
}

orr_status orr_commands_copy(orr_commands *handle, orr_entity root, const orr_copy_options *options,
                             orr_entity *placeholder)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    return report(commands, record_copy(commands, root, options, placeholder));
}

orr_status orr_commands_spawn(orr_commands *handle, orr_archetype archetype,
                              orr_entity *placeholder)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    return report(commands, record_spawn(commands, archetype, placeholder));
}

orr_status orr_commands_destroy(orr_commands *handle, orr_entity entity, uint32_t flags)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    ORR_TRY(report(commands, orr_check_flags(flags, ORR_KEEP_CHILDREN, __func__)));
    const orr_command command = {entity, ORR_COMMAND_DESTROY, (uint8_t)flags, 0, 0};
    commands->writes_versioned = true;
    return report(commands, append_command(commands, command, NULL));
}

orr_status orr_commands_reparent(orr_commands *handle, orr_entity entity, orr_entity parent,
                                 uint32_t flags)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    ORR_TRY(report(commands, orr_check_flags(flags, ORR_KEEP_WORLD, __func__)));
    const orr_command command = {entity, ORR_COMMAND_REPARENT, (uint8_t)flags, 0, sizeof parent};
    commands->writes_versioned = true;
    return report(commands, append_command(commands, command, &parent));
}

static orr_status record_disabling(orr_commands *handle, orr_entity entity, bool disables,
                                   const char *call)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, call, &commands));
    return report(commands,
                  append_command(commands,
                                 (orr_command){entity, ORR_COMMAND_DISABLE, .flags = disables},
                                 NULL));
}

orr_status orr_commands_disable(orr_commands *commands, orr_entity entity)
{
    return record_disabling(commands, entity, true, __func__);
}

orr_status orr_commands_enable(orr_commands *commands, orr_entity entity)
{
    return record_disabling(commands, entity, false, __func__);
}

/* The thread's message says what is wrong with a value. */
static ORR_NOINLINE orr_status record_invalid(orr_command_buffer *commands, orr_entity entity,
                                              orr_status reason)
{
    if (!commands->queue->skips_invalid) {
        return reason;
    }
    const char *message = orr_error_message();
    const orr_command command = {entity, ORR_COMMAND_INVALID, (uint8_t)reason,
                                 .size = (uint32_t)strlen(message) + 1};
    commands->has_invalid = true;
    return append_command(commands, command, message);
}

/* Whether a value may turn out to be refused only after its spawn, or itself, has been staged. */
static bool may_be_withdrawn(const orr_record *record, orr_entity entity)
{
    return record->has_unique || (record->rule_count > 0 && (entity & ORR_PLACEHOLDER));
}

/* The items are admitted. */
static ORR_NOINLINE orr_status record_items(orr_command_buffer *commands, orr_command command,
                                            const orr_record *record, orr_splice splice)
{
    const orr_recorded_splice place = {splice.at, splice.removed};
    const size_t start = commands->bytes.count + sizeof command;
    commands->claims_keys |= may_be_withdrawn(record, command.entity);
    command.size = (uint32_t)(sizeof place + splice.items.count * record->item->size);
    commands->writes_versioned |=
        record->storage == ORR_VERSIONED && !(command.entity & ORR_PLACEHOLDER);
    ORR_TRY(append_command(commands, command, NULL));
    orr_copy_value(mempcpy(commands->bytes.items + start, &place, sizeof place), splice.items.bytes,
                   command.size - sizeof place);
    return ORR_OK;
}

ORR_INLINE orr_status record_value(orr_command_buffer *commands, orr_command_kind kind,
                                   orr_entity entity, orr_component component, const void *value,
                                   size_t size)
{
    const orr_record *record;
    ORR_TRY(orr_find_writable(orr_world_schema(&commands->state->world), component, &record));
    if (kind == ORR_COMMAND_SET || value != NULL || size > 0) {
        ORR_TRY(orr_check_size(record, value, size));
        const orr_status status = orr_values_admit(record, value, 1);
        if (ORR_UNLIKELY(status != ORR_OK)) {
            return record_invalid(commands, entity, status);
        }
        if (ORR_UNLIKELY(record->item != NULL)) {
            return record_items(
                commands, (orr_command){entity, (uint8_t)kind, .component = (uint16_t)component},
                record, (orr_splice){0, ORR_LIST_END, orr_items_of(record, value)});
        }
    }
    commands->claims_keys |= may_be_withdrawn(record, entity);
    commands->writes_versioned |= record->storage == ORR_VERSIONED && !(entity & ORR_PLACEHOLDER);
    return append_command(
        commands, (orr_command){entity, (uint8_t)kind, 0, (uint16_t)component, (uint32_t)size},
        value);
}

orr_status orr_commands_add(orr_commands *handle, orr_entity entity, orr_component component,
                            const void *value, size_t size)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    return report(commands,
                  record_value(commands, ORR_COMMAND_ADD, entity, component, value, size));
}

orr_status orr_commands_remove(orr_commands *handle, orr_entity entity, orr_component component)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    return report(commands, record_value(commands, ORR_COMMAND_REMOVE, entity, component, NULL, 0));
}

orr_status orr_commands_set(orr_commands *handle, orr_entity entity, orr_component component,
                            const void *value, size_t size)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    return report(commands,
                  record_value(commands, ORR_COMMAND_SET, entity, component, value, size));
}

static orr_status record_splice(orr_command_buffer *commands, orr_entity entity,
                                orr_component component, orr_splice splice, size_t size)
{
    const orr_record *record;
    ORR_TRY(orr_find_list(orr_world_schema(&commands->state->world), component, &record));
    const bool is_misuse =
        size % record->item->size != 0 || (splice.items.bytes == NULL && size > 0);
    const orr_status status = orr_items_admit(record, splice.items.bytes, size, &splice.items);
    if (status != ORR_OK) {
        return is_misuse ? status : record_invalid(commands, entity, status);
    }
    return record_items(commands,
                        (orr_command){entity, ORR_COMMAND_SPLICE, .component = (uint16_t)component},
                        record, splice);
}

orr_status orr_commands_list_splice(orr_commands *handle, orr_entity entity,
                                    orr_component component, size_t at, size_t removed,
                                    const void *items, size_t size)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    return report(commands, record_splice(commands, entity, component,
                                          (orr_splice){at, removed, {items, 0}}, size));
}

orr_status orr_commands_list_append(orr_commands *commands, orr_entity entity,
                                    orr_component component, const void *items, size_t size)
{
    return orr_commands_list_splice(commands, entity, component, ORR_LIST_END, 0, items, size);
}

orr_status orr_commands_list_insert(orr_commands *commands, orr_entity entity,
                                    orr_component component, size_t at, const void *items,
                                    size_t size)
{
    return orr_commands_list_splice(commands, entity, component, at, 0, items, size);
}

orr_status orr_commands_list_remove(orr_commands *commands, orr_entity entity,
                                    orr_component component, size_t at, size_t removed)
{
    return orr_commands_list_splice(commands, entity, component, at, removed, NULL, 0);
}

static orr_status record_transaction(orr_command_buffer *commands, orr_txn_fn *body,
                                     const void *argument, size_t size)
{
    if (body == NULL || (argument == NULL && size > 0)) {
        return ORR_FAIL(ORR_INVALID, "orr_commands_transact: `%s` is NULL",
                        body == NULL ? "body" : "argument");
    }
    if (size > ORR_MAX_ARGUMENT) {
        return ORR_FAIL(ORR_LIMIT,
                        "the argument of a recorded transaction has at most %d bytes, not %zu",
                        ORR_MAX_ARGUMENT, size);
    }
    const size_t start = commands->bytes.count + sizeof(orr_command);
    const orr_command command = {.kind = ORR_COMMAND_TRANSACT,
                                 .size = (uint32_t)(sizeof body + size)};
    ORR_TRY(append_command(commands, command, NULL));
    memcpy(commands->bytes.items + start, &body, sizeof body);
    orr_copy_value(commands->bytes.items + start + sizeof body, argument, size);
    return ORR_OK;
}

orr_status orr_commands_transact(orr_commands *handle, orr_txn_fn *body, const void *argument,
                                 size_t size)
{
    orr_command_buffer *commands;
    ORR_TRY(orr_commands_resolve(handle, __func__, &commands));
    return report(commands, record_transaction(commands, body, argument, size));
}

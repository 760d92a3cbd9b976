#include "txn/state/commit_body.h"

#include <inttypes.h>

enum { ENTRY_SPAWN = 1, ENTRY_DESTROY = 2, ENTRY_MOVE = 3, ENTRY_WRITE = 4 };
enum { FORESEEN_ENTRIES = 4 };

static bool is_stored_list(const orr_record *record)
{
    return record->item != NULL && record->storage != ORR_TRANSIENT;
}

static ORR_NOINLINE void encode_spawned(orr_encoder *out, const orr_schema *schema,
                                        const orr_spawn_group *spawned)
{
    const orr_table *table = spawned->table;
    orr_put_u16(out, ENTRY_SPAWN);
    orr_put_signature_of(out, table);
    orr_put_u32(out, (uint32_t)spawned->count);
    orr_put(out, orr_spawned_ids(spawned), spawned->count * sizeof(orr_entity));
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_record *record = schema->components[table->components[at]];
        if (record->item == NULL) {
            orr_put(out, orr_spawned_column(spawned, at + 1),
                    spawned->count * orr_stored_size(record));
        }
        for (size_t row = 0; is_stored_list(record) && row < spawned->count; row++) {
            orr_put_list_change(out, (orr_list){0},
                                orr_list_at(orr_spawned_cell(spawned, at + 1, row)));
        }
    }
}

ORR_INLINE uint8_t *append(uint8_t *end, const void *bytes, size_t size)
{
    orr_copy_value(end, bytes, size);
    return end + size;
}

/* What the log has of an entity's list so far. It is empty if the entity lacks the component. */
static orr_list logged_list(const orr_world *world, const orr_write_set *deferred,
                            orr_entity entity, orr_component id)
{
    const orr_component_data *component = world->components[id];
    const orr_column *fenced = orr_world_fenced(world, component);
    const void *value = deferred != NULL ? orr_write_set_look_up(deferred, entity, id) : NULL;
    if (value == NULL) {
        value = orr_column_find(fenced != NULL ? fenced : &component->values,
                                orr_world_find(world, entity));
    }
    return orr_list_at(value != NULL ? value : component->record->defaults);
}

static ORR_NOINLINE void encode_list_values(orr_encoder *out, const orr_world *world,
                                            const orr_write_set *deferred, const orr_write_set *set,
                                            const orr_change *change)
{
    /* In place of the 0 that ended the other values. */
    out->bytes->count -= sizeof(uint16_t);
    ORR_EACH_STAGED (staged, set, change) {
        if (is_stored_list(world->components[staged->component]->record)) {
            orr_put_u16(out, (uint16_t)staged->component);
            orr_put_list_change(out,
                                logged_list(world, deferred, change->entity, staged->component),
                                orr_list_at(staged + 1));
        }
    }
    orr_put_u16(out, 0);
}

/* Most commits are a few small changes, so each entry makes its room once, and then only copies. */
static orr_status encode_change(orr_encoder *out, const orr_schema *schema,
                                const orr_write_set *set, const orr_change *change)
{
    const bool moves = change->to != change->from;
    const uint16_t kind = change->to == NULL ? ENTRY_DESTROY : moves ? ENTRY_MOVE : ENTRY_WRITE;
    size_t most = sizeof kind + sizeof change->entity + sizeof(uint16_t);
    most += kind == ENTRY_MOVE ? (3 + change->to->component_count) * sizeof(uint16_t) : 0;
    ORR_EACH_STAGED (staged, set, change) {
        most += sizeof(uint16_t) + schema->components[staged->component]->size;
    }
    ORR_TRY(ORR_VEC_RESERVE(out->heap, out->bytes, most));

    uint8_t *end = out->bytes->items + out->bytes->count;
    end = append(end, &kind, sizeof kind);
    end = append(end, &change->entity, sizeof change->entity);
    if (kind == ENTRY_MOVE) {
        out->bytes->count = (size_t)(end - out->bytes->items);
        orr_put_signature_of(out, change->to);
        end = out->bytes->items + out->bytes->count;
    }
    ORR_EACH_STAGED (staged, set, change) {
        const orr_record *record = schema->components[staged->component];
        if (ORR_LIKELY(!is_stored_list(record))) {
            end = append(end, &(uint16_t){(uint16_t)staged->component}, sizeof(uint16_t));
            end = append(end, staged + 1, orr_stored_size(record));
        }
    }
    if (kind != ENTRY_DESTROY) {
        end = append(end, &(uint16_t){0}, sizeof(uint16_t));
    }
    out->bytes->count = (size_t)(end - out->bytes->items);
    return ORR_OK;
}

orr_status orr_commit_encode(orr_world *world, const orr_write_set *deferred,
                             const orr_write_set *set, orr_bytes *body)
{
    const orr_schema *schema = orr_world_schema(world);
    const orr_id_bounds bounds =
        set->spawned.count > 0 ? orr_ids_bounds(&world->allocator) : (orr_id_bounds){0, 0};
    orr_encoder out = {world->heap, body, ORR_OK};
    body->count = 0;
    orr_put(&out, &bounds, sizeof bounds);
    for (size_t at = 0; at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        ORR_TRY(out.status);
        ORR_TRY(encode_change(&out, schema, set, change));
        if (ORR_UNLIKELY(set->effects & ORR_WRITES_LISTS) && change->to != NULL) {
            encode_list_values(&out, world, deferred, set, change);
        }
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        if (set->spawned.items[group].count > 0) {
            encode_spawned(&out, schema, &set->spawned.items[group]);
        }
    }
    return out.status;
}

static orr_status cut_short(void)
{
    return ORR_FAIL(ORR_CORRUPT, "a commit is cut short");
}

static orr_status decode_table(orr_byte_reader *in, orr_world *world, orr_table **table)
{
    orr_signature signature;
    ORR_TRY(orr_take_signature(in, orr_world_schema(world), &signature));
    return orr_world_table(world, &signature, table);
}

static orr_status decode_new_lists(orr_byte_reader *in, orr_world *world, orr_write_set *set,
                                   const orr_record *record, orr_list *lists, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        ORR_TRY(orr_take_list_change(in, world->lists, record, orr_list_at(record->defaults),
                                     &lists[row]));
        const orr_status status = orr_write_set_hold(set, lists[row]);
        orr_block_release(lists[row].items);
        ORR_TRY(status);
    }
    return ORR_OK;
}

static orr_status decode_list(orr_byte_reader *in, orr_world *world, orr_write_set *set,
                              orr_entity_ref *ref, const orr_record *record)
{
    orr_list list;
    ORR_TRY(orr_take_list_change(in, world->lists, record,
                                 logged_list(world, NULL, ref->entity, record->id), &list));
    const orr_status status = orr_write_set_put(set, ref, record, &list);
    orr_block_release(list.items);
    return status;
}

static orr_status decode_spawned(orr_byte_reader *in, orr_world *world, orr_write_set *set)
{
    orr_table *table;
    orr_spawn_group *spawned;
    ORR_TRY(decode_table(in, world, &table));
    const size_t count = orr_take_u32(in);
    const void *ids = orr_take(in, count * sizeof(orr_entity));
    if (ids == NULL || count == 0) {
        return cut_short();
    }
    ORR_TRY(orr_write_set_reserve_spawned(set, table, count, &spawned));
    memcpy(orr_spawned_ids(spawned) + spawned->count, ids, count * sizeof(orr_entity));
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_record *record = world->components[table->components[at]]->record;
        uint8_t *values = orr_spawned_column(spawned, at + 1) + spawned->count * record->size;
        if (record->storage == ORR_TRANSIENT) {
            orr_repeat_value(values, record->defaults, record->size, count);
        } else if (record->item != NULL) {
            ORR_TRY(decode_new_lists(in, world, set, record, (orr_list *)values, count));
        } else {
            orr_take_into(in, values, count * record->size);
        }
    }
    orr_write_set_add_spawned(set, spawned, count);
    return ORR_OK;
}

static orr_status decode_values(orr_byte_reader *in, orr_world *world, orr_write_set *set,
                                orr_entity_ref *ref)
{
    for (orr_component component; (component = orr_take_u16(in)) != 0;) {
        const orr_record *record = orr_schema_component(orr_world_schema(world), component);
        if (record == NULL || !orr_table_has(ref->table, component)) {
            return ORR_FAIL(ORR_CORRUPT, "a commit writes a component that %" PRIu64 " lacks",
                            ref->entity);
        }
        if (is_stored_list(record)) {
            ORR_TRY(decode_list(in, world, set, ref, record));
            continue;
        }
        const void *value = orr_take(in, orr_stored_size(record));
        ORR_TRY(orr_write_set_put(set, ref, record, orr_stored_size(record) > 0 ? value : NULL));
    }
    return ORR_OK;
}

static orr_status decode_change(orr_byte_reader *in, uint32_t kind, orr_world *world,
                                orr_write_set *set)
{
    orr_entity_ref ref = {.entity = orr_take_u64(in)};
    if (kind < ENTRY_DESTROY || kind > ENTRY_WRITE) {
        return ORR_FAIL(ORR_CORRUPT, "a commit has an entry of the unknown kind %u", kind);
    }
    const bool is_repeated = orr_write_set_find(set, &ref);
    ref.table = orr_world_table_of(world, ref.entity);
    if (is_repeated || ref.table == NULL) {
        return ORR_FAIL(ORR_CORRUPT, "a commit changes %" PRIu64 " twice, or while it is dead",
                        ref.entity);
    }
    if (kind == ENTRY_DESTROY) {
        return orr_write_set_destroy(set, &ref);
    }
    if (kind == ENTRY_MOVE) {
        orr_table *table;
        ORR_TRY(decode_table(in, world, &table));
        ORR_TRY(orr_write_set_move(set, &ref, orr_world_schema(world), table));
    }
    return decode_values(in, world, set, &ref);
}

static orr_status check_new_ids(orr_world *world, const orr_write_set *set)
{
    orr_status status = ORR_OK;
    for (size_t group = 0; group < set->spawned.count && status == ORR_OK; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        status = orr_world_claim_stored(world, orr_spawned_ids(spawned), spawned->count);
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        orr_world_unclaim(world, orr_spawned_ids(spawned), spawned->count);
    }
    return status;
}

orr_status orr_commit_decode(orr_world *world, orr_byte_reader in, orr_write_set *set)
{
    orr_write_set_clear(set);
    while (in.left > 0 && !in.overrun) {
        const uint32_t kind = orr_take_u16(&in);
        ORR_TRY(kind == ENTRY_SPAWN ? decode_spawned(&in, world, set)
                                    : decode_change(&in, kind, world, set));
    }
    return in.overrun ? cut_short() : check_new_ids(world, set);
}

/* A row can be fetched only once its slot has come, so each waits its turn among the recent. */
static void foresee_write(orr_foresight *foresight, const orr_world *world, orr_aspect write)
{
    orr_aspect *oldest = &foresight->recent[foresight->count++ % ORR_COUNT_OF(foresight->recent)];
    const uint32_t location = orr_world_find(world, oldest->entity);
    if (location != ORR_NO_LOCATION && world->components[oldest->aspect] != NULL) {
        ORR_PREFETCH_WRITE(orr_column_find(&world->components[oldest->aspect]->values, location));
    }
    orr_slots_prefetch(&world->slots, write.entity);
    *oldest = write;
}

void orr_commit_foresee(orr_foresight *foresight, const orr_world *world, orr_byte_reader in)
{
    orr_take(&in, sizeof(orr_id_bounds));
    for (int left = FORESEEN_ENTRIES; left > 0 && orr_take_u16(&in) == ENTRY_WRITE; left--) {
        const orr_entity entity = orr_take_u64(&in);
        for (const orr_record *record;
             (record = orr_schema_component(orr_world_schema(world), orr_take_u16(&in))) != NULL;) {
            foresee_write(foresight, world, (orr_aspect){entity, record->id});
            if (is_stored_list(record)) {
                return;
            }
            orr_take(&in, orr_stored_size(record));
        }
    }
}

/* The public calls that read and stage an entity's components. */
#include "schema/value.h"
#include "txn/poses.h"
#include "txn/stage.h"
#include "txn/values.h"

/* With `may_default`, a NULL value of size 0 passes. */
ORR_INLINE orr_status check_value(const orr_record *record, const void *value, size_t size,
                                  bool may_default)
{
    if (may_default && value == NULL && size == 0) {
        return ORR_OK;
    }
    ORR_TRY(orr_check_size(record, value, size));
    return orr_values_admit(record, value, 1);
}

static ORR_NOINLINE orr_status check_all_references(orr_transaction *txn, const orr_record *record,
                                                    const uint8_t *values, size_t count)
{
    for (size_t row = 0; record->item != NULL && row < count; row++) {
        ORR_TRY(
            orr_check_references(txn, record, orr_items_of(record, values + row * record->size)));
    }
    return record->item == NULL ? orr_check_references(txn, record, (orr_items){values, count})
                                : ORR_OK;
}

ORR_INLINE orr_status check_references(orr_transaction *txn, const orr_record *record,
                                       const void *values, size_t count)
{
    return record->has_entity_fields && values != NULL
               ? check_all_references(txn, record, values, count)
               : ORR_OK;
}

static const orr_values *column_of(const orr_values *columns, size_t count, orr_component component)
{
    for (size_t at = 0; at < count; at++) {
        if (columns[at].component == component) {
            return &columns[at];
        }
    }
    return NULL;
}

/* Gives values to `count` rows after the group's last. Only copying lists can fail. */
static orr_status fill_spawned(orr_transaction *txn, orr_spawn_group *spawned, size_t count,
                               const orr_values *columns, size_t column_count)
{
    const orr_table *table = spawned->table;
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_record *record = txn->state->world.components[table->components[at]]->record;
        const orr_values *given = column_of(columns, column_count, record->id);
        uint8_t *values = orr_spawned_column(spawned, at + 1) + spawned->count * record->size;
        if (given != NULL && record->size > 0) {
            memcpy(values, given->values, count * record->size);
            orr_values_canonicalise(record, values, count);
            ORR_TRY(record->item != NULL ? orr_adopt_lists(txn, record, (orr_list *)values, count)
                                         : ORR_OK);
        } else {
            orr_repeat_value(values, record->defaults, record->size, count);
        }
    }
    return ORR_OK;
}

orr_status orr_stage_spawn(orr_transaction *txn, orr_table *table, size_t count,
                           const orr_values *columns, size_t column_count, orr_entity *entities)
{
    orr_world *world = &txn->state->world;
    orr_spawn_group *spawned;
    ORR_TRY(orr_write_set_reserve_spawned(&txn->writes, table, count, &spawned));
    orr_entity *ids = orr_spawned_ids(spawned) + spawned->count;
    ORR_TRY(fill_spawned(txn, spawned, count, columns, column_count));
    ORR_TRY(orr_ids_take(world->heap, &world->allocator, count, ids));
    orr_write_set_add_spawned(&txn->writes, spawned, count);
    if (entities != NULL) {
        memcpy(entities, ids, count * sizeof *ids);
    }
    return ORR_OK;
}

orr_status orr_stage_spawn_again(orr_transaction *txn, orr_table *table, orr_entity entity)
{
    orr_spawn_group *spawned;
    ORR_TRY(orr_write_set_reserve_spawned(&txn->writes, table, 1, &spawned));
    orr_spawned_ids(spawned)[spawned->count] = entity;
    ORR_TRY(fill_spawned(txn, spawned, 1, NULL, 0));
    orr_write_set_add_spawned(&txn->writes, spawned, 1);
    return ORR_OK;
}

static orr_status check_columns(orr_transaction *txn, const orr_table *table, size_t count,
                                const orr_values *columns, size_t column_count)
{
    for (size_t at = 0; at < column_count; at++) {
        const orr_record *record;
        ORR_TRY(orr_find_writable(orr_txn_schema(txn), columns[at].component, &record));
        if (!orr_table_has(table, record->id)) {
            return ORR_FAIL(ORR_NOT_FOUND, "the archetype has no %s", record->name);
        }
        if (column_of(columns, at, record->id) != NULL) {
            return ORR_FAIL(ORR_INVALID, "two columns are given for %s", record->name);
        }
        if (count > 0) {
            ORR_TRY(orr_check_size(record, columns[at].values, columns[at].size));
            ORR_TRY(orr_values_admit(record, columns[at].values, count));
            ORR_TRY(check_references(txn, record, columns[at].values, count));
        }
    }
    return ORR_OK;
}

orr_status orr_spawn_many(orr_txn *handle, orr_archetype archetype, size_t count,
                          const orr_values *columns, size_t column_count, orr_entity *entities)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    if (column_count > 0) {
        ORR_REQUIRE(columns);
    }
    if (count > INT32_MAX) {
        return ORR_FAIL(ORR_LIMIT, "%zu entities are more than a database holds", count);
    }
    orr_table *table;
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_world_named_table(&txn->state->world, archetype, &table));
    ORR_TRY(check_columns(txn, table, count, columns, column_count));
    return count > 0 ? orr_stage_spawn(txn, table, count, columns, column_count, entities) : ORR_OK;
}

orr_status orr_spawn(orr_txn *handle, orr_archetype archetype, orr_entity *entity)
{
    return orr_spawn_many(handle, archetype, 1, NULL, 0, entity);
}

static orr_status toggle(orr_transaction *txn, orr_entity_ref *ref, orr_component component)
{
    orr_table *table;
    ORR_TRY(orr_world_table_toggling(&txn->state->world, ref->table, component, &table));
    return orr_write_set_move(&txn->writes, ref, orr_txn_schema(txn), table);
}

orr_status orr_stage_add(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record,
                         const void *value)
{
    if (orr_table_has(ref->table, record->id)) {
        return ORR_FAIL(ORR_EXISTS, "entity %" PRIu64 " has %s already", ref->entity, record->name);
    }
    orr_list list;
    if (ORR_UNLIKELY(record->item != NULL) && value != NULL) {
        list = orr_list_at(value);
        value = &list;
        ORR_TRY(orr_adopt_lists(txn, record, &list, 1));
    }
    ORR_TRY(toggle(txn, ref, record->id));
    if (value != NULL) {
        void *staged = orr_write_set_value(&txn->writes, ref, record->id);
        orr_copy_value(staged, value, record->size);
        orr_values_canonicalise(record, staged, 1);
    }
    return ORR_OK;
}

orr_status orr_stage_remove(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record)
{
    ORR_TRY(orr_ref_require(ref, record));
    const orr_named_archetype *lasting =
        orr_schema_archetype(orr_txn_schema(txn), ref->table->lasting);
    if (ORR_UNLIKELY(lasting != NULL) && orr_bitset_has(&lasting->components, record->id)) {
        return ORR_FAIL(ORR_INVALID,
                        "entity %" PRIu64 " is of the lasting archetype %s, and cannot lose its %s",
                        ref->entity, lasting->name, record->name);
    }
    return toggle(txn, ref, record->id);
}

orr_status orr_stage_set_list(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record,
                              const void *value)
{
    const void *staged = orr_write_set_value(&txn->writes, ref, record->id);
    return orr_stage_splice(txn, ref, record,
                            orr_list_at(staged != NULL ? staged : record->defaults),
                            (orr_splice){0, ORR_LIST_END, orr_items_of(record, value)});
}

/* Finds the entity of a call on one component. What follows is private work, and needs no lock. */
ORR_INLINE orr_status find_entity(orr_transaction *txn, orr_entity entity, orr_component component,
                                  orr_entity_ref *ref)
{
    ORR_TRY(orr_txn_note_learned(txn, entity, component | ORR_PRESENCE));
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    return orr_txn_leave(txn, orr_view_find(txn, entity, ref));
}

orr_status orr_add(orr_txn *handle, orr_entity entity, orr_component component, const void *value,
                   size_t size)
{
    orr_transaction *txn;
    const orr_record *record;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_find_writable(orr_txn_schema(txn), component, &record));
    ORR_TRY(check_value(record, value, size, true));
    ORR_TRY(check_references(txn, record, value, 1));
    ORR_TRY(find_entity(txn, entity, component, &ref));
    return orr_stage_add(txn, &ref, record, value);
}

orr_status orr_remove(orr_txn *handle, orr_entity entity, orr_component component)
{
    orr_transaction *txn;
    const orr_record *record;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_find_writable(orr_txn_schema(txn), component, &record));
    ORR_TRY(find_entity(txn, entity, component, &ref));
    return orr_stage_remove(txn, &ref, record);
}

orr_status orr_set(orr_txn *handle, orr_entity entity, orr_component component, const void *value,
                   size_t size)
{
    orr_transaction *txn;
    const orr_record *record;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_find_writable(orr_txn_schema(txn), component, &record));
    ORR_TRY(check_value(record, value, size, false));
    ORR_TRY(check_references(txn, record, value, 1));
    ORR_TRY(find_entity(txn, entity, component, &ref));
    ORR_TRY(orr_ref_require(&ref, record));
    return orr_stage_set(txn, &ref, record, value);
}

/* Whether, until the latch is next barred or the transaction stages, every read would pass the
 * checks that this one has passed, and find the world's own value. */
static bool reads_are_plain(const orr_transaction *txn)
{
    return orr_latch_pass_is_in_use(&txn->pass) && !(txn->flags & ORR_TXN_VALIDATE_READS) &&
           orr_write_set_is_empty(&txn->writes) && !orr_view_is_behind(txn) &&
           !orr_view_rows_are_behind(txn) && !orr_versions_has_deferred(txn->versions);
}

static orr_status read_value(orr_transaction *txn, orr_entity entity, const orr_record *record,
                             void *value)
{
    orr_entity_ref ref;
    /* To ask only whether it has the component is, when serializable, to read only that. */
    const bool is_presence = value == NULL && orr_txn_is_serializable(txn);
    ORR_TRY(orr_txn_note_read(txn, entity, record->id | (is_presence ? ORR_PRESENCE : 0)));
    ORR_TRY(orr_view_find(txn, entity, &ref));
    ORR_TRY(orr_ref_require(&ref, record));
    if (value == NULL) {
        return ORR_OK;
    }
    if (ORR_UNLIKELY(record->item != NULL)) {
        /* A direct transaction's iteration, and the write set, keep theirs in memory. */
        const bool is_kept =
            txn->declared != NULL || orr_write_set_value(&txn->writes, &ref, record->id) != NULL;
        ORR_TRY(is_kept ? ORR_OK
                        : orr_pin_gotten(txn->heap, &txn->pins,
                                         (orr_seen_list){entity, record->id,
                                                         .list = orr_list_at(orr_view_value(
                                                             txn, &ref, record->id))}));
    } else if (reads_are_plain(txn)) {
        orr_plain_remember(&txn->plain, &txn->state->world, record->id);
    }
    return orr_view_copy(txn, &ref, record->id, value);
}

static ORR_NOINLINE orr_status get_in_full(orr_txn *handle, orr_entity entity,
                                           orr_component component, void *value, size_t size)
{
    orr_transaction *txn;
    const orr_record *record;
    orr_component in_place = ORR_NO_VALUES;
    ORR_TRY(orr_txn_resolve(handle, "orr_get", &txn));
    ORR_TRY(orr_find_record(orr_txn_schema(txn), component, &record));
    if (value != NULL || size > 0) {
        ORR_TRY(orr_check_size(record, value, size));
        ORR_TRY(orr_txn_may_read(txn, component));
        in_place = orr_in_place_read(record);
    }
    ORR_TRY(orr_txn_enter(txn, in_place));
    return orr_txn_leave(txn, read_value(txn, entity, record, value));
}

/* For a live handle whose plain read has failed. */
static ORR_NOINLINE orr_status get_unlisted(orr_txn *handle, orr_entity entity,
                                            orr_component component, void *value, size_t size)
{
    orr_transaction *txn = orr_handle_object(handle, "orr_get", "txn");
    bool is_read = false;
    if (orr_latch_glance_begin(&txn->pass)) {
        is_read = orr_plain_read_sparse(&txn->plain, entity, component, value, size);
        orr_latch_glance_end(&txn->pass);
    }
    return is_read ? ORR_OK : get_in_full(handle, entity, component, value, size);
}

/* Random reads are as fast as the number of them that fit the CPU's window while their cache misses
 * are pending, so the common one makes no call and takes no lock. */
orr_status orr_get(orr_txn *handle, orr_entity entity, orr_component component, void *value,
                   size_t size)
{
    const orr_handle *given = (const orr_handle *)handle;
    if (ORR_LIKELY(given != NULL && value != NULL && orr_enclosures == 0)) {
        orr_transaction *txn = atomic_load_explicit(&given->object, memory_order_relaxed);
        if (ORR_LIKELY(txn != NULL && orr_latch_glance_begin(&txn->pass))) {
            const bool is_read = orr_plain_read(&txn->plain, entity, component, value, size);
            orr_latch_glance_end(&txn->pass);
            return ORR_LIKELY(is_read) ? ORR_OK
                                       : get_unlisted(handle, entity, component, value, size);
        }
    }
    return get_in_full(handle, entity, component, value, size);
}

orr_status orr_components_of(orr_txn *handle, orr_entity entity, orr_component *components,
                             size_t capacity, size_t *count)
{
    orr_transaction *txn;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_note_read(txn, entity, ORR_STRUCTURE));
    ORR_TRY(find_entity(txn, entity, ORR_STRUCTURE, &ref));
    const size_t total = ref.table->component_count;
    if (count != NULL) {
        *count = total;
    }
    if (components == NULL) {
        return ORR_OK;
    }
    memcpy(components, ref.table->components, ORR_MIN(total, capacity) * sizeof *components);
    if (total > capacity) {
        return ORR_FAIL(ORR_OVERFLOW, "entity %" PRIu64 " has %zu components, and %zu fit", entity,
                        total, capacity);
    }
    return ORR_OK;
}

orr_status orr_archetype_of(orr_txn *handle, orr_entity entity, orr_archetype *archetype)
{
    orr_transaction *txn;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(archetype);
    ORR_TRY(orr_txn_note_read(txn, entity, ORR_STRUCTURE));
    ORR_TRY(find_entity(txn, entity, ORR_STRUCTURE, &ref));
    const orr_named_archetype *named =
        orr_schema_archetype_of(orr_txn_schema(txn), &ref.table->set, ref.table->lasting);
    *archetype = named != NULL ? named->id : 0;
    return ORR_OK;
}

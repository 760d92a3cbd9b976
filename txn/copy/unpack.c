/* Unpacking a parcel, which may be any bytes. It is read twice: to check all of it, and only then
 * to make tables and values. */
#include "schema/codec.h"
#include "txn/copy/mapping.h"
#include "txn/copy/parcel.h"
#include "txn/copy/subtree.h"
#include "txn/values.h"

#include <inttypes.h>

typedef struct packed_set {
    orr_bitset packed;
    orr_signature own;
    size_t row_bytes; /* Here. */
    orr_table *table; /* NULL until it is needed. */
} packed_set;

typedef struct unpacker {
    orr_transaction *txn;
    orr_workspace *room;
    orr_mapping mapping;
    ORR_VEC(packed_set) sets;
    orr_vec32 depths;
    size_t count; /* Of entities. */
    size_t bytes; /* That they unpack to. */
} unpacker;

/* One entity, up to its values. */
typedef struct packed_entity {
    orr_entity original;
    uint32_t parent;
    packed_set *set;
} packed_entity;

static orr_status damaged(const char *fault)
{
    return ORR_FAIL(ORR_CORRUPT, "the parcel is damaged: %s", fault);
}

static orr_status open_parcel(const uint8_t *bytes, size_t size, orr_byte_reader *in)
{
    orr_parcel_head head;
    *in = (orr_byte_reader){bytes, size, false};
    if (size > ORR_MAX_PARCEL_BYTES) {
        return ORR_FAIL(ORR_LIMIT, "a parcel has at most %d bytes, not %zu", ORR_MAX_PARCEL_BYTES,
                        size);
    }
    if (size > 0 && memcmp(bytes, ORR_PARCEL_MAGIC, ORR_MIN(size, sizeof head.magic)) != 0) {
        return ORR_FAIL(ORR_CORRUPT, "these bytes are not a parcel");
    }
    orr_take_into(in, &head, sizeof head);

    if (in->overrun || head.size > size) {
        return ORR_FAIL(ORR_CORRUPT, "the parcel is cut short, after %zu bytes", size);
    }
    if (head.size < size) {
        return damaged("it is longer than it says");
    }
    if (head.version == 0 || head.checksum != orr_parcel_checksum(bytes, size)) {
        return damaged("it fails its checksum");
    }
    if (head.version > ORR_PARCEL_VERSION) {
        return ORR_FAIL(ORR_NEWER_FORMAT, "the parcel has version %u, and this release reads %d",
                        head.version, ORR_PARCEL_VERSION);
    }
    return ORR_OK;
}

static orr_status take_set(unpacker *self, orr_byte_reader *in)
{
    orr_signature packed;
    packed_set set = {0};
    ORR_TRY(orr_take_signature(in, self->mapping.packed, &packed));
    ORR_TRY(orr_mapping_signature(&self->mapping, &packed, orr_take_u16(in), &set.own));
    set.packed = packed.components;
    ORR_BITSET_EACH (component, &set.own.components) {
        set.row_bytes += self->mapping.own->components[component]->size;
    }
    return ORR_VEC_APPEND(self->txn->heap, &self->sets, set);
}

static orr_status take_schema(unpacker *self, orr_byte_reader *in)
{
    const uint32_t size = orr_take_u32(in);
    const void *bytes = orr_take(in, size);
    if (bytes == NULL) {
        return ORR_FAIL(ORR_CORRUPT, "its schema is cut short");
    }
    ORR_TRY(
        orr_schema_decode(self->txn->heap, bytes, size, self->mapping.own, &self->mapping.packed));

    const uint32_t sets = orr_take_u32(in);
    if (sets > ORR_MAX_PARCEL_SETS) {
        return ORR_FAIL(ORR_LIMIT, "a parcel has at most %d different sets of components",
                        ORR_MAX_PARCEL_SETS);
    }
    while (self->sets.count < sets) {
        ORR_TRY(take_set(self, in));
    }
    self->count = orr_take_u32(in);
    if (self->count > ORR_MAX_PARCEL_ENTITIES) {
        return ORR_FAIL(ORR_LIMIT, "a parcel has at most %d entities", ORR_MAX_PARCEL_ENTITIES);
    }
    return self->count > 0 ? ORR_OK : ORR_FAIL(ORR_CORRUPT, "it has no entity");
}

static orr_status take_entity(const unpacker *self, orr_byte_reader *in, size_t position,
                              packed_entity *entity)
{
    entity->original = orr_take_u64(in);
    entity->parent = orr_take_varint(in);
    const uint32_t set = orr_take_varint(in);
    if (in->overrun || entity->original - 1 >= INT64_MAX ||
        entity->parent >= ORR_MAX(position, 1) || set >= self->sets.count) {
        return damaged("an entity has no id, parent or components");
    }
    entity->set = &self->sets.items[set];
    return ORR_OK;
}

/* Gives NULL for a value that is not packed, and for one that is cut short. */
static const void *take_value(orr_byte_reader *in, const orr_record *record, orr_list *list)
{
    if (record->storage == ORR_TRANSIENT) {
        return NULL;
    }
    if (record->item == NULL) {
        return orr_take(in, record->size);
    }
    *list = (orr_list){.count = orr_take_varint(in), .item_size = record->item->size};
    list->items = orr_take(in, orr_list_bytes(*list));
    return list->items != NULL ? list : NULL;
}

/* Checking */

static orr_status check_value(unpacker *self, orr_byte_reader *in, orr_component component)
{
    const orr_record *record = self->mapping.packed->components[component];
    const orr_converter *converter = self->mapping.converters[component];
    orr_list list;
    const void *value = take_value(in, record, &list);
    if (in->overrun) {
        return damaged("a value is cut short");
    }
    if (value != NULL && (orr_values_admit(record, value, 1) != ORR_OK ||
                          orr_refuse_placeholders(record, orr_items_of(record, value)) != ORR_OK)) {
        return damaged(orr_error_message());
    }
    if (value != NULL && converter != NULL && converter->to->item != NULL) {
        self->bytes += orr_converted_count(converter, value) * converter->to->item->size;
    }
    /* What takes no bytes in the parcel still takes time. */
    self->bytes += value == NULL || record->size == 0;
    return ORR_OK;
}

static orr_status check_entity(unpacker *self, orr_byte_reader *in, size_t position)
{
    orr_map *seen = &self->room->subtree.positions;
    packed_entity entity;
    ORR_TRY(take_entity(self, in, position, &entity));
    if (orr_map_find(seen, entity.original) != NULL) {
        return damaged("an id is repeated");
    }
    const uint32_t depth = position > 0 ? self->depths.items[entity.parent] + 1 : 0;
    if (depth > ORR_MAX_PARCEL_DEPTH) {
        return ORR_FAIL(ORR_LIMIT, "a parcel is at most %d entities deep", ORR_MAX_PARCEL_DEPTH);
    }
    ORR_TRY(orr_map_set(self->txn->heap, seen, entity.original, position));
    ORR_TRY(ORR_VEC_APPEND(self->txn->heap, &self->depths, depth));
    ORR_BITSET_EACH (component, &entity.set->packed) {
        ORR_TRY(check_value(self, in, component));
    }
    self->bytes += entity.set->row_bytes;
    return self->bytes <= ORR_MAX_PARCEL_BYTES
               ? ORR_OK
               : ORR_FAIL(ORR_LIMIT, "a parcel unpacks to at most %d bytes", ORR_MAX_PARCEL_BYTES);
}

static orr_status check_entities(unpacker *self, orr_byte_reader in)
{
    for (size_t at = 0; at < self->count; at++) {
        ORR_TRY(check_entity(self, &in, at));
    }
    return in.left == 0 ? ORR_OK : damaged("bytes follow its last entity");
}

/* Making */

static orr_status make_value(const unpacker *self, const orr_converter *converter,
                             orr_entity entity, const void *packed, uint8_t *value)
{
    orr_heap *heap = self->txn->heap;
    orr_bytes *aligned = &self->room->value;
    orr_list list;
    if (converter->to->item != NULL) {
        ORR_TRY(orr_list_convert(self->txn->state->world.lists, converter, entity, packed, &list));
        return orr_subtree_put_list(heap, &self->room->subtree, list, value);
    }
    ORR_TRY(ORR_VEC_RESERVE(heap, aligned, converter->to->size + 1u));
    ORR_TRY(orr_convert_items(converter, entity, packed, aligned->items));
    orr_copy_value(value, aligned->items, converter->to->size);
    return ORR_OK;
}

static orr_status make_entity(const unpacker *self, orr_byte_reader *in, size_t position)
{
    orr_subtree *subtree = &self->room->subtree;
    packed_entity entity;
    ORR_TRY(take_entity(self, in, position, &entity));
    packed_set *set = entity.set;
    ORR_TRY(set->table == NULL
                ? orr_world_foreign_table(&self->txn->state->world, &set->own, &set->table)
                : ORR_OK);
    ORR_TRY(orr_subtree_add(self->txn->heap, subtree, entity.original, set->table, entity.parent));
    const orr_subtree_node *node = &subtree->nodes.items[position];
    for (uint32_t at = 0; at < set->table->component_count; at++) {
        const orr_record *record = self->mapping.own->components[set->table->components[at]];
        orr_copy_value(orr_subtree_value(subtree, node, at), record->defaults, record->size);
    }
    ORR_BITSET_EACH (component, &set->packed) {
        const orr_converter *converter = self->mapping.converters[component];
        orr_list list;
        const void *packed = take_value(in, self->mapping.packed->components[component], &list);
        if (packed != NULL && converter != NULL && converter->to->size > 0 &&
            orr_table_has(set->table, converter->to->id)) {
            ORR_TRY(make_value(
                self, converter, entity.original, packed,
                orr_subtree_value(subtree, node,
                                  orr_table_position_of(set->table, converter->to->id))));
        }
    }
    return ORR_OK;
}

static orr_status make_entities(const unpacker *self, orr_byte_reader in)
{
    orr_callback_scope scope = {.heap = self->txn->heap, .name = "a migration callback"};
    orr_status status = ORR_OK;
    orr_callback_enter(&scope);
    for (size_t at = 0; status == ORR_OK && at < self->count; at++) {
        status = make_entity(self, &in, at);
    }
    orr_callback_leave(&scope);
    return status;
}

static orr_status unpack(unpacker *self, const void *bytes, size_t size, orr_entity *root)
{
    orr_byte_reader in;
    ORR_TRY(open_parcel(bytes, size, &in));
    const orr_status status = take_schema(self, &in);
    ORR_TRY(status == ORR_CORRUPT ? damaged(orr_error_message()) : status);
    ORR_TRY(check_entities(self, in));
    ORR_TRY(make_entities(self, in));
    ORR_TRY(orr_subtree_stage(self->txn, &self->room->subtree, 1, self->mapping.options));
    if (root != NULL) {
        *root = self->room->subtree.ids.items[0];
    }
    return ORR_OK;
}

orr_status orr_unpack(orr_txn *handle, const void *bytes, size_t size,
                      const orr_copy_options *options, orr_entity *root)
{
    orr_copy_options ours;
    unpacker self = {0};
    ORR_TRY(orr_txn_resolve(handle, __func__, &self.txn));
    if (size > 0) {
        ORR_REQUIRE(bytes);
    }
    ORR_TRY(orr_txn_check_staging(self.txn));
    ORR_TRY(orr_copy_options_read(options, &ours));
    ours.outside = ours.outside != 0 ? ours.outside : ORR_OUTSIDE_REFUSE;
    self.mapping = (orr_mapping){self.txn->heap, .own = orr_txn_schema(self.txn), .options = &ours};
    ORR_TRY(orr_workspace_take(self.txn->heap, &self.txn->workspace, &self.room));
    const orr_status status = unpack(&self, bytes, size, root);
    orr_mapping_free(&self.mapping);
    orr_schema_release(self.mapping.packed);
    ORR_VEC_FREE(&self.sets);
    ORR_VEC_FREE(&self.depths);
    return orr_workspace_return(&self.txn->workspace, self.room, status);
}

/* Packing a subtree into bytes. */
#include "base/results.h"
#include "base/sized.h"
#include "schema/codec.h"
#include "txn/copy/parcel.h"
#include "txn/copy/subtree.h"
#include "txn/values.h"

#include <inttypes.h>

typedef struct packer {
    const orr_schema *schema;
    const orr_subtree *subtree;
    orr_encoder out;
    orr_table_list tables;
    orr_map sets; /* From a table's id to its place among those. */
    orr_vec32 depths;
    orr_schema *used;
    size_t unpacked_bytes;
} packer;

/* The archetype whose changes a table's entities would follow in a migration, or NULL. */
static const orr_named_archetype *archetype_for(const orr_schema *schema, const orr_table *table)
{
    const orr_named_archetype *named = orr_schema_archetype_of(schema, &table->set, table->lasting);
    return named != NULL ? named : orr_schema_sole_passer(schema, &table->set, table->lasting);
}

/* A name that has been used again comes with the record that gave it up, so that unpacking can tell
 * its two meanings apart. */
static void note_renames(packer *self)
{
    const orr_record **used = self->used->components;
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < self->schema->component_limit; id++) {
        const orr_record *record = self->schema->components[id];
        if (record != NULL && used[id] == NULL && record->renamed_from[0] != '\0' &&
            orr_schema_find_component(self->used, record->renamed_from) != NULL) {
            used[id] = orr_record_retain(record);
        }
    }
}

/* Adds a table, and its records to the schema that is packed. */
static orr_status note_table(packer *self, orr_table *table)
{
    if (self->tables.count == ORR_MAX_PARCEL_SETS) {
        return ORR_FAIL(ORR_LIMIT, "a parcel has at most %d different sets of components",
                        ORR_MAX_PARCEL_SETS);
    }
    ORR_TRY(orr_map_set(self->out.heap, &self->sets, table->id, self->tables.count));
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_component id = table->components[at];
        if (self->used->components[id] == NULL) {
            self->used->components[id] = orr_record_retain(self->schema->components[id]);
        }
    }
    const orr_named_archetype *named = archetype_for(self->schema, table);
    if (named != NULL && self->used->archetypes[named->id] == NULL) {
        self->used->archetypes[named->id] = orr_named_archetype_retain(named);
    }
    return ORR_VEC_APPEND(self->out.heap, &self->tables, table);
}

static orr_status survey(packer *self)
{
    const orr_subtree *subtree = self->subtree;
    ORR_TRY(orr_schema_start(self->out.heap, self->schema, self->schema->component_limit,
                             self->schema->archetype_limit, &self->used));
    ORR_TRY(ORR_VEC_RESERVE(self->out.heap, &self->depths, subtree->nodes.count));
    for (size_t at = 0; at < subtree->nodes.count; at++) {
        const orr_subtree_node *node = &subtree->nodes.items[at];
        const uint32_t depth = at > 0 ? self->depths.items[node->parent] + 1 : 0;
        if (depth > ORR_MAX_PARCEL_DEPTH) {
            return ORR_FAIL(ORR_LIMIT, "a parcel is at most %d entities deep",
                            ORR_MAX_PARCEL_DEPTH);
        }
        ORR_VEC_PUSH(&self->depths, depth);
        ORR_TRY(orr_map_find(&self->sets, node->table->id) == NULL ? note_table(self, node->table)
                                                                   : ORR_OK);
    }
    note_renames(self);
    return ORR_OK;
}

static orr_status put_schema(packer *self)
{
    orr_bytes *bytes = self->out.bytes;
    orr_put_u32(&self->out, 0);
    ORR_TRY(self->out.status);
    const size_t start = bytes->count;
    ORR_TRY(orr_schema_encode(self->out.heap, self->used, bytes));
    memcpy(bytes->items + start - sizeof(uint32_t), &(uint32_t){(uint32_t)(bytes->count - start)},
           sizeof(uint32_t));

    orr_put_u32(&self->out, (uint32_t)self->tables.count);
    for (size_t at = 0; at < self->tables.count; at++) {
        const orr_table *table = self->tables.items[at];
        const orr_named_archetype *named = archetype_for(self->schema, table);
        orr_component components[ORR_MAX_COMPONENTS];
        uint32_t count = 0;
        for (uint32_t own = 0; own < table->component_count; own++) {
            components[count] = table->components[own];
            count += components[count] != ORR_PARENT;
        }
        orr_put_signature(&self->out, components, count, table->lasting,
                          table->disabled & ORR_DISABLED_ITSELF);
        orr_put_u16(&self->out, (uint16_t)(named != NULL ? named->id : 0));
    }
    return self->out.status;
}

static orr_status put_value(packer *self, orr_entity entity, const orr_record *record,
                            const uint8_t *value)
{
    const orr_items items = orr_items_of(record, value);
    const size_t size = items.count * orr_record_layout(record)->size;
    /* It could not be unpacked, and by then the original may be gone. */
    if (orr_values_admit(record, value, 1) != ORR_OK ||
        orr_refuse_placeholders(record, items) != ORR_OK) {
        return ORR_FAIL(ORR_INVALID, "entity %" PRIu64 " cannot be packed: %s", entity,
                        orr_error_message());
    }
    if (record->item != NULL) {
        self->unpacked_bytes += size;
        orr_put_varint(&self->out, (uint32_t)items.count);
    }
    orr_put(&self->out, items.bytes, size);
    ORR_TRY(self->out.status);
    if (record->item != NULL) {
        orr_values_canonicalise(
            record->item, self->out.bytes->items + self->out.bytes->count - size, items.count);
    }
    return ORR_OK;
}

static orr_status put_node(packer *self, const orr_subtree_node *node)
{
    orr_put_u64(&self->out, node->original);
    orr_put_varint(&self->out, node->parent);
    orr_put_varint(&self->out, (uint32_t)*orr_map_find(&self->sets, node->table->id));
    self->unpacked_bytes += orr_row_bytes(node->table);
    for (uint32_t at = 0; at < node->table->component_count; at++) {
        const orr_record *record = self->schema->components[node->table->components[at]];
        self->unpacked_bytes += orr_stored_size(record) == 0;
        if (record->id != ORR_PARENT && orr_stored_size(record) > 0) {
            ORR_TRY(put_value(self, node->original, record,
                              orr_subtree_value(self->subtree, node, at)));
        }
        if (ORR_MAX(self->out.bytes->count, self->unpacked_bytes) > ORR_MAX_PARCEL_BYTES) {
            return ORR_FAIL(ORR_LIMIT, "a parcel has at most %d bytes", ORR_MAX_PARCEL_BYTES);
        }
    }
    return self->out.status;
}

static orr_status put_parcel(packer *self)
{
    orr_bytes *bytes = self->out.bytes;
    orr_parcel_head head = {.version = ORR_PARCEL_VERSION};
    ORR_TRY(survey(self));
    orr_put(&self->out, &head, sizeof head);
    ORR_TRY(put_schema(self));
    orr_put_u32(&self->out, (uint32_t)self->subtree->nodes.count);
    for (size_t at = 0; at < self->subtree->nodes.count; at++) {
        ORR_TRY(put_node(self, &self->subtree->nodes.items[at]));
    }
    memcpy(head.magic, ORR_PARCEL_MAGIC, sizeof head.magic);
    head.size = bytes->count;
    memcpy(bytes->items, &head, sizeof head);
    head.checksum = orr_parcel_checksum(bytes->items, bytes->count);
    memcpy(bytes->items, &head, sizeof head);
    return ORR_OK;
}

static orr_status pack(orr_transaction *txn, orr_entity root, orr_workspace *room,
                       orr_parcel *parcel)
{
    ORR_TRY(orr_subtree_gather(txn, root, ORR_MAX_PARCEL_ENTITIES, &room->subtree));
    packer self = {orr_txn_schema(txn), &room->subtree, .out = {txn->heap, &room->value, ORR_OK}};
    orr_status status = put_parcel(&self);
    void *bytes = NULL;
    status = status == ORR_OK
                 ? orr_outliving_reserve(txn->heap, &parcel->memory, room->value.count, &bytes)
                 : status;
    if (status == ORR_OK) {
        parcel->bytes = memcpy(bytes, room->value.items, room->value.count);
        parcel->size = room->value.count;
        parcel->entities = room->subtree.nodes.count;
    }
    room->value.count = 0;
    orr_schema_release(self.used);
    ORR_VEC_FREE(&self.tables);
    ORR_VEC_FREE(&self.depths);
    orr_map_free(&self.sets);
    return status;
}

static orr_status check_parcel(const orr_parcel *parcel)
{
    ORR_TRY(orr_sized_check(parcel, "orr_parcel"));
    if (parcel->struct_size < offsetof(orr_parcel, memory) + sizeof parcel->memory) {
        return ORR_FAIL(ORR_INVALID, "orr_parcel is too small; make it with ORR_INIT()");
    }
    return orr_check_reserved(parcel->reserved, "orr_parcel");
}

orr_status orr_pack(orr_txn *handle, orr_entity root, orr_parcel *parcel)
{
    orr_transaction *txn;
    orr_workspace *room;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(parcel);
    ORR_TRY(check_parcel(parcel));
    ORR_TRY(orr_workspace_take(txn->heap, &txn->workspace, &room));
    return orr_workspace_return(&txn->workspace, room, pack(txn, root, room, parcel));
}

void orr_parcel_free(orr_parcel *parcel)
{
    if (parcel != NULL && check_parcel(parcel) == ORR_OK) {
        orr_outliving_free(parcel->memory);
        *parcel = (orr_parcel){.struct_size = parcel->struct_size};
    }
}

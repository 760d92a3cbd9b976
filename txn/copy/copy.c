/* Staging copies of a subtree. All that can refuse them comes before the first is staged. */
#include "base/sized.h"
#include "txn/copy/subtree.h"
#include "txn/disable.h"
#include "txn/stage.h"
#include "txn/values.h"
#include "txn/view.h"

#include <inttypes.h>

typedef struct copier {
    orr_transaction *txn;
    orr_subtree *subtree;
    const orr_copy_options *options;
    size_t count;
    bool is_local;                    /* The subtree is of this database. */
    const orr_inner_reference *inner; /* The next to be followed. */
} copier;

static const orr_record *record_at(const copier *self, const orr_table *table, uint32_t column)
{
    return self->txn->state->world.components[table->components[column]]->record;
}

/* References */

static orr_status ask_caller(const copier *self, orr_entity *entity)
{
    orr_transaction *txn = self->txn;
    const bool was_managed = txn->is_managed;
    const uint32_t destroys = txn->writes.destroys;
    txn->is_managed = true;
    orr_clear_message();
    const orr_status status =
        orr_callback_gave(self->options->map(self->options->context, orr_txn_handle(txn), entity));
    txn->is_managed = was_managed;
    ORR_TRY(status == ORR_OK ? orr_txn_check_staging(txn) : status);
    /* It may have been an entity that an earlier reference was given. */
    return txn->writes.destroys == destroys
               ? ORR_OK
               : ORR_FAIL(ORR_INVALID, "the `map` of a copy may not destroy");
}

static orr_status decide_outside(const copier *self, const orr_record *record,
                                 const orr_field *field, orr_entity *entity)
{
    const orr_entity original = *entity;
    const uint64_t *known = orr_map_find(&self->subtree->outside, original);
    if (known != NULL) {
        *entity = *known;
    } else if (self->options->map != NULL) {
        ORR_TRY(ask_caller(self, entity));
        ORR_TRY(orr_map_set(self->txn->heap, &self->subtree->outside, original, *entity));
    } else if (self->options->outside == ORR_OUTSIDE_CLEAR) {
        *entity = ORR_NONE;
    } else if (self->options->outside == ORR_OUTSIDE_REFUSE) {
        return ORR_FAIL(
            ORR_INVALID,
            "%s.%s refers to entity %" PRIu64
            ", which is outside the subtree; say whether to keep, clear or map such references",
            record->name, field->name, original);
    }
    return *entity & ORR_PLACEHOLDER
               ? ORR_FAIL(ORR_INVALID, "%s.%s would hold %" PRIu64 ", which is no id", record->name,
                          field->name, *entity)
               : ORR_OK;
}

static orr_status check_target(const copier *self, const orr_record *record, const orr_field *field,
                               orr_entity *entity)
{
    ORR_TRY(orr_txn_enter(self->txn, ORR_NO_VALUES));
    const orr_status status =
        orr_txn_leave(self->txn, orr_check_target(self->txn, record, field, *entity));
    /* The original is about to be cleared likewise. */
    if (status == ORR_NO_ENTITY && self->is_local && self->options->map == NULL &&
        record->storage != ORR_VERSIONED) {
        *entity = ORR_NONE;
        return ORR_OK;
    }
    return status;
}

/* Overwrites the id at `offset` of a value, or of a list's items. */
static orr_status put_reference(const copier *self, const orr_record *record, uint8_t *value,
                                size_t offset, orr_entity entity)
{
    if (record->item != NULL && orr_block_is_shared(orr_list_at(value).items)) {
        orr_list own;
        ORR_TRY(orr_list_make(self->txn->state->world.lists, record, orr_items_of(record, value),
                              &own));
        ORR_TRY(orr_subtree_put_list(self->txn->heap, self->subtree, own, value));
    }
    memcpy((uint8_t *)orr_items_of(record, value).bytes + offset, &entity, sizeof entity);
    return ORR_OK;
}

/* Notes the references of one field that stay within the subtree, and settles the others. */
static orr_status sort_references(const copier *self, uint32_t node, const orr_record *record,
                                  const orr_field *field, uint8_t *value)
{
    const orr_items items = orr_items_of(record, value);
    const orr_references all = orr_references_in(record, field, items);
    for (size_t at = 0; at < all.count; at++) {
        const uint32_t offset = (uint32_t)(orr_reference_address(&all, at) - items.bytes);
        const orr_entity original = orr_reference_at(&all, at);
        const uint64_t *target = orr_map_find(&self->subtree->positions, original);
        orr_entity entity = original;
        if (target != NULL) {
            ORR_TRY(
                ORR_VEC_APPEND(self->txn->heap, &self->subtree->inner,
                               (orr_inner_reference){node, record->id, offset, (uint32_t)*target}));
        } else if (original != ORR_NONE) {
            ORR_TRY(decide_outside(self, record, field, &entity));
            ORR_TRY(field->on_destroy != 0 && entity != ORR_NONE
                        ? check_target(self, record, field, &entity)
                        : ORR_OK);
            ORR_TRY(entity != original ? put_reference(self, record, value, offset, entity)
                                       : ORR_OK);
        }
    }
    return ORR_OK;
}

static orr_status sort_node(const copier *self, uint32_t position)
{
    const orr_subtree_node *node = &self->subtree->nodes.items[position];
    for (uint32_t column = 0; column < node->table->component_count; column++) {
        const orr_record *record = record_at(self, node->table, column);
        const orr_record *layout = orr_record_layout(record);
        for (uint32_t at = 0;
             record->has_entity_fields && record->id != ORR_PARENT && at < layout->field_count;
             at++) {
            ORR_TRY(layout->fields[at].type == ORR_ENTITY
                        ? sort_references(self, position, record, &layout->fields[at],
                                          orr_subtree_value(self->subtree, node, column))
                        : ORR_OK);
        }
    }
    return ORR_OK;
}

/* Tables */

static orr_status find_parent(const copier *self, bool *is_disabled)
{
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_learned(self->txn, self->options->parent, ORR_PRESENCE));
    ORR_TRY(orr_txn_enter(self->txn, ORR_NO_VALUES));
    ORR_TRY(orr_txn_leave(self->txn, orr_view_find(self->txn, self->options->parent, &ref)));
    *is_disabled = ref.table->disabled != 0;
    return ORR_OK;
}

static orr_status choose_tables(const copier *self)
{
    orr_world *world = &self->txn->state->world;
    orr_subtree_node *nodes = self->subtree->nodes.items;
    const bool has_parent = self->options->parent != ORR_NONE;
    bool parent_is_disabled = false;
    ORR_TRY(has_parent ? find_parent(self, &parent_is_disabled) : ORR_OK);
    for (size_t at = 0; at < self->subtree->nodes.count; at++) {
        orr_subtree_node *node = &nodes[at];
        uint32_t disabled =
            orr_disabled_under(node->table, at > 0 ? nodes[node->parent].destination->disabled != 0
                                                   : parent_is_disabled);
        disabled &= at == 0 && (self->options->flags & ORR_COPY_ENABLE)
                        ? ~(uint32_t)ORR_DISABLED_ITSELF
                        : UINT32_MAX;
        node->destination = node->table;
        if (at > 1 && node->table == node[-1].table && disabled == node[-1].destination->disabled) {
            node->destination = node[-1].destination;
            continue;
        }
        if (orr_table_has(node->table, ORR_PARENT) != (at > 0 || has_parent)) {
            ORR_TRY(orr_world_table_toggling(world, node->table, ORR_PARENT, &node->destination));
        }
        if (disabled != node->table->disabled) {
            ORR_TRY(
                orr_world_table_disabling(world, node->destination, disabled, &node->destination));
        }
    }
    return ORR_OK;
}

/* Staging */

static const orr_entity *ids_of(const copier *self, uint32_t node)
{
    return self->subtree->ids.items + node * self->count;
}

/* How many inner references the next value has. */
static size_t count_inner(const copier *self, uint32_t node, orr_component component)
{
    const orr_inner_reference *end = self->subtree->inner.items + self->subtree->inner.count;
    size_t count = 0;
    while (self->inner + count < end && self->inner[count].node == node &&
           self->inner[count].component == component) {
        count++;
    }
    return count;
}

/* Copies of a list share its items, unless those refer to the subtree. */
static orr_status fill_column(copier *self, uint32_t node, const orr_record *record,
                              const uint8_t *value, uint8_t *values)
{
    const size_t inner = record->has_entity_fields && self->subtree->inner.count > 0
                             ? count_inner(self, node, record->id)
                             : 0;
    orr_repeat_value(values, value, record->size, self->count);
    if (record->item != NULL && inner > 0) {
        ORR_TRY(orr_adopt_lists(self->txn, record, (orr_list *)values, self->count));
    }
    for (size_t copy = 0; record->item != NULL && inner == 0 && copy < self->count; copy++) {
        ORR_TRY(orr_write_set_hold(&self->txn->writes, orr_list_at(value)));
    }
    for (size_t at = 0; at < inner; at++, self->inner++) {
        const orr_entity *targets = ids_of(self, self->inner->target);
        for (size_t copy = 0; copy < self->count; copy++) {
            memcpy((uint8_t *)orr_items_of(record, values + copy * record->size).bytes +
                       self->inner->offset,
                   &targets[copy], sizeof *targets);
        }
    }
    return ORR_OK;
}

static orr_status note_parents(const copier *self, const orr_entity *parents, size_t count)
{
    orr_map *named = &self->txn->writes.parents;
    ORR_TRY(orr_map_reserve(self->txn->heap, named, count));
    for (size_t at = 0; at < count; at++) {
        *orr_map_put(named, parents[at]) = 1;
    }
    return ORR_OK;
}

static orr_status stage_node(copier *self, uint32_t position)
{
    const orr_subtree_node *node = &self->subtree->nodes.items[position];
    const size_t id_bytes = self->count * sizeof(orr_entity);
    orr_spawn_group *spawned;
    ORR_TRY(node->has_children ? note_parents(self, ids_of(self, position), self->count) : ORR_OK);
    ORR_TRY(orr_write_set_reserve_spawned(&self->txn->writes, node->destination, self->count,
                                          &spawned));
    orr_copy_value(orr_spawned_ids(spawned) + spawned->count, ids_of(self, position), id_bytes);
    /* The two tables have the same components, but for Parent. */
    for (uint32_t at = 0, source = 0; at < node->destination->component_count; at++) {
        const orr_record *record = record_at(self, node->destination, at);
        uint8_t *values = orr_spawned_cell(spawned, at + 1, spawned->count);
        if (record->id != ORR_PARENT) {
            source += node->table->components[source] == ORR_PARENT;
            ORR_TRY(fill_column(self, position, record,
                                orr_subtree_value(self->subtree, node, source++), values));
        } else if (position > 0) {
            orr_copy_value(values, ids_of(self, node->parent), id_bytes);
        } else {
            orr_repeat_value(values, &self->options->parent, record->size, self->count);
        }
    }
    orr_write_set_add_spawned(&self->txn->writes, spawned, self->count);
    return ORR_OK;
}

static orr_status stage_nodes(copier *self)
{
    orr_world *world = &self->txn->state->world;
    orr_vec64 *ids = &self->subtree->ids;
    const size_t total = orr_array_size(self->subtree->nodes.count, self->count);
    if (total > INT32_MAX) {
        return ORR_FAIL(ORR_LIMIT, "%zu copies of %zu entities are more than a database holds",
                        self->count, self->subtree->nodes.count);
    }
    ids->count = 0;
    ORR_TRY(ORR_VEC_RESERVE(world->heap, ids, total));
    ORR_TRY(self->options->parent != ORR_NONE ? note_parents(self, &self->options->parent, 1)
                                              : ORR_OK);
    ORR_TRY(orr_ids_take(world->heap, &world->allocator, total, ids->items));
    ids->count = total;
    self->inner = self->subtree->inner.items;
    for (uint32_t at = 0; at < self->subtree->nodes.count; at++) {
        const orr_status status = stage_node(self, at);
        if (status != ORR_OK) {
            orr_ids_release(&world->allocator, ids_of(self, at), total - at * self->count);
            return at > 0 ? orr_keep_failure(self->txn, status) : status;
        }
    }
    return ORR_OK;
}

static orr_status stage(copier *self)
{
    for (uint32_t at = 0; at < self->subtree->nodes.count; at++) {
        ORR_TRY(sort_node(self, at));
    }
    ORR_TRY(choose_tables(self));
    return self->count > 0 ? stage_nodes(self) : ORR_OK;
}

orr_status orr_subtree_stage(orr_transaction *txn, orr_subtree *subtree, size_t count,
                             const orr_copy_options *options)
{
    return stage(&(copier){txn, subtree, options, .count = count});
}

orr_status orr_stage_copies(orr_transaction *txn, orr_subtree *subtree, orr_entity root,
                            size_t count, orr_copy_options options)
{
    ORR_TRY(orr_subtree_gather(txn, root, INT32_MAX, subtree));
    const orr_subtree_node *node = subtree->nodes.items;
    /* Under its original's parent, it would not be enabled. */
    const bool leaves_parent =
        (options.flags & ORR_COPY_ENABLE) && (node->table->disabled & ORR_DISABLED_BY_ANCESTOR);
    if (options.parent == ORR_NONE && !(options.flags & ORR_COPY_DETACH) && !leaves_parent &&
        orr_table_has(node->table, ORR_PARENT)) {
        options.parent = orr_entity_at(
            orr_subtree_value(subtree, node, orr_table_position_of(node->table, ORR_PARENT)));
    }
    return stage(&(copier){txn, subtree, &options, count, .is_local = true});
}

orr_status orr_copy_options_read(const orr_copy_options *theirs, orr_copy_options *ours)
{
    ORR_TRY(ORR_SIZED_READ(orr_copy_options, ours, theirs));
    ORR_TRY(orr_check_flags(ours->flags, ORR_COPY_ENABLE | ORR_COPY_DETACH | ORR_COPY_ALLOW_LOSS,
                            "orr_copy_options"));
    if (ours->outside > ORR_OUTSIDE_REFUSE) {
        return ORR_FAIL(ORR_INVALID, "orr_copy_options: `outside` is %u, which is unknown",
                        ours->outside);
    }
    if ((ours->flags & ORR_COPY_DETACH) && ours->parent != ORR_NONE) {
        return ORR_FAIL(ORR_INVALID, "a copy has a `parent` or ORR_COPY_DETACH, not both");
    }
    return orr_check_reserved(ours->reserved, "orr_copy_options");
}

orr_status orr_copy(orr_txn *handle, orr_entity root, size_t count, const orr_copy_options *options,
                    orr_entity *copies)
{
    orr_transaction *txn;
    orr_copy_options ours;
    orr_workspace *room;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_copy_options_read(options, &ours));
    ORR_TRY(orr_workspace_take(txn->heap, &txn->workspace, &room));
    const orr_status status = orr_stage_copies(txn, &room->subtree, root, count, ours);
    if (status == ORR_OK && copies != NULL) {
        orr_copy_value(copies, room->subtree.ids.items, count * sizeof *copies);
    }
    return orr_workspace_return(&txn->workspace, room, status);
}

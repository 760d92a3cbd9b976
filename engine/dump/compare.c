#include "engine/dump/compare.h"

#include "engine/log/changes.h"

typedef struct side {
    orr_world *world;
    orr_change_teller teller; /* For its descriptions. */
    orr_vec64 entities;
    size_t next;
    orr_vec32 twins; /* By id: the other side's component of the same name, or 0. */

    /* Of the entity that is being compared. */
    uint32_t location;
    const orr_table *table; /* NULL if this side lacks it. */
    const char *lasting;
} side;

typedef struct comparison {
    side before;
    side after;
    orr_entity entity;
    orr_log_change_fn *callback; /* NULL once it has asked for no more. */
    void *context;
} comparison;

static orr_status prepare(side *own, const side *other, orr_log_change_fn *callback)
{
    const orr_schema *schema = orr_world_schema(own->world);
    orr_heap *heap = own->world->heap;
    own->teller.callback = callback;
    ORR_TRY(orr_teller_prepare(heap, &own->teller, schema));
    ORR_TRY(ORR_VEC_EXTEND(heap, &own->twins, schema->component_limit));
    for (orr_component id = 1; id < schema->component_limit; id++) {
        const orr_record *record = schema->components[id];
        const orr_record *twin =
            record != NULL ? orr_schema_find_component(orr_world_schema(other->world), record->name)
                           : NULL;
        own->twins.items[id] = twin != NULL ? twin->id : 0;
    }
    return orr_world_list_entities(own->world, &own->world->tables, &own->entities);
}

/* No entity has the last id, which so stands for the end. */
static orr_entity peek(const side *own)
{
    return own->next < own->entities.count ? own->entities.items[own->next] : UINT64_MAX;
}

static void move_to(side *own, orr_entity entity)
{
    own->table = NULL;
    if (peek(own) == entity) {
        own->next++;
        own->location = orr_world_find(own->world, entity);
        own->table = orr_world_table_at(own->world, own->location);
        const orr_named_archetype *lasting =
            orr_schema_archetype(orr_world_schema(own->world), own->table->lasting);
        own->lasting = lasting != NULL ? lasting->name : NULL;
    }
}

/* NULL if it is not stored. Loading has made the items of lists canonical. */
static const void *value_of(const side *own, orr_component id)
{
    const orr_component_data *component = own->world->components[id];
    if (orr_stored_size(component->record) == 0) {
        return NULL;
    }
    void *value = orr_column_at(&component->values, own->location);
    orr_values_canonicalise(component->record, value, 1);
    return value;
}

static orr_log_change describe(const comparison *self, const side *own, uint32_t kind,
                               orr_component id)
{
    const orr_component_desc *desc = id != 0 ? &own->teller.descs[id] : NULL;
    const void *value = id != 0 ? value_of(own, id) : NULL;
    const bool is_before = own == &self->before;
    return ORR_INIT(orr_log_change, .kind = kind, .entity = self->entity, .component = id,
                    .disabled = own->table->disabled, .desc = desc, .before_desc = desc,
                    .before = is_before ? value : NULL, .after = is_before ? NULL : value,
                    .lasting = own->lasting, .before_lasting = own->lasting);
}

static void tell(comparison *self, orr_log_change change)
{
    /* LocalToWorld comes and goes with LocalTransform, and has no stored value. */
    if (self->callback != NULL && change.component != ORR_LOCAL_TO_WORLD &&
        !self->callback(self->context, &change)) {
        self->callback = NULL;
    }
}

static void tell_of_whole(comparison *self, const side *own, uint32_t kind)
{
    tell(self, describe(self, own, kind, 0));
    for (uint32_t at = 0; at < own->table->component_count; at++) {
        tell(self, describe(self, own, kind, own->table->components[at]));
    }
    if (kind == ORR_CHANGE_SPAWN && own->table->disabled != 0) {
        tell(self, describe(self, own, ORR_CHANGE_DISABLE, 0));
    }
}

/* The bytes that the hash takes of a value. */
static orr_items bytes_of(const orr_record *record, const void *value)
{
    const orr_items items = value != NULL ? orr_items_of(record, value) : (orr_items){0};
    return (orr_items){items.bytes, items.count * orr_record_layout(record)->size};
}

static void compare_values(comparison *self, orr_component old_id, orr_component id)
{
    const orr_record *old_record = self->before.world->components[old_id]->record;
    const orr_record *record = self->after.world->components[id]->record;
    const void *old_value = value_of(&self->before, old_id);
    const orr_items old = bytes_of(old_record, old_value);
    const orr_items now = bytes_of(record, value_of(&self->after, id));
    if (old.count == now.count &&
        (now.count == 0 || ((old_record->item == NULL) == (record->item == NULL) &&
                            memcmp(old.bytes, now.bytes, now.count) == 0))) {
        return;
    }
    orr_log_change change = describe(self, &self->after, ORR_CHANGE_SET, id);
    change.before = old_value;
    change.before_desc = &self->before.teller.descs[old_id];
    change.before_lasting = self->before.lasting;
    tell(self, change);
}

static void compare_marks(comparison *self)
{
    const side *before = &self->before, *after = &self->after;
    if (before->lasting != NULL && after->lasting != NULL
            ? strcmp(before->lasting, after->lasting) != 0
            : before->lasting != after->lasting) {
        orr_log_change change = describe(self, after, ORR_CHANGE_SET, 0);
        change.before_lasting = before->lasting;
        tell(self, change);
    }
    if (before->table->disabled != after->table->disabled) {
        const bool gains = after->table->disabled & ~before->table->disabled;
        tell(self, describe(self, after, gains ? ORR_CHANGE_DISABLE : ORR_CHANGE_ENABLE, 0));
    }
}

static void compare_components(comparison *self)
{
    const side *before = &self->before, *after = &self->after;
    for (uint32_t at = 0; at < before->table->component_count; at++) {
        const orr_component id = before->table->components[at];
        if (!orr_table_has(after->table, before->twins.items[id])) {
            tell(self, describe(self, before, ORR_CHANGE_REMOVE, id));
        }
    }
    for (uint32_t at = 0; at < after->table->component_count; at++) {
        const orr_component id = after->table->components[at];
        if (orr_table_has(before->table, after->twins.items[id])) {
            compare_values(self, after->twins.items[id], id);
        } else {
            tell(self, describe(self, after, ORR_CHANGE_ADD, id));
        }
    }
}

static orr_status compare(comparison *self, orr_meter *progress)
{
    side *before = &self->before, *after = &self->after;
    ORR_TRY(prepare(before, after, self->callback));
    ORR_TRY(prepare(after, before, self->callback));
    progress->total = before->entities.count + after->entities.count;
    while (self->callback != NULL && progress->done < progress->total) {
        self->entity = ORR_MIN(peek(before), peek(after));
        move_to(before, self->entity);
        move_to(after, self->entity);
        ORR_TRY(orr_meter_step(progress, before->next + after->next - progress->done));
        if (before->table != NULL && after->table != NULL) {
            compare_marks(self);
            compare_components(self);
        } else if (before->table != NULL) {
            tell_of_whole(self, before, ORR_CHANGE_DESTROY);
        } else if (after->table != NULL) {
            tell_of_whole(self, after, ORR_CHANGE_SPAWN);
        }
    }
    return self->callback != NULL ? orr_meter_end(progress) : ORR_OK;
}

static void free_side(side *own)
{
    orr_teller_free(&own->teller);
    ORR_VEC_FREE(&own->entities);
    ORR_VEC_FREE(&own->twins);
}

orr_status orr_worlds_compare(orr_world *before, orr_world *after, orr_log_change_fn *callback,
                              void *context, orr_meter *progress)
{
    comparison self = {
        {.world = before}, {.world = after}, .callback = callback, .context = context};
    const orr_status status = compare(&self, progress);
    free_side(&self.before);
    free_side(&self.after);
    return status;
}

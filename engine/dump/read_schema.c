#include "engine/dump/read_schema.h"

#include "schema/field.h"
#include "schema/keys.h"
#include "schema/name.h"
#include "schema/send_rules.h"

#include <inttypes.h>

/* The head */

/* Before anything else is expected of the file, since a later format may have other columns. */
static void check_format(orr_dump_reader *reader)
{
    orr_sql *sql = reader->sql;
    const char *name = orr_own_tables[ORR_TABLE_DUMP].name;
    if (orr_dump_is_sound(reader) && !orr_dump_has_table(reader, name)) {
        sql->status =
            ORR_FAIL(ORR_NOT_DATABASE, "%s is not a dump: it has no table %s", sql->path, name);
    }
    const uint64_t format = orr_dump_read_format(reader);
    if (format > ORR_DUMP_FORMAT) {
        sql->status = ORR_FAIL(ORR_NEWER_FORMAT,
                               "the dump %s has format %" PRIu64 ", and this release reads %d",
                               sql->path, format, ORR_DUMP_FORMAT);
    }
}

orr_dump_head orr_dump_read_head(orr_dump_reader *reader)
{
    orr_dump_head head = {0};
    check_format(reader);
    orr_scan scan = orr_scan_own(reader, ORR_TABLE_DUMP);
    while (orr_scan_next(&scan, 0) &&
           (scan.rows == 1 || orr_scan_refuse(&scan, "the table has only one row"))) {
        orr_scan_number(&scan, 0, ORR_DUMP_FORMAT, ORR_DUMP_FORMAT);
        head.tick = orr_scan_number(&scan, 1, 0, INT64_MAX / 2);
        head.bounds.slots = orr_scan_u32(&scan, 2, 1, (uint32_t)INT32_MAX + 1);
        head.bounds.generation = orr_scan_u32(&scan, 3, 0, ORR_LAST_GENERATION);
        head.component_limit =
            orr_scan_u32(&scan, 4, ORR_FIRST_OWN_COMPONENT, ORR_MAX_COMPONENTS + 1);
        head.unpinned_from = orr_scan_u32(&scan, 5, ORR_FIRST_OWN_COMPONENT, head.component_limit);
        head.archetype_limit = orr_scan_u32(&scan, 6, 1, ORR_MAX_NAMED_ARCHETYPES + 1);
        reader->progress->total = orr_scan_number(&scan, 7, 0, INT64_MAX);
    }
    if (scan.rows == 0) {
        orr_sql_damaged(reader->sql, "table %s, row 1: it is missing", scan.table->name);
    }
    orr_scan_close(&scan);
    return head;
}

/* Descriptions are gathered from several tables, and then validated as a registration's are. */

typedef struct component_draft {
    orr_component_desc desc; /* It has no name if the id is unused. */
    ORR_VEC(orr_field_desc) fields;
    orr_index_room *indexes;
    uint64_t next_field; /* The least position that the next row of each table may have. */
    uint64_t next_index_field;
} component_draft;

typedef struct archetype_draft {
    orr_archetype_desc desc;
    orr_bitset components;
} archetype_draft;

typedef struct drafts {
    orr_dump_reader *reader;
    orr_schema *schema;
    component_draft *components; /* Both by id. */
    archetype_draft *archetypes;
    ORR_VEC(orr_send_rule) rules;
    ORR_VEC(const char *) names; /* Of all components and archetypes so far. */
    orr_map ids;                 /* From the hash of such a name. */
    ORR_VEC(void *) blocks;      /* All that the descriptions point to. */
} drafts;

/* Zeroed, or NULL after a failure. */
static void *allocate(drafts *self, size_t size)
{
    orr_dump_reader *reader = self->reader;
    if (!orr_dump_is_sound(reader) ||
        !orr_sql_keep(reader->sql, ORR_VEC_RESERVE(reader->heap, &self->blocks, 1))) {
        return NULL;
    }
    void *block = orr_alloc_zeroed(reader->heap, size);
    ORR_VEC_PUSH(&self->blocks, block);
    orr_sql_keep(reader->sql, block != NULL ? ORR_OK : ORR_NO_MEMORY);
    return block;
}

static const char *keep_name(drafts *self, orr_scan *scan, int column)
{
    const char *name = orr_scan_name(scan, column);
    char *copy = name != NULL ? allocate(self, strlen(name) + 1) : NULL;
    return copy != NULL ? memcpy(copy, name, strlen(name) + 1) : NULL;
}

static orr_status add_name(drafts *self, const char *name, uint32_t id)
{
    for (size_t at = 0; at < self->names.count; at++) {
        if (orr_names_collide(name, self->names.items[at])) {
            return ORR_FAIL(ORR_INVALID, "the name %s collides with %s", name,
                            self->names.items[at]);
        }
    }
    ORR_TRY(ORR_VEC_APPEND(self->reader->heap, &self->names, name));
    return orr_map_set(self->reader->heap, &self->ids, orr_name_hash(name), id);
}

/* For a row that starts with an id and a name. Gives the name, or NULL after a failure. */
static const char *declare(drafts *self, orr_scan *scan, orr_name_kind kind, uint32_t id)
{
    const char *name = keep_name(self, scan, 1);
    return orr_dump_is_sound(self->reader) &&
                   orr_scan_check(scan, -1, orr_name_check(kind, name)) &&
                   orr_scan_check(scan, -1, add_name(self, name, id))
               ? name
               : NULL;
}

/* The component or archetype that a cell names, or 0 after a failure. */
static uint32_t find_id(drafts *self, orr_scan *scan, int column, orr_name_kind kind)
{
    const char *name = orr_scan_name(scan, column);
    const uint64_t *id = name != NULL ? orr_map_find(&self->ids, orr_name_hash(name)) : NULL;
    const bool is_component = kind == ORR_NAME_COMPONENT;
    const char *known = NULL;
    if (id != NULL &&
        *id < (is_component ? self->schema->component_limit : self->schema->archetype_limit)) {
        known = is_component ? self->components[*id].desc.name : self->archetypes[*id].desc.name;
    }
    if (known == NULL || strcmp(known, name) != 0) {
        return orr_scan_refuse(scan, "there is no such %s", scan->table->columns[column].name);
    }
    return (uint32_t)*id;
}

/* Components */

static void read_component(drafts *self, orr_scan *scan)
{
    const orr_component id =
        orr_scan_u32(scan, 0, ORR_FIRST_OWN_COMPONENT, self->schema->component_limit - 1);
    orr_component_desc *desc = &self->components[id].desc;
    desc->name = declare(self, scan, ORR_NAME_COMPONENT, id);
    desc->revision = orr_scan_u32(scan, 2, 1, UINT32_MAX);
    desc->storage = orr_scan_choice(scan, 3, ORR_CHOICE_STORAGE);
    desc->list = orr_scan_choice(scan, 4, ORR_CHOICE_LIST);
    desc->list_max = orr_scan_u32(scan, 5, 0, ORR_MAX_LIST_BYTES);
    desc->number = orr_scan_u32(scan, 6, 0, 1) != 0 ? id : 0;
    desc->renamed_from = keep_name(self, scan, 7);
}

/* For a row that starts with a component and a position. NULL after a failure. */
static component_draft *find_owner(drafts *self, orr_scan *scan, bool is_field)
{
    const orr_component id = find_id(self, scan, 0, ORR_NAME_COMPONENT);
    component_draft *owner = &self->components[id];
    uint64_t *next = is_field ? &owner->next_field : &owner->next_index_field;
    *next = orr_scan_number(scan, 1, *next, UINT32_MAX) + 1;
    if (id < ORR_FIRST_OWN_COMPONENT) {
        orr_scan_refuse(scan, "a built-in component cannot be changed");
    }
    return orr_dump_is_sound(self->reader) ? owner : NULL;
}

static orr_status read_default(drafts *self, orr_scan *scan, int column, orr_field_desc *desc)
{
    const orr_type *type = orr_type_of(desc->type);
    const uint32_t element =
        desc->type == ORR_STRING ? desc->length : type->scalars * type->scalar_size;
    const orr_field field = {
        .type = desc->type, .count = desc->count, .size = element * desc->count};
    /* The last two are refused with the component. */
    if (sqlite3_column_type(scan->row, column) == SQLITE_NULL || field.size == 0 ||
        field.size > ORR_MAX_COMPONENT_SIZE) {
        return ORR_OK;
    }
    uint8_t *value = allocate(self, field.size + 1);
    desc->default_value = value;
    if (value == NULL) {
        return ORR_NO_MEMORY;
    }
    if (orr_field_scalar_count(&field) == 1) {
        const orr_scalar scalar = orr_field_scalar(&field, 0);
        return orr_cell_read(scan->row, column, &scalar, value);
    }
    orr_items bytes;
    ORR_TRY(orr_cell_read_bytes(scan->row, column, field.size, &bytes));
    if (bytes.count != field.size) {
        return ORR_FAIL(ORR_INVALID, "must be NULL, or a blob of the field's %u bytes", field.size);
    }
    memcpy(value, bytes.bytes, bytes.count);
    return ORR_OK;
}

static void read_field(drafts *self, orr_scan *scan)
{
    component_draft *owner = find_owner(self, scan, true);
    orr_field_desc field = ORR_INIT(orr_field_desc, .name = keep_name(self, scan, 2));
    field.type = orr_scan_choice(scan, 3, ORR_CHOICE_TYPE);
    field.count = orr_scan_u32(scan, 4, 1, ORR_MAX_COMPONENT_SIZE);
    field.length = orr_scan_u32(scan, 5, 0, ORR_MAX_COMPONENT_SIZE);
    field.index = orr_scan_choice(scan, 6, ORR_CHOICE_INDEX);
    field.spatial = orr_scan_choice(scan, 7, ORR_CHOICE_SPATIAL);
    field.space = orr_scan_choice(scan, 8, ORR_CHOICE_SPACE);
    field.margin = orr_scan_real(scan, 9);
    field.category = keep_name(self, scan, 10);
    field.on_destroy = orr_scan_choice(scan, 11, ORR_CHOICE_RULE);
    field.renamed_from = keep_name(self, scan, 12);
    if (owner == NULL || !orr_dump_is_sound(self->reader) ||
        !orr_scan_check(scan, 13, read_default(self, scan, 13, &field))) {
        return;
    }
    if (owner->fields.count == ORR_MAX_FIELDS) {
        orr_scan_refuse(scan, "a component has at most %d fields", ORR_MAX_FIELDS);
        return;
    }
    /* The component checks it again, but cannot then name this row. */
    if (orr_scan_check(scan, -1, orr_field_read(&owner->desc, &field, 0, &(orr_field){0}))) {
        orr_scan_check(scan, -1, ORR_VEC_APPEND(self->reader->heap, &owner->fields, field));
    }
}

/* Consecutive rows with one name are one index. */
static void read_index_field(drafts *self, orr_scan *scan)
{
    component_draft *owner = find_owner(self, scan, false);
    const char *name = keep_name(self, scan, 2);
    const uint32_t kind = orr_scan_choice(scan, 3, ORR_CHOICE_INDEX);
    const char *field = keep_name(self, scan, 4);
    if (owner != NULL && owner->indexes == NULL) {
        owner->indexes = allocate(self, sizeof *owner->indexes);
    }
    if (owner == NULL || owner->indexes == NULL || name == NULL || field == NULL) {
        orr_scan_refuse(scan, "it needs a name and a field");
        return;
    }
    orr_index_room *room = owner->indexes;
    size_t *count = &owner->desc.index_count;
    if (*count == 0 || strcmp(room->descs[*count - 1].name, name) != 0) {
        if (*count == ORR_MAX_INDEXES) {
            orr_scan_refuse(scan, "a component has at most %d indexes", ORR_MAX_INDEXES);
            return;
        }
        room->descs[*count] =
            ORR_INIT(orr_index_desc, .kind = kind, .name = name, .fields = room->fields[*count]);
        ++*count;
    }
    orr_index_desc *index = &room->descs[*count - 1];
    if (index->kind != kind || index->field_count == ORR_MAX_INDEX_FIELDS) {
        orr_scan_refuse(scan, "an index has one kind, and at most %d fields", ORR_MAX_INDEX_FIELDS);
        return;
    }
    room->fields[*count - 1][index->field_count++] = field;
}

static void make_component(drafts *self, orr_component id)
{
    component_draft *draft = &self->components[id];
    draft->desc.fields = draft->fields.items;
    draft->desc.field_count = draft->fields.count;
    draft->desc.indexes = draft->indexes != NULL ? draft->indexes->descs : NULL;
    if (draft->desc.name != NULL && orr_dump_is_sound(self->reader)) {
        orr_dump_check(
            self->reader, orr_own_tables[ORR_TABLE_COMPONENTS].name, "id", id,
            orr_record_make(self->reader->heap, &draft->desc, id, &self->schema->components[id]));
    }
}

/* Archetypes and send rules */

static void read_archetype(drafts *self, orr_scan *scan)
{
    const orr_archetype id = orr_scan_u32(scan, 0, 1, self->schema->archetype_limit - 1);
    orr_archetype_desc *desc = &self->archetypes[id].desc;
    desc->name = declare(self, scan, ORR_NAME_ARCHETYPE, id);
    desc->revision = orr_scan_u32(scan, 2, 1, UINT32_MAX);
    desc->flags = orr_scan_u32(scan, 3, 0, 1) != 0 ? ORR_ARCHETYPE_LASTING : 0;
}

static void read_archetype_component(drafts *self, orr_scan *scan)
{
    orr_bitset *set = &self->archetypes[find_id(self, scan, 0, ORR_NAME_ARCHETYPE)].components;
    const orr_component component = find_id(self, scan, 1, ORR_NAME_COMPONENT);
    if (orr_bitset_has(set, component)) {
        orr_scan_refuse(scan, "it is repeated");
    }
    orr_bitset_add(set, component);
}

static void make_archetype(drafts *self, orr_archetype id)
{
    const archetype_draft *draft = &self->archetypes[id];
    if (draft->desc.name != NULL && orr_dump_is_sound(self->reader)) {
        orr_dump_check(self->reader, orr_own_tables[ORR_TABLE_ARCHETYPES].name, "id", id,
                       orr_named_archetype_make(self->reader->heap, self->schema, &draft->desc, id,
                                                &draft->components, &self->schema->archetypes[id]));
    }
}

static void read_send_rule(drafts *self, orr_scan *scan)
{
    const orr_component id = find_id(self, scan, 0, ORR_NAME_COMPONENT);
    orr_send_rule rule = {.component = self->components[id].desc.name};
    rule.field = keep_name(self, scan, 1);
    rule.to = orr_scan_choice(scan, 2, ORR_CHOICE_SEND);
    rule.step = orr_scan_real(scan, 3);
    if (scan->rows > (uint64_t)ORR_MAX_SEND_RULES) {
        orr_scan_refuse(scan, "there are more rules than components and fields");
    } else if (orr_dump_is_sound(self->reader)) {
        orr_scan_check(scan, -1, ORR_VEC_APPEND(self->reader->heap, &self->rules, rule));
    }
}

/* A rule's own message names its component and field, which are its row. */
static void make_send_rules(drafts *self)
{
    orr_sql *sql = self->reader->sql;
    if (sql->status != ORR_OK) {
        return;
    }
    const orr_status status = orr_schema_set_send_rules(self->reader->heap, self->schema,
                                                        self->rules.items, self->rules.count, NULL);
    if (status != ORR_OK && status != ORR_NO_MEMORY) {
        orr_sql_damaged(sql, "table %s, %s", orr_own_tables[ORR_TABLE_SEND_RULES].name,
                        orr_error_message());
    }
    orr_sql_keep(sql, status);
}

/* The whole */

static void read_rows(drafts *self, orr_own_table table, void (*read)(drafts *, orr_scan *))
{
    orr_scan scan = orr_scan_own(self->reader, table);
    while (scan.table->key_count == 1 ? orr_scan_next_in_order(&scan, 0)
                                      : orr_scan_next(&scan, 0)) {
        read(self, &scan);
    }
    orr_scan_close(&scan);
}

static void read_drafts(drafts *self)
{
    const orr_schema *schema = self->schema;
    for (orr_component id = 1; id < ORR_FIRST_OWN_COMPONENT; id++) {
        self->components[id].desc.name = schema->components[id]->name;
        orr_sql_keep(self->reader->sql, add_name(self, schema->components[id]->name, id));
    }
    read_rows(self, ORR_TABLE_COMPONENTS, read_component);
    read_rows(self, ORR_TABLE_FIELDS, read_field);
    read_rows(self, ORR_TABLE_INDEX_FIELDS, read_index_field);
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < schema->component_limit; id++) {
        make_component(self, id);
        ORR_VEC_FREE(&self->components[id].fields);
    }
    read_rows(self, ORR_TABLE_ARCHETYPES, read_archetype);
    read_rows(self, ORR_TABLE_ARCHETYPE_COMPONENTS, read_archetype_component);
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        make_archetype(self, id);
    }
    read_rows(self, ORR_TABLE_SEND_RULES, read_send_rule);
    make_send_rules(self);
}

const orr_schema *orr_dump_read_schema(orr_dump_reader *reader, const orr_dump_head *head,
                                       const orr_schema *current)
{
    drafts self = {.reader = reader};
    /* The limits never fall, and the empty database may have had a schema once. */
    const uint32_t components = ORR_MAX(head->component_limit, current->component_limit);
    const uint32_t archetypes = ORR_MAX(head->archetype_limit, current->archetype_limit);
    self.components = allocate(&self, components * sizeof *self.components);
    self.archetypes = allocate(&self, archetypes * sizeof *self.archetypes);
    if (self.components != NULL && self.archetypes != NULL &&
        orr_sql_keep(reader->sql, orr_schema_start(reader->heap, current, components, archetypes,
                                                   &self.schema))) {
        self.schema->unpinned_from = ORR_MAX(head->unpinned_from, current->unpinned_from);
        read_drafts(&self);
    }
    for (size_t at = 0; at < self.blocks.count; at++) {
        orr_free(self.blocks.items[at]);
    }
    ORR_VEC_FREE(&self.blocks);
    ORR_VEC_FREE(&self.names);
    ORR_VEC_FREE(&self.rules);
    orr_map_free(&self.ids);
    if (!orr_dump_is_sound(reader)) {
        orr_schema_release(self.schema);
        return NULL;
    }
    return self.schema;
}

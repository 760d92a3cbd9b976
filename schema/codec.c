/* docs/file-format.md gives the layout. */
#include "schema/codec.h"

#include "schema/field.h"
#include "schema/keys.h"
#include "schema/send_rules.h"

#include <xxhash.h>

/* In the storage mode of a record, or the count of an archetype: options follow it. */
#define HAS_OPTIONS ((uint32_t)1 << 31)

/* In the limit of the archetypes: send rules follow them. */
#define HAS_RULES ((uint32_t)1 << 31)

/* With its NUL, so that the decoder can point into the bytes. */
static void put_text(orr_encoder *out, const char *text)
{
    orr_put(out, text, strlen(text) + 1);
}

static void put_field(orr_encoder *out, const orr_field *field)
{
    put_text(out, field->name);
    put_text(out, field->renamed_from);
    put_text(out, field->category);
    orr_put_u32(out, field->type);
    orr_put_u32(out, field->count);
    orr_put_u32(out, field->length);
    orr_put_u32(out, field->index);
    orr_put_u32(out, field->spatial);
    orr_put_u32(out, field->space);
    orr_put(out, &field->margin, sizeof field->margin);
    orr_put_u32(out, field->size);
    if (orr_field_is_text(field)) {
        put_text(out, field->default_value);
    } else {
        orr_put(out, field->default_value, field->size);
    }
}

static void put_options(orr_encoder *out, const orr_record *record)
{
    const orr_record *layout = orr_record_layout(record);
    put_text(out, record->renamed_from);
    orr_put_u32(out, record->is_pinned);
    orr_put_u32(out, record->list);
    orr_put_u32(out, record->list_max);
    for (uint32_t position = 0; position < layout->field_count; position++) {
        orr_put_u32(out, layout->fields[position].on_destroy);
    }
    orr_put_u32(out, record->declared_count);
    for (uint32_t at = 0; at < record->declared_count; at++) {
        const orr_index_desc *index = &record->declared[at];
        put_text(out, index->name);
        orr_put_u32(out, index->kind);
        orr_put_u32(out, (uint32_t)index->field_count);
        for (size_t part = 0; part < index->field_count; part++) {
            put_text(out, index->fields[part]);
        }
    }
}

static void put_record(orr_encoder *out, const orr_record *record)
{
    const orr_record *layout = orr_record_layout(record);
    orr_put_u32(out, record->id);
    put_text(out, record->name);
    orr_put_u32(out, record->revision);
    orr_put_u32(out, record->storage | (orr_record_has_options(record) ? HAS_OPTIONS : 0));
    orr_put_u32(out, layout->field_count);
    for (uint32_t position = 0; position < layout->field_count; position++) {
        put_field(out, &layout->fields[position]);
    }
    if (orr_record_has_options(record)) {
        put_options(out, record);
    }
}

static void put_archetype(orr_encoder *out, const orr_named_archetype *archetype)
{
    orr_put_u32(out, archetype->id);
    put_text(out, archetype->name);
    const bool has_options = orr_named_archetype_has_options(archetype);
    orr_put_u32(out, archetype->component_count | (has_options ? HAS_OPTIONS : 0));
    ORR_BITSET_EACH (component, &archetype->components) {
        orr_put_u32(out, component);
    }
    if (has_options) {
        orr_put_u32(out, archetype->is_lasting ? ORR_ARCHETYPE_LASTING : 0);
        orr_put_u32(out, archetype->revision);
    }
}

static void put_send_rules(orr_encoder *out, const orr_send_rules *rules)
{
    orr_put_u32(out, (uint32_t)rules->count);
    for (const orr_send_rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        put_text(out, rule->component);
        put_text(out, rule->field != NULL ? rule->field : "");
        orr_put_u32(out, rule->to);
        orr_put(out, &rule->step, sizeof rule->step);
    }
}

orr_status orr_schema_encode(orr_heap *heap, const orr_schema *schema, orr_bytes *bytes)
{
    orr_encoder out = {.heap = heap, .bytes = bytes};
    orr_put_u64(&out, schema->generation);
    orr_put_u32(&out, schema->component_limit);
    orr_put_u32(&out, schema->archetype_limit | (schema->send_rules != NULL ? HAS_RULES : 0));
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < schema->component_limit; id++) {
        if (schema->components[id] != NULL) {
            put_record(&out, schema->components[id]);
        }
    }
    orr_put_u32(&out, 0);
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        if (schema->archetypes[id] != NULL) {
            put_archetype(&out, schema->archetypes[id]);
        }
    }
    orr_put_u32(&out, 0);
    if (schema->send_rules != NULL) {
        put_send_rules(&out, schema->send_rules);
    }
    if (schema->unpinned_from != schema->component_limit) {
        orr_put_u32(&out, schema->unpinned_from);
    }
    return out.status;
}

orr_status orr_record_checksum(orr_heap *heap, const orr_record *record, uint64_t *checksum)
{
    orr_bytes bytes = {0};
    orr_encoder out = {.heap = heap, .bytes = &bytes};
    put_record(&out, record);
    *checksum = XXH3_64bits(bytes.items, bytes.count);
    ORR_VEC_FREE(&bytes);
    return out.status;
}

/* NULL for an empty text, or past the end. */
static const char *take_text(orr_byte_reader *in)
{
    const char *text = orr_take(in, strnlen((const char *)in->at, in->left) + 1);
    return text != NULL && text[0] != '\0' ? text : NULL;
}

static orr_field_desc take_field(orr_byte_reader *in)
{
    orr_field_desc field = {.struct_size = sizeof field};
    field.name = take_text(in);
    field.renamed_from = take_text(in);
    field.category = take_text(in);
    field.type = orr_take_u32(in);
    field.count = orr_take_u32(in);
    field.length = orr_take_u32(in);
    field.index = orr_take_u32(in);
    field.spatial = orr_take_u32(in);
    field.space = orr_take_u32(in);
    orr_take_into(in, &field.margin, sizeof field.margin);
    /* Validation compares a size with the type's, but takes 0 as not given. */
    field.size = orr_take_u32(in);
    in->overrun |= field.size == 0;
    const bool is_text = field.type == ORR_STRING && field.count <= 1;
    field.default_value = is_text ? take_text(in) : orr_take(in, field.size);
    return field;
}

static void take_options(orr_byte_reader *in, orr_component id, orr_component_desc *desc,
                         orr_field_desc *fields, orr_index_room *room)
{
    desc->renamed_from = take_text(in);
    desc->number = orr_take_u32(in) != 0 ? id : 0;
    desc->list = orr_take_u32(in);
    desc->list_max = orr_take_u32(in);
    for (size_t position = 0; position < desc->field_count; position++) {
        fields[position].on_destroy = orr_take_u32(in);
    }
    /* Validation refuses the counts that are too high before it looks at what they count. */
    desc->index_count = orr_take_u32(in);
    desc->indexes = room->descs;
    for (size_t at = 0; at < ORR_MIN(desc->index_count, ORR_MAX_INDEXES); at++) {
        orr_index_desc *index = &room->descs[at];
        *index = ORR_INIT(orr_index_desc, .name = take_text(in), .fields = room->fields[at]);
        index->kind = orr_take_u32(in);
        index->field_count = orr_take_u32(in);
        for (size_t part = 0; part < ORR_MIN(index->field_count, ORR_MAX_INDEX_FIELDS); part++) {
            room->fields[at][part] = take_text(in);
        }
    }
}

static orr_status take_record(orr_heap *heap, orr_byte_reader *in, orr_component id,
                              orr_schema *schema)
{
    orr_component_desc desc = {.name = take_text(in)};
    desc.revision = orr_take_u32(in);
    desc.storage = orr_take_u32(in);
    desc.field_count = orr_take_u32(in);
    if (desc.field_count > ORR_MAX_FIELDS) {
        return ORR_FAIL(ORR_CORRUPT, "component %u has too many fields", id);
    }
    orr_field_desc *fields = ORR_NEW_ARRAY(heap, orr_field_desc, desc.field_count + 1);
    if (fields == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t position = 0; position < desc.field_count; position++) {
        fields[position] = take_field(in);
    }
    desc.fields = fields;
    orr_index_room indexes;
    if (desc.storage & HAS_OPTIONS) {
        desc.storage &= ~HAS_OPTIONS;
        take_options(in, id, &desc, fields, &indexes);
    }
    orr_status status = ORR_CORRUPT;
    if (in->overrun) {
        orr_set_message("component %u is cut short", id);
    } else {
        status = orr_record_make(heap, &desc, id, &schema->components[id]);
    }
    orr_free(fields);
    return status;
}

static orr_status take_archetype(orr_heap *heap, orr_byte_reader *in, orr_archetype id,
                                 orr_schema *schema)
{
    orr_archetype_desc desc = {.name = take_text(in)};
    orr_bitset set = {0};
    const uint32_t count = orr_take_u32(in);
    for (uint32_t left = count & ~HAS_OPTIONS; left > 0; left--) {
        const orr_component component = orr_take_u32(in);
        if (orr_schema_component(schema, component) == NULL) {
            return ORR_FAIL(ORR_CORRUPT, "archetype %u has an unknown component", id);
        }
        orr_bitset_add(&set, component);
    }
    if (count & HAS_OPTIONS) {
        desc.flags = orr_take_u32(in);
        desc.revision = orr_take_u32(in);
    }
    return orr_named_archetype_make(heap, schema, &desc, id, &set, &schema->archetypes[id]);
}

typedef orr_status take_fn(orr_heap *heap, orr_byte_reader *in, uint32_t id, orr_schema *schema);

static orr_status take_list(orr_heap *heap, orr_byte_reader *in, uint32_t least, uint32_t limit,
                            take_fn *take, orr_schema *schema)
{
    for (uint32_t id; (id = orr_take_u32(in)) != 0; least = id + 1) {
        if (id < least || id >= limit) {
            return ORR_FAIL(ORR_CORRUPT, "the id %u is out of place", id);
        }
        ORR_TRY(take(heap, in, id, schema));
    }
    return ORR_OK;
}

static orr_status take_send_rules(orr_heap *heap, orr_byte_reader *in, const orr_schema *known,
                                  orr_schema *schema)
{
    const size_t count = orr_take_u32(in);
    if (count == 0 || count > ORR_MIN(in->left, (size_t)ORR_MAX_SEND_RULES)) {
        return ORR_FAIL(ORR_CORRUPT, "it has the wrong length");
    }
    orr_send_rule *rules = ORR_NEW_ARRAY(heap, orr_send_rule, count);
    if (rules == NULL) {
        return ORR_NO_MEMORY;
    }
    for (orr_send_rule *rule = rules; rule < rules + count; rule++) {
        rule->component = take_text(in);
        rule->field = take_text(in);
        rule->to = orr_take_u32(in);
        orr_take_into(in, &rule->step, sizeof rule->step);
    }
    orr_status status = ORR_CORRUPT;
    if (in->overrun) {
        orr_set_message("its send rules are cut short");
    } else {
        status = orr_schema_set_send_rules(heap, schema, rules, count, known);
    }
    orr_free(rules);
    return status;
}

static orr_status take_schema(orr_heap *heap, orr_byte_reader *in, const orr_schema *known,
                              orr_schema **schema)
{
    const uint64_t generation = orr_take_u64(in);
    const uint32_t components = orr_take_u32(in);
    const uint32_t flagged = orr_take_u32(in);
    const uint32_t archetypes = flagged & ~HAS_RULES;
    if (generation == 0 || generation >= INT64_MAX || components < ORR_FIRST_OWN_COMPONENT ||
        components > ORR_MAX_COMPONENTS + 1 || archetypes < 1 ||
        archetypes > ORR_MAX_NAMED_ARCHETYPES + 1) {
        return ORR_FAIL(ORR_CORRUPT, "its generation or limits are out of range");
    }
    ORR_TRY(orr_schema_start(heap, known, components, archetypes, schema));
    (*schema)->generation = generation;
    ORR_TRY(take_list(heap, in, ORR_FIRST_OWN_COMPONENT, components, take_record, *schema));
    ORR_TRY(take_list(heap, in, 1, archetypes, take_archetype, *schema));
    ORR_TRY(flagged & HAS_RULES ? take_send_rules(heap, in, known, *schema) : ORR_OK);
    if (in->left > 0) {
        (*schema)->unpinned_from = orr_take_u32(in);
        in->overrun |= (*schema)->unpinned_from < ORR_FIRST_OWN_COMPONENT ||
                       (*schema)->unpinned_from >= components;
    }
    return in->overrun || in->left > 0 ? ORR_FAIL(ORR_CORRUPT, "it has the wrong length") : ORR_OK;
}

static bool halves_match(const orr_bytes *bytes, size_t first_size)
{
    return bytes->count == 2 * first_size &&
           memcmp(bytes->items, bytes->items + first_size, first_size) == 0;
}

static void share(orr_encoder *scratch, const orr_schema *known, orr_schema *schema)
{
    orr_bytes *bytes = scratch->bytes;
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < schema->component_limit; id++) {
        const orr_record *record = orr_schema_component(known, id);
        if (record != NULL && schema->components[id] != NULL) {
            bytes->count = 0;
            put_record(scratch, record);
            const size_t size = bytes->count;
            put_record(scratch, schema->components[id]);
            if (scratch->status == ORR_OK && halves_match(bytes, size)) {
                orr_record_release(schema->components[id]);
                schema->components[id] = orr_record_retain(record);
            }
        }
    }
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        const orr_named_archetype *old = orr_schema_archetype(known, id);
        const orr_named_archetype *named = schema->archetypes[id];
        if (old != NULL && named != NULL && orr_named_archetypes_equal(old, named)) {
            orr_named_archetype_release(named);
            schema->archetypes[id] = orr_named_archetype_retain(old);
        }
    }
}

orr_status orr_schema_decode(orr_heap *heap, const void *bytes, size_t size,
                             const orr_schema *known, const orr_schema **schema)
{
    orr_byte_reader in = {.at = bytes, .left = size};
    orr_bytes scratch = {0};
    orr_schema *made = NULL;
    orr_status status = take_schema(heap, &in, known, &made);
    if (status == ORR_OK && known != NULL) {
        orr_encoder out = {heap, &scratch, ORR_OK};
        share(&out, known, made);
        status = out.status;
        ORR_VEC_FREE(&scratch);
    }
    if (status != ORR_OK) {
        orr_schema_release(made);
        if (status == ORR_NO_MEMORY) {
            return status;
        }
        return ORR_FAIL(ORR_CORRUPT, "the stored schema is damaged: %s", orr_error_message());
    }
    *schema = made;
    if (known != NULL && known->generation == made->generation && orr_schema_extends(made, known) &&
        orr_schema_extends(known, made) && known->send_rules == made->send_rules) {
        *schema = orr_schema_retain(known);
        orr_schema_release(made);
    }
    return ORR_OK;
}

#include "net/layout.h"

#include "net/bits.h"
#include "net/checksum.h"

#include <math.h>
#include <orrery/clients.h>

/* More than a component or a field takes in a description, or all that is around them. */
enum { MOST_ENTRY_BYTES = ORR_MAX_NAME + 32 };

/* The rules of one component: its own, and then its fields'. */
typedef struct rule_run {
    const orr_send_rule *first;
    size_t count;
} rule_run;

static orr_send_rule rule_of_field(rule_run rules, const char *name)
{
    orr_send_rule rule = *rules.first;
    for (size_t at = 1; at < rules.count; at++) {
        if (strcmp(rules.first[at].field, name) == 0) {
            rule.to = rules.first[at].to;
            rule.step = rules.first[at].step != 0 ? rules.first[at].step : rule.step;
        }
    }
    return rule;
}

static orr_status read_field(orr_heap *heap, orr_db *db, rule_run rules, size_t position,
                             orr_sent_component *component)
{
    orr_field_desc desc = ORR_INIT(orr_field_desc);
    orr_type_info type = ORR_INIT(orr_type_info);
    ORR_TRY(orr_field_describe(db, component->id, position, &desc));
    ORR_TRY(orr_type_describe(desc.type, &type));
    const orr_send_rule rule = rule_of_field(rules, desc.name);
    if (rule.to == ORR_SEND_NOBODY) {
        return ORR_OK;
    }
    orr_sent_field field = {.name = desc.name,
                            .type = desc.type,
                            .scalar = type.scalar,
                            .scalar_count = type.scalars * desc.count,
                            .offset = desc.offset,
                            .is_private = rule.to == ORR_SEND_OWNER};
    field.scalar_size = desc.size / field.scalar_count;
    field.is_stepped = rule.step != 0 && (type.scalar == ORR_F32 || type.scalar == ORR_F64);
    field.exponent = field.is_stepped ? ilogb(rule.step) : 0;
    field.step = ldexp(1, field.exponent);
    field.per_step = 1 / field.step;
    field.few = (orr_few_field){(float)field.step, (float)field.per_step, desc.type == ORR_QUATF};
    return ORR_VEC_APPEND(heap, &component->fields, field);
}

static orr_status read_component(orr_heap *heap, orr_db *db, rule_run rules, orr_layout *layout)
{
    orr_component id;
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    ORR_TRY(orr_component_find(db, rules.first->component, &id));
    ORR_TRY(orr_component_describe(db, id, &desc));
    layout->index_of[id] = (uint16_t)layout->components.count;
    ORR_TRY(ORR_VEC_APPEND(heap, &layout->components,
                           (orr_sent_component){desc.name, id, desc.list, desc.list_max, desc.size,
                                                .is_private = rules.first->to == ORR_SEND_OWNER}));
    for (size_t position = 0; position < desc.field_count; position++) {
        ORR_TRY(
            read_field(heap, db, rules, position, &layout->components.items[layout->index_of[id]]));
    }
    return ORR_OK;
}

static void put_name(orr_bit_writer *out, const char *name)
{
    orr_put_number(out, strlen(name));
    orr_put_bytes(out, name, strlen(name));
}

static void put_field(orr_bit_writer *out, const orr_sent_field *field)
{
    put_name(out, field->name);
    orr_put_bits(out, field->type, 8);
    orr_put_bits(out, field->scalar, 8);
    orr_put_number(out, field->offset);
    orr_put_number(out, field->scalar_count);
    orr_put_number(out, field->scalar_size);
    orr_put_bits(out, field->is_stepped, 8);
    if (field->is_stepped) {
        orr_put_signed(out, field->exponent);
    }
}

static void put_component(orr_bit_writer *out, const orr_sent_component *component)
{
    put_name(out, component->name);
    orr_put_bits(out, component->list, 8);
    orr_put_number(out, component->size);
    orr_put_number(out, component->list_max);
    orr_put_number(out, component->fields.count);
    for (size_t at = 0; at < component->fields.count; at++) {
        put_field(out, &component->fields.items[at]);
    }
}

static orr_status describe(orr_heap *heap, orr_layout *layout)
{
    size_t limit = MOST_ENTRY_BYTES;
    for (size_t at = 0; at < layout->components.count; at++) {
        limit += MOST_ENTRY_BYTES * (1 + layout->components.items[at].fields.count);
    }
    ORR_TRY(ORR_VEC_RESERVE(heap, &layout->description, limit + ORR_BITS_SLACK));
    orr_bit_writer out = orr_bits_into(layout->description.items, limit);
    orr_put_bits(&out, 'S' | ORR_WIRE_VERSION << 8, 16);
    orr_put_number(&out, layout->components.count);
    for (size_t at = 0; at < layout->components.count; at++) {
        put_component(&out, &layout->components.items[at]);
    }
    layout->hash = orr_crc32c(ORR_VECTOR_PORTABLE, out.start, orr_put_padding(&out));
    orr_put_bits(&out, layout->hash, 32);
    layout->description.count = orr_put_padding(&out);
    return ORR_OK;
}

orr_status orr_layout_read(orr_heap *heap, orr_db *db, orr_layout *layout)
{
    size_t count;
    ORR_TRY(orr_get_send_rules(db, &layout->rules, &count));
    ORR_TRY(ORR_VEC_APPEND(heap, &layout->components, (orr_sent_component){.name = "(disabled)"}));
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && layout->rules[end].field != NULL) {
            end++;
        }
        ORR_TRY(read_component(heap, db, (rule_run){layout->rules + first, end - first}, layout));
    }
    layout->index_bits = orr_bit_length(layout->components.count - 1);
    return describe(heap, layout);
}

static bool components_agree(const orr_sent_component *a, const orr_sent_component *b)
{
    bool agree = a->id == b->id && a->is_private == b->is_private;
    for (size_t at = 0; agree && at < a->fields.count; at++) {
        agree = a->fields.items[at].is_private == b->fields.items[at].is_private;
    }
    return agree;
}

bool orr_layouts_agree(const orr_layout *a, const orr_layout *b)
{
    bool agree = a->description.count == b->description.count &&
                 memcmp(a->description.items, b->description.items, a->description.count) == 0;
    for (size_t at = 0; agree && at < a->components.count; at++) {
        agree = components_agree(&a->components.items[at], &b->components.items[at]);
    }
    return agree;
}

void orr_layout_free(orr_layout *layout)
{
    for (size_t at = 0; at < layout->components.count; at++) {
        ORR_VEC_FREE(&layout->components.items[at].fields);
    }
    ORR_VEC_FREE(&layout->components);
    ORR_VEC_FREE(&layout->description);
}

static orr_status copy_out(const orr_bytes *description, void *bytes, size_t capacity, size_t *size)
{
    *size = description->count;
    if (bytes != NULL && capacity < *size) {
        return ORR_FAIL(ORR_OVERFLOW, "the description has %zu bytes, and there is room for %zu",
                        *size, capacity);
    }
    orr_copy_value(bytes, description->items, bytes != NULL ? *size : 0);
    return ORR_OK;
}

orr_status orr_describe_wire(orr_db *db, void *bytes, size_t capacity, size_t *size)
{
    orr_heap heap = {0};
    orr_layout layout = {0};
    ORR_REQUIRE(db);
    ORR_REQUIRE(size);
    orr_status status = orr_layout_read(&heap, db, &layout);
    status = status == ORR_OK ? copy_out(&layout.description, bytes, capacity, size) : status;
    orr_layout_free(&layout);
    return status;
}

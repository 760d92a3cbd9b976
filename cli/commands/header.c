/* schema header: the schema as C that is also C++. So it has no compound literal, and names the
 * members of each struct in their order. */
#include "cli/commands/commands.h"

#include "cli/commands/wire.h"
#include "cli/model/c_struct.h"
#include "cli/text/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The header's parts, which grow side by side. */
typedef struct header {
    const char *prefix;
    c_names names;
    buffer structs, fields, components, archetypes, ids, lookups;
    size_t component_count, archetype_count;
} header;

static void add_struct(header *parts, const component *of)
{
    buffer *to = &parts->structs;
    if (is_list_of_records(of)) {
        buffer_format(to, "/* One item. The component's value is an orr_list of up to %u. */\n",
                      of->desc.list_max);
    }
    add_c_struct(to, &parts->names, of, NULL);
    add_c_layout_checks(to, &parts->names, of, NULL);
    buffer_add_char(to, '\n');
}

/* Octal escapes end after three digits, and an escaped '?' cannot start a trigraph. */
static void add_c_string(buffer *to, const char *text, size_t length)
{
    buffer_add_char(to, '"');
    for (size_t at = 0; at < length; at++) {
        const unsigned char byte = (unsigned char)text[at];
        if (byte < ' ' || byte > '~') {
            buffer_format(to, "\\%03o", byte);
        } else {
            buffer_format(to, "%s%c", strchr("\"\\?", byte) != NULL ? "\\" : "", byte);
        }
    }
    buffer_add_char(to, '"');
}

static void add_c_real(buffer *to, double number, bool single)
{
    if (!isfinite(number)) {
        buffer_format(to, "%s%s", signbit(number) ? "-" : "", isnan(number) ? "NAN" : "INFINITY");
        return;
    }
    const size_t start = to->length;
    add_real(to, number, single);
    buffer_format(to, "%s%s", strpbrk(to->bytes + start, ".e") == NULL ? ".0" : "",
                  single ? "f" : "");
}

static void add_c_scalar(buffer *to, const value_type *type, const char *scalar)
{
    if (type->scalar == ORR_STRING) {
        add_c_string(to, scalar, strnlen(scalar, type->scalar_size));
    } else if (is_real(type)) {
        add_c_real(to, load_real(type, scalar), type->scalar == ORR_F32);
    } else if (type->scalar == ORR_I64 && load_whole(type, scalar) == (uint64_t)INT64_MIN) {
        buffer_add_text(to, "INT64_MIN");
    } else if (is_signed(type) || type->scalar == ORR_BOOL) {
        add_scalar(to, type, scalar);
    } else {
        buffer_format(to, "%" PRIu64 "u", load_whole(type, scalar));
    }
}

/* C++ has no literal for a string that fills its array. */
static void add_c_letters(buffer *to, const char *text, size_t length)
{
    for (size_t at = 0; at < length; at++) {
        buffer_format(to, "%s'\\%03o'", at == 0 ? "{" : ", ", (unsigned char)text[at]);
    }
    buffer_add_char(to, '}');
}

static void add_default(header *parts, const field *of, const char *name)
{
    buffer *to = &parts->fields;
    const value_type *type = &of->type;
    const bool is_text = type->scalar == ORR_STRING, has_braces = !is_text || type->scalars > 1;
    buffer_format(to, "static const %s %s[]", c_type(type), name);
    if (has_braces && is_text) {
        buffer_format(to, "[%zu]", type->scalar_size);
    }
    buffer_add_text(to, has_braces ? " = {" : " = ");
    for (size_t at = 0; at < type->scalars; at++) {
        const char *scalar = scalar_at(type, of->desc.default_value, at);
        buffer_add_text(to, at > 0 ? ", " : "");
        if (has_braces && is_text && memchr(scalar, '\0', type->scalar_size) == NULL) {
            add_c_letters(to, scalar, type->scalar_size);
        } else {
            add_c_scalar(to, type, scalar);
        }
    }
    buffer_add_text(to, has_braces ? "};\n" : ";\n");
}

/* ORR_FIELD() names a field after its member, so it does not serve for one that may be renamed. */
static void open_field_record(buffer *to, c_names *names, const field *of)
{
    const c_name owner = c_identifier(names, of->owner->desc.name);
    const c_name member = c_identifier(names, of->desc.name);
    if (strcmp(member.text, of->desc.name) == 0) {
        buffer_format(to, "    ORR_FIELD(%s, %s, ORR_%s", owner.text, member.text,
                      CAPITALS(of->type.name));
    } else {
        buffer_format(to,
                      "    ORR_INITIALIZER(orr_field_desc, .type = ORR_%s, .name = \"%s\", "
                      ".offset = %u, .size = %u",
                      CAPITALS(of->type.name), of->desc.name, of->desc.offset, of->desc.size);
    }
}

/* The rest of a field's record. `default_name` is that of its default's array, if it has one. */
static void add_field_options(buffer *to, const field *of, const char *default_name)
{
    const orr_field_desc *desc = &of->desc;
    if (desc->type == ORR_STRING) {
        buffer_format(to, ", .length = %u", desc->length);
    }
    if (desc->count > 1) {
        buffer_format(to, ", .count = %u", desc->count);
    }
    if (has_default(of)) {
        buffer_format(to, ", .default_value = %s", default_name);
    }
    if (desc->renamed_from != NULL) {
        buffer_format(to, ", .renamed_from = \"%s\"", desc->renamed_from);
    }
    if (desc->index != 0) {
        buffer_format(to, ", .index = ORR_INDEX_%s", CAPITALS(INDEX_NAMES[desc->index - 1]));
    }
    if (desc->on_destroy != 0) {
        buffer_format(to, ", .on_destroy = ORR_ON_DESTROY_%s",
                      CAPITALS(RULE_NAMES[desc->on_destroy - 1]));
    }
    if (desc->spatial != 0) {
        buffer_format(to, ", .spatial = ORR_SPATIAL_%s", CAPITALS(MODE_NAMES[desc->spatial - 1]));
        buffer_add_text(to, desc->space == ORR_SPACE_LOCAL ? ", .space = ORR_SPACE_LOCAL" : "");
    }
    if (desc->margin != 0) {
        buffer_add_text(to, ", .margin = ");
        add_c_real(to, desc->margin, false);
    }
    if (desc->category != NULL) {
        buffer_format(to, ", .category = \"%s\"", desc->category);
    }
    buffer_add_text(to, "),\n");
}

static void add_field_records(header *parts, const component *of)
{
    const c_name name = c_spelling(of->desc.name, false);
    buffer records = {0}, default_name = {0};
    for (size_t at = 0; at < of->desc.field_count; at++) {
        buffer_cut(&default_name, 0);
        buffer_format(&default_name, "%s_%s_default_%zu", parts->prefix, name.text, at);
        if (has_default(&of->fields[at])) {
            add_default(parts, &of->fields[at], default_name.bytes);
        }
        open_field_record(&records, &parts->names, &of->fields[at]);
        add_field_options(&records, &of->fields[at], default_name.bytes);
    }
    buffer_format(&parts->fields, "static const orr_field_desc %s_%s_fields[] = {\n%s};\n\n",
                  parts->prefix, name.text, records.bytes);
    buffer_format(&parts->components,
                  ", .size = sizeof(%s),\n        .fields = %s_%s_fields, .field_count = %zu",
                  C_IDENTIFIER(&parts->names, of->desc.name), parts->prefix, name.text,
                  of->desc.field_count);
    buffer_free(&records);
    buffer_free(&default_name);
}

static void add_id(header *parts, const char *kind, const char *name)
{
    const c_name member = c_identifier(&parts->names, name);
    buffer_format(&parts->ids, "    orr_%s %s;\n", kind, member.text);
    buffer_format(&parts->lookups,
                  "    status = status != ORR_OK ? status : orr_%s_find(db, \"%s\", &ids->%s);\n",
                  kind, name, member.text);
}

static void add_indexes(header *parts, const orr_component_desc *desc)
{
    const c_name name = c_spelling(desc->name, false);
    buffer_format(&parts->fields, "static const orr_index_desc %s_%s_indexes[] = {\n",
                  parts->prefix, name.text);
    for (size_t at = 0; at < desc->index_count; at++) {
        const orr_index_desc *index = &desc->indexes[at];
        buffer_format(&parts->fields, "    ORR_INDEX(\"%s\", ORR_INDEX_%s, ", index->name,
                      CAPITALS(INDEX_NAMES[index->kind - 1]));
        add_index_fields(&parts->fields, index);
        buffer_add_text(&parts->fields, "),\n");
    }
    buffer_add_text(&parts->fields, "};\n\n");
    buffer_format(&parts->components, ",\n        .indexes = %s_%s_indexes, .index_count = %zu",
                  parts->prefix, name.text, desc->index_count);
}

static void add_component(header *parts, const component *of)
{
    buffer *to = &parts->components;
    const orr_component_desc *desc = &of->desc;
    buffer_format(to,
                  "    ORR_INITIALIZER(orr_component_desc, .revision = %u, .name = \"%s\",\n"
                  "        .storage = ORR_%s",
                  desc->revision, desc->name, CAPITALS(STORAGE_NAMES[desc->storage]));
    if (desc->field_count > 0) {
        add_struct(parts, of);
        add_field_records(parts, of);
    }
    if (desc->list != 0) {
        buffer_format(to, ", .list = ORR_LIST_%s, .list_max = %u",
                      CAPITALS(LIST_NAMES[desc->list - 1]), desc->list_max);
    }
    if (desc->renamed_from != NULL) {
        buffer_format(to, ", .renamed_from = \"%s\"", desc->renamed_from);
    }
    if (desc->index_count > 0) {
        add_indexes(parts, desc);
    }
    if (desc->number != 0) {
        buffer_format(to, ", .number = %u", desc->number);
    }
    buffer_add_text(to, "),\n");
    parts->component_count++;
    add_id(parts, "component", of->desc.name);
}

static void add_archetype(header *parts, const subject *of)
{
    buffer members = {0};
    buffer *to = &parts->archetypes;
    const size_t count = add_member_names(&members, of);
    if (count > 0 && of->is_lasting) {
        buffer_format(to, "    ORR_LASTING(\"%s\", %u, NULL, %s),\n", of->name, of->revision,
                      members.bytes);
    } else if (count > 0) {
        buffer_format(to, "    ORR_ARCHETYPE(\"%s\", NULL, %s),\n", of->name, members.bytes);
    } else {
        buffer_format(to, "    ORR_INITIALIZER(orr_archetype_desc, .name = \"%s\"", of->name);
        if (of->is_lasting) {
            buffer_format(to, ",\n        .flags = ORR_ARCHETYPE_LASTING, .revision = %u",
                          of->revision);
        }
        buffer_add_text(to, "),\n");
    }
    buffer_free(&members);
    parts->archetype_count++;
    add_id(parts, "archetype", of->name);
}

/* C has no empty arrays, so a list with no records is left out. */
static void add_records(buffer *to, buffer *members, const char *prefix, const char *kind,
                        const buffer *records, size_t count)
{
    if (count > 0) {
        buffer_format(to, "static const orr_%s_desc %s_%ss[] = {\n%s};\n\n", kind, prefix, kind,
                      records->bytes);
        buffer_format(members, "    desc.%ss = %s_%ss;\n    desc.%s_count = %zu;\n", kind, prefix,
                      kind, kind, count);
    }
}

static void add_send_rules(buffer *to, buffer *members, const char *prefix, const catalog *schema)
{
    if (schema->send_rule_count == 0) {
        return;
    }
    buffer_format(to, "static const orr_send_rule %s_send_rules[] = {\n", prefix);
    for (size_t at = 0; at < schema->send_rule_count; at++) {
        const orr_send_rule *rule = &schema->send_rules[at];
        buffer_format(to, "    ORR_SEND(\"%s\"", rule->component);
        if (rule->field != NULL) {
            buffer_format(to, ", .field = \"%s\"", rule->field);
        }
        buffer_format(to, ", .to = ORR_SEND_%s", CAPITALS(SEND_NAMES[rule->to - 1]));
        if (rule->step != 0) {
            buffer_add_text(to, ", .step = ");
            add_c_real(to, rule->step, false);
        }
        buffer_add_text(to, "),\n");
    }
    buffer_add_text(to, "};\n\n");
    buffer_format(members,
                  "    desc.send_rules = %s_send_rules;\n    desc.send_rule_count = %zu;\n", prefix,
                  schema->send_rule_count);
}

static void assemble(buffer *to, header *parts, const catalog *schema)
{
    const char *prefix = parts->prefix;
    buffer_format(to,
                  "/* Generated by the orrery shell's `schema header`. Edit the schema, not this "
                  "file. */\n#ifndef %s_GENERATED_H\n#define %s_GENERATED_H\n\n"
                  "#include <assert.h>\n#include <math.h>\n#include <orrery/orrery.h>\n\n",
                  CAPITALS(prefix), CAPITALS(prefix));
    add_c_name_macros(to, &parts->names);
    buffer_format(to, "%stypedef struct %s_ids {\n%s} %s_ids;\n\n%s", buffer_text(&parts->structs),
                  prefix, parts->ids.bytes, prefix, buffer_text(&parts->fields));
    buffer members = {0};
    add_records(to, &members, prefix, "component", &parts->components, parts->component_count);
    add_records(to, &members, prefix, "archetype", &parts->archetypes, parts->archetype_count);
    add_send_rules(to, &members, prefix, schema);
    buffer_format(to,
                  "/* Registers the records, with ORR_SCHEMA_* flags, and fills in their ids. */\n"
                  "static inline orr_status %s_register(orr_db *db, uint32_t flags, %s_ids *ids)\n"
                  "{\n    orr_schema_desc desc = ORR_INIT(orr_schema_desc, .flags = flags);\n%s"
                  "    orr_status status = orr_register(db, &desc);\n%s    return status;\n}\n\n"
                  "#endif\n",
                  prefix, prefix, buffer_text(&members), parts->lookups.bytes);
    buffer_free(&members);
}

static bool is_identifier(const char *name)
{
    size_t length = 0;
    while (name[length] > 0 && (isalnum((unsigned char)name[length]) || name[length] == '_')) {
        length++;
    }
    return name[length] == '\0' && length <= ORR_MAX_NAME && isalpha((unsigned char)name[0]);
}

bool run_schema_header(session *shell, const arguments *given)
{
    const char *prefix = option_value(given, "--prefix");
    header parts = {.prefix = prefix != NULL ? prefix : "schema"};
    TRY(is_identifier(parts.prefix) ||
        FAIL("the prefix %s is not a C identifier", QUOTED(parts.prefix)));
    if (has_option(given, "--client")) {
        return put_client_header(shell, parts.prefix);
    }
    const catalog *schema = &shell->schema;
    parts.names = C_NAMES(parts.prefix, schema->subjects);
    for (size_t at = 0; at < schema->subjects.count; at++) {
        const subject *each = &schema->subjects.items[at];
        if (each->archetype != 0) {
            add_archetype(&parts, each);
        } else if (is_built_in(each->components.items[0])) {
            add_id(&parts, "component", each->name);
        } else if (!is_clusters(each->components.items[0])) {
            add_component(&parts, each->components.items[0]->record);
        }
    }
    buffer text = {0};
    assemble(&text, &parts, schema);
    buffer *const all[] = {
        &parts.structs, &parts.fields, &parts.components, &parts.archetypes, &parts.ids,
        &parts.lookups, &text};
    for (size_t at = 0; at < COUNT_OF(all); at++) {
        arena_keep(&shell->scratch, all[at]->bytes);
    }
    return put_document(&shell->out, "header", text.bytes);
}

#include "cli/model/schema_file.h"

#include "cli/model/layout.h"
#include "cli/text/failure.h"
#include "cli/text/number.h"
#include "cli/text/source.h"
#include "cli/text/unicode.h"

#include <math.h>
#include <string.h>

enum { MAX_TYPES = 64, MAX_SEND_RULES = ORR_MAX_COMPONENTS * (1 + ORR_MAX_FIELDS) };

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef bool record_reader(schema_file *schema, const json_value *record, void *desc);

static bool check_keys(const json_value *record, const char *const *known)
{
    if (!json_is(record, JSON_FORM_OBJECT)) {
        return FAIL("found %s where an object belongs", json_kind(record));
    }
    for (size_t at = 0; at < record->children.count; at++) {
        size_t position;
        TRY(choose_word("key", json_child(record, at)->key, known, &position));
    }
    return true;
}

/* A component or a field is where one would first try to say what is sent. */
static bool check_no_send(const json_value *record)
{
    return json_member(record, "send") == NULL ||
           FAIL("\"send\" belongs at the top level, as an array of rules such as "
                "{\"component\": \"Wallet\", \"field\": \"gold\", \"to\": \"owner\"}");
}

static bool fail_kind(const char *key, const char *wanted, const json_value *found)
{
    return FAIL("\"%s\" must be %s, not %s", key, wanted, json_kind(found));
}

/* The readers below leave their result alone when the key is absent. */

static bool read_text(const json_value *record, const char *key, const char **text)
{
    const json_value *value = json_member(record, key);
    if (value != NULL) {
        *text = json_text(value);
    }
    return value == NULL || *text != NULL || fail_kind(key, "text", value);
}

static bool require(const json_value *record, const char *key)
{
    return json_member(record, key) != NULL || FAIL("\"%s\" is missing", key);
}

static bool read_positive(const json_value *record, const char *key, uint32_t most,
                          uint32_t *number)
{
    const json_value *value = json_member(record, key);
    if (value == NULL) {
        return true;
    }
    TRY(json_is(value, JSON_FORM_NUMBER) || fail_kind(key, "a number", value));
    const double given = strtod(value->text, NULL);
    if (given < 1 || given > most || given != floor(given)) {
        return FAIL("\"%s\" must be a whole number from 1 to %u, not %.17g", key, most, given);
    }
    *number = (uint32_t)given;
    return true;
}

static bool read_real(const json_value *record, const char *key, double *number)
{
    const json_value *value = json_member(record, key);
    TRY(value == NULL || json_is(value, JSON_FORM_NUMBER) || fail_kind(key, "a number", value));
    return value == NULL || parse_real(value->text, false, number) || FAIL_IN("\"%s\"", key);
}

static bool read_choice(const json_value *record, const char *key, const char *const *names,
                        uint32_t first, uint32_t *number)
{
    const char *word = NULL;
    TRY(read_text(record, key, &word));
    if (word != NULL) {
        size_t position;
        TRY(choose_word(key, word, names, &position));
        *number = first + (uint32_t)position;
    }
    return true;
}

static bool read_array(const json_value *record, const char *key, size_t most,
                       const json_value **array)
{
    *array = json_member(record, key);
    TRY(*array == NULL || json_is(*array, JSON_FORM_ARRAY) || fail_kind(key, "an array", *array));
    return json_count(*array) <= most || FAIL("\"%s\" has more than %zu items", key, most);
}

static bool read_names(schema_file *schema, const json_value *record, const char *key, size_t most,
                       const char *const **names, size_t *count)
{
    const json_value *array;
    TRY(require(record, key) && read_array(record, key, most, &array));
    *count = json_count(array);
    const char **made = arena_keep(&schema->memory, allocate(*count, sizeof(const char *)));
    *names = made;
    for (size_t at = 0; at < *count; at++) {
        const json_value *name = json_child(array, at);
        made[at] = json_text(name);
        TRY(made[at] != NULL || fail_kind(key, "a list of names", name));
    }
    return true;
}

static bool read_type(const json_value *record, uint32_t *type)
{
    const char *names[MAX_TYPES + 1] = {NULL};
    orr_type_info info = ORR_INIT(orr_type_info);
    for (uint32_t at = 0; at < MAX_TYPES && orr_type_describe(at + 1, &info) == ORR_OK; at++) {
        names[at] = info.name;
    }
    return require(record, "type") && read_choice(record, "type", names, 1, type);
}

static bool read_spatial(const json_value *record, orr_field_desc *desc)
{
    desc->spatial = ORR_SPATIAL_DYNAMIC;
    TRY(check_keys(record, KEYS("mode", "margin", "space", "category")));
    TRY(read_real(record, "margin", &desc->margin));
    return read_choice(record, "mode", MODE_NAMES, 1, &desc->spatial) &&
           read_choice(record, "space", SPACE_NAMES, 0, &desc->space) &&
           read_text(record, "category", &desc->category);
}

static bool read_default(schema_file *schema, const json_value *given, orr_field_desc *desc)
{
    const value_type type = value_type_of(desc->type, desc->length, desc->count);
    if (value_size(&type) > ORR_MAX_COMPONENT_SIZE) {
        return FAIL("the field is larger than %d bytes", ORR_MAX_COMPONENT_SIZE);
    }
    /* One byte more ends a string that fills its field. */
    char *value = arena_keep(&schema->memory, allocate(value_size(&type) + 1, 1));
    desc->default_value = value;
    return parse_json_value(&type, given, NULL, value);
}

static bool read_field(schema_file *schema, const json_value *record, void *into)
{
    orr_field_desc *desc = into;
    *desc = ORR_INIT(orr_field_desc);
    TRY(check_no_send(record));
    TRY(check_keys(record, KEYS("name", "type", "length", "count", "default", "renamed_from",
                                "index", "spatial", "on_destroy")));
    TRY(require(record, "name") && read_text(record, "name", &desc->name));
    TRY(read_type(record, &desc->type));
    TRY(desc->type != ORR_STRING || require(record, "length") ||
        FAIL_HINT("; it is the string's capacity in bytes"));
    TRY(read_positive(record, "length", ORR_MAX_COMPONENT_SIZE, &desc->length));
    TRY(read_positive(record, "count", ORR_MAX_COMPONENT_SIZE, &desc->count));
    TRY(read_text(record, "renamed_from", &desc->renamed_from));
    TRY(read_choice(record, "index", INDEX_NAMES, 1, &desc->index));
    TRY(read_choice(record, "on_destroy", RULE_NAMES, 1, &desc->on_destroy));
    const json_value *spatial = json_member(record, "spatial");
    TRY(spatial == NULL || read_spatial(spatial, desc) || FAIL_IN("spatial"));
    const json_value *given = json_member(record, "default");
    return given == NULL || read_default(schema, given, desc) || FAIL_IN("default");
}

/* Gives an array of descriptions of `size` bytes each, or NULL after a failure. */
static void *read_records(schema_file *schema, const json_value *array, const char *kind,
                          size_t size, record_reader *read)
{
    char *descs = arena_keep(&schema->memory, allocate(json_count(array), size));
    for (size_t at = 0; at < json_count(array); at++) {
        const json_value *record = json_child(array, at);
        if (!read(schema, record, descs + at * size)) {
            const char *name = json_text(json_member(record, "name"));
            if (name != NULL) {
                failure_prefix("%s %s", kind, QUOTED(name));
            } else {
                failure_prefix("%s number %zu", kind, at + 1);
            }
            return NULL;
        }
    }
    return descs;
}

static bool read_list(const json_value *record, orr_component_desc *desc)
{
    desc->list = ORR_LIST_RECORDS;
    return check_keys(record, KEYS("of", "max")) &&
           read_choice(record, "of", LIST_NAMES, 1, &desc->list) && require(record, "max") &&
           read_positive(record, "max", ORR_MAX_LIST_BYTES, &desc->list_max);
}

static bool read_index(schema_file *schema, const json_value *record, void *into)
{
    orr_index_desc *desc = into;
    *desc = ORR_INIT(orr_index_desc, .kind = ORR_INDEX_ORDERED);
    TRY(check_keys(record, KEYS("name", "fields", "index")));
    TRY(require(record, "name") && read_text(record, "name", &desc->name));
    return read_choice(record, "index", INDEX_NAMES, 1, &desc->kind) &&
           read_names(schema, record, "fields", ORR_MAX_INDEX_FIELDS, &desc->fields,
                      &desc->field_count);
}

static bool read_component(schema_file *schema, const json_value *record, void *into)
{
    orr_component_desc *desc = into;
    *desc = ORR_INIT(orr_component_desc);
    TRY(check_no_send(record));
    TRY(check_keys(record, KEYS("name", "revision", "storage", "fields", "list", "renamed_from",
                                "number", "indexes")));
    TRY(require(record, "name") && read_text(record, "name", &desc->name));
    TRY(read_positive(record, "revision", UINT32_MAX, &desc->revision));
    TRY(read_choice(record, "storage", STORAGE_NAMES, 0, &desc->storage));
    TRY(read_text(record, "renamed_from", &desc->renamed_from));
    TRY(read_positive(record, "number", ORR_MAX_COMPONENTS, &desc->number));
    const json_value *list = json_member(record, "list"), *fields, *indexes;
    TRY(list == NULL || read_list(list, desc) || FAIL_IN("list"));
    TRY(read_array(record, "fields", ORR_MAX_FIELDS, &fields));
    desc->field_count = json_count(fields);
    desc->fields = read_records(schema, fields, "field", sizeof *desc->fields, read_field);
    TRY(desc->fields != NULL && read_array(record, "indexes", ORR_MAX_INDEXES, &indexes));
    desc->index_count = json_count(indexes);
    desc->indexes = read_records(schema, indexes, "index", sizeof *desc->indexes, read_index);
    return desc->indexes != NULL;
}

static bool read_archetype(schema_file *schema, const json_value *record, void *into)
{
    orr_archetype_desc *desc = into;
    *desc = ORR_INIT(orr_archetype_desc);
    TRY(check_keys(record, KEYS("name", "components", "lasting", "revision")));
    TRY(require(record, "name") && read_text(record, "name", &desc->name));
    const json_value *lasting = json_member(record, "lasting");
    TRY(lasting == NULL || json_is(lasting, JSON_FORM_BOOLEAN) ||
        fail_kind("lasting", "true or false", lasting));
    desc->flags = lasting != NULL && strcmp(lasting->text, "true") == 0 ? ORR_ARCHETYPE_LASTING : 0;
    return read_positive(record, "revision", UINT32_MAX, &desc->revision) &&
           read_names(schema, record, "components", ORR_MAX_COMPONENTS, &desc->components,
                      &desc->component_count);
}

static bool read_send_rule(schema_file *schema, const json_value *record, void *into)
{
    (void)schema;
    orr_send_rule *rule = into;
    TRY(check_keys(record, KEYS("component", "field", "to", "step")));
    TRY(require(record, "component") && read_text(record, "component", &rule->component));
    return read_text(record, "field", &rule->field) &&
           read_choice(record, "to", SEND_NAMES, 1, &rule->to) &&
           read_real(record, "step", &rule->step);
}

static bool read_document(schema_file *schema)
{
    orr_schema_desc *desc = &schema->desc;
    const json_value *components, *archetypes, *rules;
    TRY(check_keys(&schema->document, KEYS("components", "archetypes", "send")));
    TRY(read_array(&schema->document, "components", ORR_MAX_COMPONENTS, &components));
    TRY(read_array(&schema->document, "archetypes", ORR_MAX_NAMED_ARCHETYPES, &archetypes));
    desc->component_count = json_count(components);
    desc->components =
        read_records(schema, components, "component", sizeof *desc->components, read_component);
    TRY(desc->components != NULL);
    desc->archetype_count = json_count(archetypes);
    desc->archetypes =
        read_records(schema, archetypes, "archetype", sizeof *desc->archetypes, read_archetype);
    TRY(desc->archetypes != NULL && read_array(&schema->document, "send", MAX_SEND_RULES, &rules));
    desc->send_rule_count = json_count(rules);
    desc->send_rules =
        read_records(schema, rules, "send rule", sizeof *desc->send_rules, read_send_rule);
    return desc->send_rules != NULL;
}

static bool read_whole(source *from, buffer *text)
{
    for (;;) {
        TRY(source_next(from));
        if (from->line.length == 0) {
            return !is_blank(buffer_text(text)) || FAIL("the file is empty");
        }
        buffer_add(text, from->line.bytes, strcspn(from->line.bytes, "\r\n"));
        buffer_add_char(text, '\n');
        if (text->length > MAX_SCHEMA_FILE) {
            return FAIL("the file is larger than %zu MiB", MAX_SCHEMA_FILE >> 20);
        }
    }
}

bool schema_file_read(FILE *file, schema_file *schema)
{
    *schema = (schema_file){.desc = ORR_INIT(orr_schema_desc)};
    source from;
    buffer text = {0};
    const bool ok = source_open(&from, file, NULL, "save the file as UTF-8") &&
                    read_whole(&from, &text) && parse_json(text.bytes, 1, &schema->document) &&
                    read_document(schema);
    buffer_free(&text);
    source_close(&from);
    return ok;
}

void schema_file_free(schema_file *schema)
{
    json_free(&schema->document);
    arena_free(&schema->memory);
}

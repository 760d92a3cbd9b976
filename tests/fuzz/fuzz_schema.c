/* The schema-file reader. Every record that it accepts must be whole. */
#include "cli/model/schema_file.h"
#include "cli/model/value.h"
#include "tests/fuzz/fuzz.h"

static void check_field(const orr_field_desc *desc)
{
    REQUIRE(desc->name != NULL && desc->type >= ORR_BOOL && desc->type <= ORR_SPHERE3D);
    if (desc->default_value != NULL) {
        const value_type type = value_type_of(desc->type, desc->length, desc->count);
        buffer text = {0};
        add_json_value(&text, &type, desc->default_value);
        buffer_free(&text);
    }
}

static void check_names(const char *const *names, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        REQUIRE(names[at] != NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return 0;
    }
    FILE *file = open_input(data, size);
    schema_file schema;
    if (schema_file_read(file, &schema)) {
        for (size_t at = 0; at < schema.desc.component_count; at++) {
            const orr_component_desc *desc = &schema.desc.components[at];
            REQUIRE(desc->name != NULL);
            for (size_t each = 0; each < desc->field_count; each++) {
                check_field(&desc->fields[each]);
            }
            REQUIRE((desc->list != 0) == (desc->list_max != 0));
            for (size_t each = 0; each < desc->index_count; each++) {
                REQUIRE(desc->indexes[each].name != NULL);
                check_names(desc->indexes[each].fields, desc->indexes[each].field_count);
            }
        }
        for (size_t at = 0; at < schema.desc.archetype_count; at++) {
            const orr_archetype_desc *desc = &schema.desc.archetypes[at];
            check_names(desc->components, desc->component_count);
        }
        for (size_t at = 0; at < schema.desc.send_rule_count; at++) {
            const orr_send_rule *rule = &schema.desc.send_rules[at];
            REQUIRE(rule->component != NULL && rule->to <= ORR_SEND_NOBODY);
        }
    }
    schema_file_free(&schema);
    fclose(file);
    return 0;
}

#include "cli/model/c_struct.h"

const char *c_type(const value_type *type)
{
    static const char *const names[] = {
        [ORR_BOOL] = "bool",        [ORR_I8] = "int8_t",    [ORR_I16] = "int16_t",
        [ORR_I32] = "int32_t",      [ORR_I64] = "int64_t",  [ORR_U8] = "uint8_t",
        [ORR_U16] = "uint16_t",     [ORR_U32] = "uint32_t", [ORR_U64] = "uint64_t",
        [ORR_F32] = "float",        [ORR_F64] = "double",   [ORR_STRING] = "char",
        [ORR_ENTITY] = "orr_entity"};
    return names[type->scalar];
}

static void add_member(buffer *to, c_names *names, const component *of, size_t at,
                       const client_view *client)
{
    const field *member = &of->fields[at];
    const bool is_plain_id = client != NULL && member->type.scalar == ORR_ENTITY;
    buffer_format(to, "    %s ", is_plain_id ? "uint64_t" : c_type(&member->type));
    if (client != NULL && client->is_unsent[at]) {
        /* No field's own name can start so. */
        buffer_format(to, "ORR_UNSENT_%zu", at);
    } else {
        buffer_add_text(to, C_IDENTIFIER(names, member->desc.name));
    }
    if (member->desc.count > 1) {
        buffer_format(to, "[%u]", member->desc.count);
    }
    if (member->type.scalar == ORR_STRING) {
        buffer_format(to, "[%zu]", member->type.scalar_size);
    }
    if (member->type.parts > 1) {
        buffer_format(to, "[%zu]; /* %s */\n", member->type.parts, member->type.name);
    } else {
        buffer_add_text(to, ";\n");
    }
}

void add_c_struct(buffer *to, c_names *names, const component *of, const client_view *client)
{
    buffer_format(to, "typedef struct %s {\n", C_IDENTIFIER(names, of->desc.name));
    for (size_t at = 0; at < of->desc.field_count; at++) {
        add_member(to, names, of, at, client);
    }
    buffer_format(to, "} %s;\n", C_IDENTIFIER(names, of->desc.name));
}

void add_c_layout_checks(buffer *to, c_names *names, const component *of, const client_view *client)
{
    const c_name name = c_identifier(names, of->desc.name);
    buffer_format(to, "static_assert(sizeof(%s) == %u, \"the size of %s\");\n", name.text,
                  of->desc.size, of->desc.name);
    for (size_t at = 0; at < of->desc.field_count; at++) {
        const field *member = &of->fields[at];
        if (client == NULL || !client->is_unsent[at]) {
            buffer_format(to, "static_assert(offsetof(%s, %s) == %u, \"the place of %s\");\n",
                          name.text, C_IDENTIFIER(names, member->desc.name), member->desc.offset,
                          member->key);
        }
    }
}

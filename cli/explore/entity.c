/* All that the inspector shows of one entity, but its history. */
#include "cli/explore/links.h"
#include "cli/explore/places.h"
#include "cli/output/cells.h"

static void add_component(buffer *json, const component *of, const char *value)
{
    open_member(json, NULL, '{');
    text_member(json, "name", of->desc.name);
    text_member(json, "storage",
                of->id == ORR_LOCAL_TO_WORLD ? "computed" : STORAGE_NAMES[of->desc.storage]);
    flag_member(json, "isList", is_list(of));
    open_member(json, "fields", '[');
    for (size_t at = 0; at < of->desc.field_count; at++) {
        const field *each = &of->fields[at];
        open_member(json, NULL, '{');
        text_member(json, "name", each->desc.name);
        text_member(json, "key", each->key);
        start_member(json, "value");
        add_cell(json, &each->type, value + each->desc.offset);
        buffer_add_char(json, '}');
    }
    buffer_add_text(json, "]}");
}

static bool add_components(request *asking, orr_entity entity, const component_list *members)
{
    _Alignas(max_align_t) char value[ORR_MAX_COMPONENT_SIZE];
    open_member(asking->json, "components", '[');
    for (size_t at = 0; at < members->count; at++) {
        const component *of = members->items[at];
        TRY(of->desc.size == 0 ||
            succeeded(orr_get(asking->shell.txn, entity, of->id, value, of->desc.size)));
        add_component(asking->json, of, value);
        TRY(request_go_on(asking));
    }
    buffer_add_char(asking->json, ']');
    return true;
}

static bool describe(request *asking, orr_entity entity, const component_list *members)
{
    uint32_t disabled;
    TRY(succeeded(orr_disabled_of(asking->shell.txn, entity, &disabled)));
    text_member(asking->json, "disabled", disabled_name(disabled));
    return add_components(asking, entity, members) &&
           add_places(asking, entity, PLANE_XY, &(bounds){0}) && add_family(asking, entity) &&
           add_references(asking, entity, members);
}

bool answer_entity(request *asking)
{
    session *shell = &asking->shell;
    orr_entity entity;
    component_list members = {0};
    bool is_alive;
    TRY(request_entity(asking, &entity) && session_begin(shell));
    TRY(read_members(shell, entity, &members, &is_alive));
    whole_member(asking->json, "tick", orr_current_tick(shell->db));
    const bool ok =
        add_identity(asking, entity) && (!is_alive || describe(asking, entity, &members));
    free(members.items);
    /* A field with no rule may still refer to an entity that has gone. */
    return ok && add_referrers(asking, entity, is_alive);
}

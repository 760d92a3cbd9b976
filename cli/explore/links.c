#include "cli/explore/links.h"

#include "cli/model/list.h"

#include <string.h>

enum { MOST_LINKS = 200, MOST_LABEL = 80 };

typedef struct entity_link {
    orr_entity entity;
    const field *by; /* NULL for a child. */
} entity_link;

typedef struct link_list {
    entity_link first[MOST_LINKS];
    size_t count;
} link_list;

static void note_link(link_list *links, orr_entity entity, const field *by)
{
    if (links->count < MOST_LINKS) {
        links->first[links->count] = (entity_link){entity, by};
    }
    links->count++;
}

bool read_members(session *shell, orr_entity entity, component_list *members, bool *is_alive)
{
    orr_component ids[ORR_MAX_COMPONENTS];
    size_t count = 0;
    const orr_status status =
        entity <= INT64_MAX ? orr_components_of(shell->txn, entity, ids, COUNT_OF(ids), &count)
                            : ORR_NO_ENTITY;
    *is_alive = status == ORR_OK;
    for (size_t at = 0; *is_alive && at < count; at++) {
        LIST_ADD(members, catalog_component(&shell->schema, ids[at]));
    }
    return status == ORR_NO_ENTITY || succeeded(status);
}

static bool find_label(orr_txn *txn, orr_entity entity, const component *of, char *label)
{
    _Alignas(max_align_t) char value[ORR_MAX_COMPONENT_SIZE];
    for (size_t at = 0; label[0] == '\0' && !is_list(of) && at < of->desc.field_count; at++) {
        const field *each = &of->fields[at];
        if (each->type.scalar == ORR_STRING) {
            TRY(succeeded(orr_get(txn, entity, of->id, value, of->desc.size)));
            const char *text = value + each->desc.offset;
            size_t length = strnlen(text, least(each->type.scalar_size, MOST_LABEL));
            while (length > 0 && length < each->type.scalar_size &&
                   ((unsigned char)text[length] & 0xc0) == 0x80) {
                length--;
            }
            memcpy(label, text, length);
        }
    }
    return true;
}

bool add_identity(request *asking, orr_entity entity)
{
    session *shell = &asking->shell;
    component_list members = {0};
    char label[MOST_LABEL + 1] = "";
    orr_archetype archetype = 0;
    bool is_alive;
    bool ok = read_members(shell, entity, &members, &is_alive) &&
              (!is_alive || succeeded(orr_archetype_of(shell->txn, entity, &archetype)));
    for (size_t at = 0; ok && at < members.count; at++) {
        ok = find_label(shell->txn, entity, members.items[at], label);
    }
    free(members.items);
    const subject *named = catalog_archetype(&shell->schema, archetype);
    whole_member(asking->json, "id", entity);
    flag_member(asking->json, "isAlive", is_alive);
    text_member(asking->json, "archetype", named != NULL ? named->name : NULL);
    text_member(asking->json, "label", label);
    return ok;
}

static bool add_links(request *asking, const char *key, const link_list *links)
{
    buffer *json = asking->json;
    open_member(json, key, '{');
    number_member(json, "count", (double)links->count);
    open_member(json, "links", '[');
    for (size_t at = 0; at < least(links->count, MOST_LINKS); at++) {
        const entity_link *each = &links->first[at];
        open_member(json, NULL, '{');
        text_member(json, "field", each->by != NULL ? each->by->key : NULL);
        TRY(add_identity(asking, each->entity));
        buffer_add_char(json, '}');
    }
    buffer_add_text(json, "]}");
    return true;
}

bool add_family(request *asking, orr_entity entity)
{
    session *shell = &asking->shell;
    link_list parent = {.count = 0}, children = {.count = 0};
    orr_entity above;
    TRY(succeeded(orr_parent_of(shell->txn, entity, &above)) &&
        succeeded(orr_children_of(shell->txn, entity, &shell->results)));
    if (above != ORR_NONE) {
        note_link(&parent, above, NULL);
    }
    for (size_t at = 0; at < shell->results.count; at++) {
        note_link(&children, shell->results.entities[at], NULL);
    }
    return add_links(asking, "parent", &parent) && add_links(asking, "children", &children);
}

/* References */

/* Parent links are shown as such. */
static bool is_reference(const component *owner, const field *by)
{
    return by->type.scalar == ORR_ENTITY && owner->id != ORR_PARENT;
}

/* The records that one value of a component holds: itself, or a list's items. */
static orr_list records_of(const component *owner, const void *value)
{
    return is_list(owner) ? *(const orr_list *)value : (orr_list){value, 1, owner->desc.size};
}

static const orr_entity *targets_at(const field *by, const orr_list *records, size_t position)
{
    return (const orr_entity *)(list_item(by->owner, records, position) + by->desc.offset);
}

static void note_targets(link_list *links, const field *by, orr_list records)
{
    for (size_t at = 0; at < records.count; at++) {
        const orr_entity *targets = targets_at(by, &records, at);
        for (size_t part = 0; part < by->type.scalars; part++) {
            if (targets[part] != ORR_NONE) {
                note_link(links, targets[part], by);
            }
        }
    }
}

bool add_references(request *asking, orr_entity entity, const component_list *members)
{
    _Alignas(max_align_t) char value[ORR_MAX_COMPONENT_SIZE];
    link_list links = {.count = 0};
    for (size_t at = 0; at < members->count; at++) {
        const component *owner = members->items[at];
        for (size_t each = 0; each < owner->record->desc.field_count; each++) {
            const field *by = &owner->record->fields[each];
            if (is_reference(owner, by)) {
                TRY(succeeded(
                    orr_get(asking->shell.txn, entity, owner->id, value, owner->desc.size)));
                note_targets(&links, by, records_of(owner, value));
            }
        }
    }
    return add_links(asking, "references", &links);
}

static bool refers_to(const field *by, orr_list records, orr_entity target)
{
    bool is_found = false;
    for (size_t at = 0; at < records.count; at++) {
        for (size_t part = 0; part < by->type.scalars; part++) {
            is_found |= targets_at(by, &records, at)[part] == target;
        }
    }
    return is_found;
}

/* Leaves them in `shell->entities`. A field with no rule has no index. */
static bool scan_for_referrers(session *shell, const component *owner, const field *by,
                               orr_entity target)
{
    const orr_query_desc desc = ORR_INIT(orr_query_desc, .terms = &(orr_term){owner->id, ORR_READ},
                                         .term_count = 1, .flags = ORR_WITH_DISABLED);
    orr_query *query = NULL;
    orr_batch *batch = NULL;
    shell->entities.count = 0;
    bool ok = succeeded(orr_query_create(shell->db, &desc, &query)) &&
              succeeded(orr_batch_open(query, NULL, &batch));
    while (ok && orr_batch_next(batch)) {
        const char *values = orr_batch_read(batch, 0);
        for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
            if (refers_to(by, records_of(owner, values + row * owner->desc.size), target)) {
                LIST_ADD(&shell->entities, orr_batch_entities(batch)[row]);
            }
        }
    }
    ok = succeeded(orr_batch_close(batch)) && ok;
    orr_query_destroy(query);
    sort_entities(shell->entities.items, shell->entities.count);
    return ok;
}

static bool note_referrers(session *shell, const component *owner, const field *by,
                           orr_entity target, link_list *links)
{
    const bool has_rule = by->desc.on_destroy != 0;
    TRY(has_rule ? succeeded(
                       orr_referrers(shell->txn, target, owner->id, by->desc.name, &shell->results))
                 : scan_for_referrers(shell, owner, by, target));
    const orr_entity *found = has_rule ? shell->results.entities : shell->entities.items;
    for (size_t at = 0; at < (has_rule ? shell->results.count : shell->entities.count); at++) {
        note_link(links, found[at], by);
    }
    return true;
}

bool add_referrers(request *asking, orr_entity entity, bool is_alive)
{
    const catalog *schema = &asking->shell.schema;
    link_list links = {.count = 0};
    for (size_t at = 0; at < schema->components.count; at++) {
        const component *owner = schema->components.items[at];
        for (size_t each = 0; each < owner->record->desc.field_count; each++) {
            const field *by = &owner->record->fields[each];
            if (is_reference(owner, by) && (is_alive || by->desc.on_destroy == 0)) {
                TRY(note_referrers(&asking->shell, owner, by, entity, &links) &&
                    request_go_on(asking));
            }
        }
    }
    return add_links(asking, "referrers", &links);
}

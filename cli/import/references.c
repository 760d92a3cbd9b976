#include "cli/import/references.h"

#include "cli/model/list.h"
#include "cli/text/failure.h"
#include "cli/text/number.h"
#include "cli/text/progress.h"

#include <string.h>

/* No id has this bit. */
#define NAMED ((orr_entity)1 << 63)

typedef struct resolver {
    const named_targets *named;
    const linker *keys;
    const import_options *options;
    imported *rows;
    buffer key;
} resolver;

orr_entity references_defer(named_targets *named, const char *key)
{
    orr_entity id = ORR_NONE;
    if (key[0] == '\0' || (key[0] >= '1' && key[0] <= '9' && parse_entity(key, NULL, &id))) {
        return id;
    }
    size_t offset = named->keys.length;
    if (!map_get(&named->offsets, key, &offset)) {
        map_put(&named->offsets, key, offset);
        buffer_add(&named->keys, key, strlen(key) + 1);
    }
    return NAMED | offset;
}

static const char *key_of(resolver *work, orr_entity deferred)
{
    if (deferred & NAMED) {
        return work->named->keys.bytes + (deferred & ~NAMED);
    }
    buffer_cut(&work->key, 0);
    add_whole(&work->key, false, deferred);
    return work->key.bytes;
}

/* Gives what stays in the cell of a key that no row has. */
static bool settle_outside(resolver *work, const char *key, orr_entity *id)
{
    const bool is_id = parse_entity(key, NULL, id);
    if (is_id && *id == ORR_NONE) {
        return true;
    }
    const size_t outside = work->options->outside;
    TRY(outside != OUTSIDE_ERROR ||
        FAIL("no row has the key %s; --outside keep takes it as an entity's id, and --outside "
             "clear stores none",
             QUOTED(key)));
    TRY(is_id || outside == OUTSIDE_CLEAR ||
        FAIL("no row has the key %s, and it is not an entity id", QUOTED(key)));
    *id = outside == OUTSIDE_KEEP ? *id : ORR_NONE;
    work->rows->outside++;
    return true;
}

static bool resolve(resolver *work, row_reference found)
{
    orr_entity id = load_whole(&found.of->type, found.cell);
    if (id == ORR_NONE || !work->options->remaps) {
        work->rows->outside += id != ORR_NONE;
        return true;
    }
    const char *key = key_of(work, id);
    id = ORR_NONE;
    if (map_get(&work->keys->rows, key, &found.target)) {
        LIST_ADD(&work->rows->references, found);
    } else {
        TRY(settle_outside(work, key, &id));
    }
    store_whole(&found.of->type, id, found.cell);
    return true;
}

static bool resolve_value(resolver *work, size_t position, size_t row)
{
    const component *member = work->rows->components.items[position];
    const component *record = member->record;
    const orr_list alone = {imported_value(work->rows, position, row), 1, member->desc.size};
    const orr_list *items = is_list(member) ? alone.items : &alone;
    for (size_t at = 0; at < record->desc.field_count; at++) {
        const field *of = &record->fields[at];
        for (size_t item = 0; of->type.scalar == ORR_ENTITY && item < items->count; item++) {
            /* The items are the import's own. */
            char *cells = (char *)list_item(record, items, item) + of->desc.offset;
            for (size_t part = 0; part < of->type.scalars; part++) {
                TRY(resolve(work, (row_reference){.component = position,
                                                  .row = row,
                                                  .of = of,
                                                  .cell = cells + part * sizeof(orr_entity)}) ||
                    FAIL_IN("%s %zu, %s", work->rows->unit, work->rows->lines.items[row], of->key));
            }
        }
    }
    return true;
}

bool references_finish(const named_targets *named, const linker *keys,
                       const import_options *options, imported *rows)
{
    resolver work = {named, keys, options, rows, {0}};
    bool ok = true;
    for (size_t row = 0; ok && row < rows->lines.count; row++) {
        ok = progress_step("finding references", row, rows->lines.count);
        for (size_t at = 0; ok && at < rows->components.count; at++) {
            ok = resolve_value(&work, at, row);
        }
    }
    buffer_free(&work.key);
    return ok;
}

void references_free(named_targets *named)
{
    map_free(&named->offsets);
    buffer_free(&named->keys);
}

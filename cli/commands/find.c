/* The commands that look entities up by their values: find, range and referrers. */
#include "cli/commands/commands.h"

#include "cli/commands/assign.h"
#include "cli/model/list.h"
#include "cli/session/indexes.h"
#include "cli/text/progress.h"

#include <string.h>

/* Gives how many of an index's first fields have conditions, and puts their values in `key`. */
static size_t fill_key(const key_index *index, const assignments *wanted, char *key)
{
    for (size_t filled = 0; filled < index->field_count; filled++) {
        const field *next = index->fields[filled];
        size_t at = 0;
        while (at < wanted->count && wanted->items[at].target != next) {
            at++;
        }
        if (at == wanted->count) {
            return filled;
        }
        memcpy(key + next->desc.offset, wanted->items[at].value, next->desc.size);
    }
    return index->field_count;
}

/* The index that settles the most conditions, or NULL. `key` is room to work in. */
static const key_index *choose_index(const session *shell, const assignments *wanted, char *key)
{
    const key_index *best = NULL;
    size_t most = 0;
    for (size_t at = 0; at < wanted->count; at++) {
        const component *owner = wanted->items[at].target->owner;
        for (size_t each = 0; each < owner->index_count; each++) {
            const size_t filled = fill_key(&owner->indexes[each], wanted, key);
            if (filled > most && indexes_are_current(shell, owner)) {
                best = &owner->indexes[each];
                most = filled;
            }
        }
    }
    return best;
}

/* Lists, in id order, entities among which are the first `limit` that meet the conditions. */
static bool find_candidates(session *shell, const assignments *wanted, size_t limit, char *key,
                            orr_entity **entities, size_t *count)
{
    const key_index *index = choose_index(shell, wanted, key);
    if (index == NULL) {
        const subject *first =
            find_subject(&shell->schema, wanted->items[0].target->owner->desc.name);
        TRY(select_subject(shell, first, shell->disabled_flags, &shell->entities, count));
        *entities = shell->entities.items;
        return true;
    }
    const size_t filled = fill_key(index, wanted, key);
    const bool is_exact = filled == wanted->count && filled == index->field_count;
    TRY(find_in_range(shell, index,
                      ORR_INIT(orr_range, .flags = shell->disabled_flags, .low = key, .high = key,
                               .limit = is_exact && limit < SIZE_MAX ? limit : 0,
                               .key_fields = (uint32_t)filled),
                      &shell->results));
    *entities = shell->results.entities;
    *count = shell->results.count;
    sort_entities(*entities, *count);
    return true;
}

static bool test_entity(session *shell, const assignments *wanted, orr_entity entity, char *value,
                        bool *matches)
{
    *matches = true;
    for (size_t at = 0; *matches && at < wanted->count; at++) {
        const field *target = wanted->items[at].target;
        const orr_status status =
            orr_get(shell->txn, entity, target->owner->id, value, target->owner->desc.size);
        TRY(status == ORR_NO_COMPONENT || succeeded(status));
        *matches = status == ORR_OK &&
                   field_values_equal(target, value + target->desc.offset, wanted->items[at].value);
    }
    return true;
}

bool run_find(session *shell, const arguments *given)
{
    assignments wanted;
    size_t limit, count, found = 0;
    TRY(read_conditions(shell, given->words.items, given->words.count, &wanted));
    for (size_t at = 0; at < wanted.count; at++) {
        note_values_read(shell, wanted.items[at].target->owner);
    }
    add_columns(&shell->out, "entity");
    TRY(option_limit(given, &limit) && add_show_option(shell, given));
    char *value = session_scratch(shell, 1, ORR_MAX_COMPONENT_SIZE);
    orr_entity *entities;
    TRY(find_candidates(shell, &wanted, limit, value, &entities, &count));
    for (size_t at = 0; at < count && found < limit; at++) {
        bool matches;
        TRY(progress_step("scanning", at, count) &&
            test_entity(shell, &wanted, entities[at], value, &matches));
        entities[found] = entities[at];
        found += matches;
    }
    return put_entities(shell, entities, found);
}

/* Reads values of the index's first fields into `key`, and gives how many. */
static bool parse_key(session *shell, const key_index *index, const char *text, char *key,
                      uint32_t *count)
{
    word_list pieces = {0};
    bool ok = split_commas(text, &pieces) &&
              (pieces.count <= index->field_count ||
               FAIL("%s has %zu field%s, not %zu", index->key, index->field_count,
                    index->field_count == 1 ? "" : "s", pieces.count));
    for (size_t at = 0; ok && at < pieces.count; at++) {
        const field *part = index->fields[at];
        ok = parse_value(&part->type, pieces.items[at], &shell->names, key + part->desc.offset) ||
             FAIL_IN("%s", part->key);
    }
    *count = (uint32_t)pieces.count;
    words_free(&pieces);
    return ok;
}

/* One end of a range, which either of two options gives. */
static bool read_bound(session *shell, const arguments *given, const key_index *index,
                       const char *inclusive, const char *exclusive, const void **bound,
                       uint32_t *key_fields)
{
    const char *name = has_option(given, inclusive) ? inclusive : exclusive;
    const char *text = option_value(given, name);
    if (text == NULL) {
        return true;
    }
    TRY(name == exclusive || !has_option(given, exclusive) ||
        FAIL("give one of %s and %s", inclusive, exclusive));
    char *key = session_scratch(shell, 1, index->owner->desc.size);
    uint32_t count;
    TRY(parse_key(shell, index, text, key, &count) || FAIL_IN("%s", name));
    TRY(*key_fields == 0 || *key_fields == count ||
        FAIL("both ends of a range take the same number of values"));
    *bound = key;
    *key_fields = count;
    return true;
}

bool run_range(session *shell, const arguments *given)
{
    size_t limit;
    const key_index *index = find_index(&shell->schema, given->words.items[0]);
    TRY(index != NULL && option_limit(given, &limit));
    orr_range range = ORR_INIT(orr_range, .limit = limit < SIZE_MAX ? limit : 0);
    range.flags = shell->disabled_flags | (has_option(given, "--above") ? ORR_ABOVE_LOW : 0u) |
                  (has_option(given, "--below") ? ORR_BELOW_HIGH : 0u) |
                  (has_option(given, "--descending") ? ORR_DESCENDING : 0u);
    TRY(read_bound(shell, given, index, "--from", "--above", &range.low, &range.key_fields) &&
        read_bound(shell, given, index, "--to", "--below", &range.high, &range.key_fields));
    for (size_t at = 0; at < index->field_count; at++) {
        LIST_ADD(&shell->shown, index->fields[at]);
    }
    add_columns(&shell->out, "entity");
    TRY(add_show_option(shell, given) && find_in_range(shell, index, range, &shell->results));
    return put_entities(shell, shell->results.entities, least(shell->results.count, limit));
}

static bool put_referrers(session *shell, orr_entity target, const field *by, size_t limit)
{
    output *out = &shell->out;
    TRY(succeeded(
        orr_referrers(shell->txn, target, by->owner->id, by->desc.name, &shell->results)));
    for (size_t at = 0; at < shell->results.count && out->rows < limit; at++) {
        put_entity(out, shell->results.entities[at]);
        put_text(out, by->key);
        put_text(out, RULE_NAMES[by->desc.on_destroy - 1]);
        TRY(put_shown(shell, shell->results.entities[at]) && end_row(out));
    }
    return true;
}

static void remark_on_unruled(const catalog *schema)
{
    buffer names = {0};
    for (size_t at = 0; at < schema->components.count; at++) {
        const component *owner = schema->components.items[at]->record;
        for (size_t each = 0;
             !is_built_in(schema->components.items[at]) && each < owner->desc.field_count; each++) {
            const field *by = &owner->fields[each];
            if (by->type.scalar == ORR_ENTITY && by->desc.on_destroy == 0) {
                buffer_join(&names, ", ", by->key);
            }
        }
    }
    if (names.length > 0) {
        print_remark("not searched, for lack of an on_destroy rule: %s", names.bytes);
    }
    buffer_free(&names);
}

bool run_referrers(session *shell, const arguments *given)
{
    const char *only = given->words.count > 1 ? given->words.items[1] : NULL;
    orr_entity target;
    size_t limit, count, asked = 0;
    TRY(session_entity(shell, given->words.items[0], false, &target) &&
        succeeded(orr_components_of(shell->txn, target, NULL, 0, &count)));
    add_columns(&shell->out, "entity field on_destroy");
    TRY(option_limit(given, &limit) && add_show_option(shell, given));
    const field_list *ruled = &shell->schema.ruled_fields;
    for (size_t at = 0; at < ruled->count; at++) {
        const field *by = ruled->items[at];
        if (only == NULL || strcmp(only, by->key) == 0 || strcmp(only, by->owner->desc.name) == 0) {
            TRY(put_referrers(shell, target, by, limit));
            asked++;
        }
    }
    if (only == NULL && asked > 0) {
        remark_on_unruled(&shell->schema);
    }
    return asked > 0 ||
           FAIL("no field%s%s has an on_destroy rule; `find` looks up other references",
                only != NULL ? " of the name " : "", only != NULL ? QUOTED(only) : "");
}

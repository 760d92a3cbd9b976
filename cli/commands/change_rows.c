#include "cli/commands/change_rows.h"

#include "cli/model/list.h"
#include "cli/text/units.h"

#include <string.h>

/* The `before` or the `after` of a row. Its value is NULL if there is none. */
typedef struct cell {
    value_type type;
    const void *value;
} cell;

void put_time(session *shell, int64_t time)
{
    buffer_cut(&shell->word, 0);
    add_time(&shell->word, time);
    put_text(&shell->out, shell->word.bytes);
}

static bool wants_more(const change_rows *rows)
{
    return rows->ok && rows->shell->out.rows < rows->limit;
}

/* The cells up to `change`. */
static void start_row(change_rows *rows, const orr_log_change *change)
{
    static const char *const kinds[] = {"",    "spawn",  "destroy", "add",     "remove",
                                        "set", "schema", "note",    "disable", "enable"};
    output *out = &rows->shell->out;
    if (change->record != NULL) {
        put_count(out, change->record->position.sequence);
        put_count(out, change->record->tick);
        put_time(rows->shell, change->record->time);
        put_text(out, change->record->note[0] != '\0' ? change->record->note : NULL);
    }
    if (change->entity != ORR_NONE) {
        put_entity(out, change->entity);
    } else {
        put_absent(out, 1);
    }
    put_text(out, change->kind < COUNT_OF(kinds) ? kinds[change->kind] : "other");
}

static void put_row(change_rows *rows, const orr_log_change *change, const char *key, cell before,
                    cell after)
{
    output *out = &rows->shell->out;
    if (wants_more(rows)) {
        start_row(rows, change);
        put_text(out, key);
        put_value(out, &before.type, before.value);
        put_value(out, &after.type, after.value);
        rows->ok = end_row(out);
    }
}

/* `word` may be NULL. */
static cell word_cell(const char *word)
{
    return (cell){value_type_of(ORR_STRING, word != NULL ? strlen(word) : 0, 1), word};
}

/* A row with a word, which may be NULL: as it was before a destroy, or after anything else. */
static void put_word(change_rows *rows, const orr_log_change *change, const char *key,
                     const char *word)
{
    const bool was = change->kind == ORR_CHANGE_DESTROY;
    put_row(rows, change, key, word_cell(was ? word : NULL), word_cell(was ? NULL : word));
}

static void put_bare(change_rows *rows, const orr_log_change *change)
{
    put_word(rows, change, change->desc != NULL ? change->desc->name : NULL, NULL);
}

static void hold_bare(change_rows *rows, const orr_log_change *change)
{
    rows->bare = *change;
    if (change->record != NULL) {
        buffer_cut(&rows->bare_note, 0);
        buffer_add_text(&rows->bare_note, change->record->note);
        rows->bare_record = *change->record;
        rows->bare_record.note = buffer_text(&rows->bare_note);
        rows->bare.record = &rows->bare_record;
    }
}

/* Values. In a diff, the two may be in different layouts. */

static bool have_one_type(const orr_field_desc *a, const orr_field_desc *b)
{
    return a->type == b->type && a->size == b->size && a->count == b->count;
}

static bool have_one_layout(const orr_component_desc *a, const orr_component_desc *b)
{
    bool is_same = a->list == b->list && a->field_count == b->field_count &&
                   (a->storage == ORR_TRANSIENT) == (b->storage == ORR_TRANSIENT);
    for (size_t at = 0; is_same && a != b && at < a->field_count; at++) {
        is_same = have_one_type(&a->fields[at], &b->fields[at]) &&
                  strcmp(a->fields[at].name, b->fields[at].name) == 0;
    }
    return is_same;
}

/* So a number that was only widened is no change. */
static bool print_alike(cell a, cell b)
{
    const cell cells[] = {a, b};
    buffer texts[2] = {{0}};
    for (size_t at = 0; at < COUNT_OF(cells); at++) {
        if (cells[at].type.item != NULL) {
            add_list(&texts[at], cells[at].type.item, cells[at].value);
        } else {
            add_json_value(&texts[at], &cells[at].type, cells[at].value);
        }
    }
    const bool are_alike = strcmp(buffer_text(&texts[0]), buffer_text(&texts[1])) == 0;
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
    return are_alike;
}

/* The field of that name in a record that has a value, or NULL. It is likely to be at `likely`. */
static const orr_field_desc *field_in(const orr_component_desc *desc, const void *value,
                                      const char *name, size_t likely)
{
    for (size_t tried = 0; value != NULL && desc->list == 0 && tried < desc->field_count; tried++) {
        const orr_field_desc *member = &desc->fields[(likely + tried) % desc->field_count];
        if (strcmp(member->name, name) == 0) {
            return member;
        }
    }
    return NULL;
}

static cell field_cell(const orr_field_desc *member, const char *record)
{
    return member != NULL ? (cell){value_type_of(member->type, member->length, member->count),
                                   record + member->offset}
                          : word_cell(NULL);
}

/* Within a set, what only one side has is an add or a remove. */
static void put_part(change_rows *rows, const orr_log_change *change, const char *key, cell before,
                     cell after)
{
    orr_log_change part = *change;
    if (change->kind == ORR_CHANGE_SET && (before.value == NULL || after.value == NULL)) {
        part.kind = before.value == NULL ? ORR_CHANGE_ADD : ORR_CHANGE_REMOVE;
    }
    put_row(rows, &part, key, before, after);
}

/* Either may be NULL. */
static void put_field(change_rows *rows, const orr_log_change *change, const orr_field_desc *old,
                      const orr_field_desc *now)
{
    const cell before = field_cell(old, change->before), after = field_cell(now, change->after);
    if (old != NULL && now != NULL &&
        (have_one_type(old, now) ? memcmp(before.value, after.value, now->size) == 0
                                 : print_alike(before, after))) {
        return;
    }
    buffer_cut(&rows->key, 0);
    buffer_format(&rows->key, "%s.%s", change->desc->name, now != NULL ? now->name : old->name);
    put_part(rows, change, rows->key.bytes, before, after);
}

static void put_fields(change_rows *rows, const orr_log_change *change)
{
    const orr_component_desc *old = change->before_desc, *now = change->desc;
    for (size_t at = 0; change->before != NULL && old->list == 0 && at < old->field_count; at++) {
        if (field_in(now, change->after, old->fields[at].name, at) == NULL) {
            put_field(rows, change, &old->fields[at], NULL);
        }
    }
    for (size_t at = 0; change->after != NULL && now->list == 0 && at < now->field_count; at++) {
        put_field(rows, change, field_in(old, change->before, now->fields[at].name, at),
                  &now->fields[at]);
    }
}

/* The items are in the layout of that time, which may not be the catalog's. */
static cell list_cell(arena *memory, const orr_log_change *change, const orr_component_desc *desc,
                      const void *value)
{
    return desc->list != 0 && value != NULL
               ? (cell){component_make(memory, change->component, desc)->fields->type, value}
               : word_cell(NULL);
}

static void put_lists(change_rows *rows, const orr_log_change *change, bool has_one_layout)
{
    arena memory = {0};
    const cell before = list_cell(&memory, change, change->before_desc, change->before);
    const cell after = list_cell(&memory, change, change->desc, change->after);
    if (before.value != NULL && after.value != NULL ? has_one_layout || !print_alike(before, after)
                                                    : before.value != after.value) {
        put_part(rows, change, change->desc->name, before, after);
    }
    arena_free(&memory);
}

static void put_values(change_rows *rows, const orr_log_change *change)
{
    const bool has_one_layout = have_one_layout(change->before_desc, change->desc);
    /* The hashes differ even if no field has a row, so this says why. */
    if (!has_one_layout && !rows->has_told_layout[change->component]) {
        rows->has_told_layout[change->component] = true;
        put_bare(rows, &(orr_log_change){.kind = ORR_CHANGE_SCHEMA, .desc = change->desc});
    }
    put_fields(rows, change);
    put_lists(rows, change, has_one_layout);
}

/* A change of an entity that is of none of its components. */
static void put_whole_entity(change_rows *rows, const orr_log_change *change)
{
    if (change->kind == ORR_CHANGE_DISABLE || change->kind == ORR_CHANGE_ENABLE) {
        put_word(rows, change, "disabled", disabled_name(change->disabled));
    } else if (change->kind == ORR_CHANGE_SET) {
        put_row(rows, change, "lasting", word_cell(change->before_lasting),
                word_cell(change->lasting));
    } else if (change->lasting != NULL) {
        put_word(rows, change, "lasting", change->lasting);
    } else {
        hold_bare(rows, change);
    }
}

bool put_change(void *context, const orr_log_change *change)
{
    change_rows *rows = context;
    if (rows->bare.kind != 0 && (change->desc == NULL || change->kind != rows->bare.kind)) {
        put_bare(rows, &rows->bare);
    }
    rows->bare.kind = 0;
    if (change->desc == NULL && change->entity != ORR_NONE) {
        put_whole_entity(rows, change);
    } else if (change->desc == NULL || (change->before == NULL && change->after == NULL)) {
        put_bare(rows, change);
    } else {
        put_values(rows, change);
    }
    return wants_more(rows);
}

bool change_rows_end(change_rows *rows, orr_status status)
{
    if (status == ORR_OK && rows->bare.kind != 0) {
        put_bare(rows, &rows->bare);
    }
    buffer_free(&rows->bare_note);
    buffer_free(&rows->key);
    return rows->ok && succeeded(status);
}

/* The commands about the past: how much is kept, what changed, and going back. */
#include "cli/commands/commands.h"

#include "cli/text/number.h"
#include "cli/text/units.h"

#include <string.h>
#include <strings.h>

static void put_time(session *shell, int64_t time)
{
    buffer_cut(&shell->word, 0);
    add_time(&shell->word, time);
    put_text(&shell->out, shell->word.bytes);
}

static bool show_retention(session *shell, const orr_retained *kept)
{
    output *out = &shell->out;
    add_columns(out, "duration seconds bytes oldest_sequence oldest_tick oldest_time");
    if (kept->seconds > 0) {
        buffer_cut(&shell->word, 0);
        add_duration(&shell->word, kept->seconds);
        put_text(out, shell->word.bytes);
        put_count(out, kept->seconds);
    } else {
        put_text(out, "none");
        put_absent(out, 1);
    }
    if (kept->bytes > 0) {
        put_size(out, kept->bytes);
    } else {
        put_absent(out, 1);
    }
    put_count(out, kept->oldest_sequence);
    put_count(out, kept->oldest_tick);
    put_time(shell, kept->oldest_time);
    return end_row(out);
}

bool run_retain(session *shell, const arguments *given)
{
    orr_retained kept = ORR_INIT(orr_retained);
    const char *bytes = option_value(given, "--bytes");
    /* A whole new setting does not ask, so that history which is damaged can be dropped. */
    TRY(given->words.count > 0 || succeeded(orr_get_retained(shell->db, &kept)));
    if (given->words.count == 0 && bytes == NULL) {
        return show_retention(shell, &kept);
    }
    TRY(check_writable(shell, "retain"));
    orr_retention wanted = ORR_INIT(orr_retention, .seconds = kept.seconds);
    if (given->words.count > 0) {
        const char *duration = session_text(shell, given->words.items[0]);
        TRY(duration != NULL &&
            (strcasecmp(duration, "none") == 0 || parse_duration(duration, &wanted.seconds)));
    }
    if (bytes != NULL) {
        bytes = session_text(shell, bytes);
        TRY((bytes != NULL && parse_size(bytes, &wanted.bytes)) || FAIL_IN("--bytes"));
    }
    return succeeded(orr_set_retention(shell->db, &wanted));
}

/* The rows of `log`. */
typedef struct listing {
    session *shell;
    size_t limit;
    bool ok;
    /* A spawn or a destroy, which needs a row of its own only if the entity has no components. */
    orr_log_change bare;
    orr_log_record bare_record;
    buffer bare_note;
    buffer key;
} listing;

static bool wants_more(const listing *rows)
{
    return rows->ok && rows->shell->out.rows < rows->limit;
}

/* The cells up to `change`. */
static void start_row(listing *rows, const orr_log_change *change)
{
    static const char *const kinds[] = {"",    "spawn",  "destroy", "add",     "remove",
                                        "set", "schema", "note",    "disable", "enable"};
    output *out = &rows->shell->out;
    put_count(out, change->record->position.sequence);
    put_count(out, change->record->tick);
    put_time(rows->shell, change->record->time);
    put_text(out, change->record->note[0] != '\0' ? change->record->note : NULL);
    if (change->entity != ORR_NONE) {
        put_entity(out, change->entity);
    } else {
        put_absent(out, 1);
    }
    put_text(out, change->kind < COUNT_OF(kinds) ? kinds[change->kind] : "other");
}

/* A row with a value before and after, either of which may be NULL. */
static void put_row(listing *rows, const orr_log_change *change, const char *key,
                    const value_type *type, const void *before, const void *after)
{
    output *out = &rows->shell->out;
    if (wants_more(rows)) {
        start_row(rows, change);
        put_text(out, key);
        put_value(out, type, before);
        put_value(out, type, after);
        rows->ok = end_row(out);
    }
}

/* A row with a word, which may be NULL: as it was before a destroy, or after anything else. */
static void put_word(listing *rows, const orr_log_change *change, const char *key, const char *word)
{
    const value_type text = value_type_of(ORR_STRING, word != NULL ? strlen(word) : 0, 1);
    const bool was = change->kind == ORR_CHANGE_DESTROY;
    put_row(rows, change, key, &text, was ? word : NULL, was ? NULL : word);
}

static void put_bare(listing *rows, const orr_log_change *change)
{
    put_word(rows, change, change->desc != NULL ? change->desc->name : NULL, NULL);
}

static void hold_bare(listing *rows, const orr_log_change *change)
{
    buffer_cut(&rows->bare_note, 0);
    buffer_add_text(&rows->bare_note, change->record->note);
    rows->bare_record = *change->record;
    rows->bare_record.note = buffer_text(&rows->bare_note);
    rows->bare = *change;
    rows->bare.record = &rows->bare_record;
}

static void put_fields(listing *rows, const orr_log_change *change)
{
    for (size_t at = 0; at < change->desc->field_count; at++) {
        const orr_field_desc *member = &change->desc->fields[at];
        const char *before = change->before, *after = change->after;
        before = before != NULL ? before + member->offset : NULL;
        after = after != NULL ? after + member->offset : NULL;
        if (before == NULL || after == NULL || memcmp(before, after, member->size) != 0) {
            const value_type type = value_type_of(member->type, member->length, member->count);
            buffer_cut(&rows->key, 0);
            buffer_format(&rows->key, "%s.%s", change->desc->name, member->name);
            put_row(rows, change, rows->key.bytes, &type, before, after);
        }
    }
}

/* The items are in the layout of that time, which may not be the catalog's. */
static void put_lists(listing *rows, const orr_log_change *change)
{
    arena memory = {0};
    const field *whole = component_make(&memory, change->component, change->desc)->fields;
    put_row(rows, change, whole->key, &whole->type, change->before, change->after);
    arena_free(&memory);
}

/* A change of an entity that is of none of its components. */
static void put_whole_entity(listing *rows, const orr_log_change *change)
{
    if (change->kind == ORR_CHANGE_DISABLE || change->kind == ORR_CHANGE_ENABLE) {
        put_word(rows, change, "disabled", disabled_name(change->disabled));
    } else if (change->lasting != NULL) {
        put_word(rows, change, "lasting", change->lasting);
    } else {
        hold_bare(rows, change);
    }
}

static bool list_change(void *context, const orr_log_change *change)
{
    listing *rows = context;
    if (rows->bare.kind != 0 && (change->desc == NULL || change->kind != rows->bare.kind)) {
        put_bare(rows, &rows->bare);
    }
    rows->bare.kind = 0;
    if (change->desc == NULL && change->entity != ORR_NONE) {
        put_whole_entity(rows, change);
    } else if (change->desc == NULL || (change->before == NULL && change->after == NULL)) {
        put_bare(rows, change);
    } else if (change->desc->list != 0) {
        put_lists(rows, change);
    } else {
        put_fields(rows, change);
    }
    return wants_more(rows);
}

bool run_log(session *shell, const arguments *given)
{
    listing rows = {shell, SIZE_MAX, .ok = true};
    orr_retained kept = ORR_INIT(orr_retained);
    const char *only = option_value(given, "--entity");
    orr_entity entity = ORR_NONE;
    size_t from = 0;
    TRY(option_count(given, "--from", &from) && option_count(given, "--limit", &rows.limit));
    TRY(only == NULL || session_entity(shell, only, false, &entity) || FAIL_IN("--entity"));
    add_columns(&shell->out, "sequence tick time note entity change field before after");
    const orr_status status = orr_visit_changes(shell->db, from, entity, list_change, &rows);
    if (status == ORR_OK && rows.bare.kind != 0) {
        put_bare(&rows, &rows.bare);
    }
    buffer_free(&rows.bare_note);
    buffer_free(&rows.key);
    TRY(rows.ok && succeeded(status));
    if (orr_get_retained(shell->db, &kept) == ORR_OK && kept.seconds == 0 && kept.bytes == 0) {
        print_message("", "history is not kept, so this goes back only to the last checkpoint; "
                          "`retain 1h` keeps an hour");
    }
    return true;
}

static bool read_moment(session *shell, const arguments *given, orr_moment *moment)
{
    TRY(given->options.count == 1 || FAIL("give one of --sequence N, --tick N and --time T"));
    const given_option *option = &given->options.items[0];
    const char *text = session_text(shell, option->value);
    moment->by = has_option(given, "--time")   ? ORR_AT_TIME
                 : has_option(given, "--tick") ? ORR_AT_TICK
                                               : ORR_AT_SEQUENCE;
    return (text != NULL &&
            (moment->by == ORR_AT_TIME ? parse_time : parse_count)(text, &moment->value)) ||
           FAIL_IN("%s", option->name);
}

bool run_restore(session *shell, const arguments *given)
{
    orr_moment moment = ORR_INIT(orr_moment);
    const char *path = session_text(shell, given->words.items[0]);
    TRY(path != NULL && read_moment(shell, given, &moment) &&
        succeeded(orr_restore(shell->db, &moment, path)));
    output_note(&shell->out, "restored the database into %s", path);
    return true;
}

bool run_compact(session *shell, const arguments *given)
{
    (void)given;
    return succeeded(orr_compact(shell->db));
}

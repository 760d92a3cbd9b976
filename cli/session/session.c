#include "cli/session/session.h"

#include "cli/text/progress.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>

static void print_log(void *context, uint32_t level, const char *message)
{
    (void)context;
    if (level == ORR_LOG_WARNING) {
        print_message("warning: ", message);
    }
}

static char *folder_name(const char *path)
{
    char *real = path != NULL ? realpath(path, NULL) : NULL;
    char *name = copy_text(real != NULL ? strrchr(real, '/') + 1 : "memory");
    free(real);
    return name;
}

bool open_database(const char *path, uint32_t flags, orr_db **db)
{
    const bool is_writable = !(flags & ORR_OPEN_READ_ONLY);
    /* A reader leaves the other cores to the server. A fence, like a commit, is reported only when
     * it is durable. */
    const orr_options options =
        ORR_INIT(orr_options, .flags = flags, .workers = is_writable ? 0 : 1, .max_lag = ORR_NO_LAG,
                 .log = print_log);
    const orr_status status = orr_open(path, &options, db);
    if (!succeeded(status)) {
        if (status == ORR_NOT_FOUND && !(flags & ORR_OPEN_CREATE)) {
            failure_append("; --create makes a new database");
        } else if (status == ORR_BUSY && is_writable) {
            failure_append("; without %s the shell can read beside it",
                           flags & ORR_OPEN_CREATE ? "--create" : "--write");
        }
        return false;
    }
    return true;
}

void session_start(session *shell, const char *path, FILE *file, size_t format)
{
    *shell =
        (session){.path = path, .file = file, .format = format, .results = ORR_INIT(orr_results)};
}

bool session_attach(session *shell, orr_db *db)
{
    shell->db = db;
    shell->name = folder_name(shell->path);
    return session_reload(shell);
}

bool session_open(session *shell, const char *path, uint32_t flags, FILE *file, size_t format)
{
    orr_db *db;
    session_start(shell, path, file, format);
    shell->is_writable = !(flags & ORR_OPEN_READ_ONLY);
    return open_database(path, flags, &db) && session_attach(shell, db);
}

void session_end(session *shell)
{
    session_rollback(shell);
    sqlite3_close(shell->sql);
    catalog_free(&shell->schema);
    map_free(&shell->names);
    map_free(&shell->sql_disabled);
    arena_free(&shell->scratch);
    orr_results_free(&shell->results);
    free(shell->entities.items);
    free(shell->shown.items);
    free(shell->archetypes_read.items);
    free(shell->transients_read.items);
    free(shell->name);
    buffer_free(&shell->word);
}

bool session_close(session *shell)
{
    session_end(shell);
    return succeeded(orr_close(shell->db));
}

bool session_begin(session *shell)
{
    return succeeded(orr_txn_begin(shell->db, NULL, &shell->txn));
}

bool session_commit(session *shell)
{
    orr_txn *txn = shell->txn;
    shell->txn = NULL;
    shell->has_begun = false;
    return succeeded(orr_txn_commit(txn, NULL));
}

void session_rollback(session *shell)
{
    orr_txn_rollback(shell->txn);
    shell->txn = NULL;
    shell->has_begun = false;
}

bool session_abandon(session *shell)
{
    if (shell->has_begun) {
        session_rollback(shell);
        failure_append("; the transaction was rolled back");
    }
    return false;
}

bool session_reload(session *shell)
{
    sqlite3_close(shell->sql);
    shell->sql = NULL;
    return catalog_load(&shell->schema, shell->db);
}

bool session_refresh(session *shell)
{
    return succeeded(orr_refresh(shell->db)) && session_reload(shell);
}

bool check_writable(const session *shell, const char *name)
{
    return shell->is_writable ||
           FAIL("the database is open read-only; start the shell with --write for %s", name);
}

void *session_scratch(session *shell, size_t count, size_t size)
{
    return arena_keep(&shell->scratch, allocate(count, size));
}

const char *session_text(session *shell, const char *word)
{
    return unquote(word, &shell->word) ? arena_keep(&shell->scratch, copy_text(shell->word.bytes))
                                       : NULL;
}

bool session_entity(session *shell, const char *word, bool may_be_none, orr_entity *entity)
{
    TRY(unquote(word, &shell->word) && parse_entity(shell->word.bytes, &shell->names, entity));
    return may_be_none || *entity != ORR_NONE || FAIL("%s is no entity", QUOTED(word));
}

bool read_disabled_options(session *shell, const arguments *given)
{
    const bool with = has_option(given, "--with-disabled");
    const bool only = has_option(given, "--only-disabled");
    shell->disabled_flags = with ? ORR_WITH_DISABLED : only ? ORR_ONLY_DISABLED : 0;
    return !(with && only) || FAIL("give one of --with-disabled and --only-disabled");
}

bool lasting_archetype_of(session *shell, orr_entity entity, const subject **lasting)
{
    orr_archetype id;
    TRY(succeeded(orr_archetype_of(shell->txn, entity, &id)));
    const subject *named = catalog_archetype(&shell->schema, id);
    *lasting = named != NULL && named->is_lasting ? named : NULL;
    return true;
}

static int compare_entities(const void *a, const void *b)
{
    const orr_entity left = *(const orr_entity *)a, right = *(const orr_entity *)b;
    return (left > right) - (left < right);
}

void sort_entities(orr_entity *entities, size_t count)
{
    for (size_t at = 1; at < count; at++) {
        if (entities[at - 1] > entities[at]) {
            qsort(entities, count, sizeof(orr_entity), compare_entities);
            return;
        }
    }
}

static bool read_batches(session *shell, orr_query *query, entity_list *entities, size_t *count)
{
    orr_batch *batch;
    TRY(succeeded(orr_batch_open(query, shell->txn, &batch)));
    while (!progress_is_cancelled() && orr_batch_next(batch)) {
        const size_t rows = orr_batch_count(batch);
        const orr_entity *ids = orr_batch_entities(batch);
        for (size_t row = 0; entities != NULL && row < rows; row++) {
            LIST_ADD(entities, ids[row]);
        }
        *count += rows;
    }
    return succeeded(orr_batch_close(batch)) && keep_going();
}

bool select_entities(session *shell, const orr_query_desc *desc, entity_list *entities,
                     size_t *count)
{
    *count = 0;
    if (entities != NULL) {
        entities->count = 0;
    }
    orr_query *query;
    TRY(succeeded(orr_query_create(shell->db, desc, &query)));
    const bool ok = read_batches(shell, query, entities, count);
    orr_query_destroy(query);
    if (ok && entities != NULL) {
        sort_entities(entities->items, entities->count);
    }
    return ok;
}

bool select_subject(session *shell, const subject *of, uint32_t flags, entity_list *entities,
                    size_t *count)
{
    orr_query_desc desc = ORR_INIT(orr_query_desc, .archetype = of->archetype, .flags = flags);
    orr_term term = {0};
    if (of->archetype == 0) {
        term.component = of->components.items[0]->id;
        desc.terms = &term;
        desc.term_count = 1;
    }
    note_subject_read(shell, of);
    return select_entities(shell, &desc, entities, count);
}

void note_subject_read(session *shell, const subject *of)
{
    bool is_new = of->archetype != 0 && !of->is_lasting;
    for (size_t at = 0; at < shell->archetypes_read.count; at++) {
        is_new &= shell->archetypes_read.items[at] != of;
    }
    if (is_new) {
        LIST_ADD(&shell->archetypes_read, of);
    }
}

void note_values_read(session *shell, const component *of)
{
    bool is_new = is_transient(of);
    for (size_t at = 0; is_new && at < shell->transients_read.count; at++) {
        is_new = shell->transients_read.items[at]->id != of->id;
    }
    if (is_new) {
        LIST_ADD(&shell->transients_read, of);
    }
}

bool remark_on_reads(session *shell)
{
    for (size_t at = 0; at < shell->transients_read.count; at++) {
        print_remark("%s is transient: a server's values are not stored, so these are defaults%s",
                     shell->transients_read.items[at]->desc.name,
                     shell->is_writable ? ", or what this shell set" : "");
    }
    for (size_t at = 0; at < shell->archetypes_read.count; at++) {
        const subject *of = shell->archetypes_read.items[at];
        uint64_t count;
        TRY(succeeded(orr_count_passed_over(shell->db, of->archetype, &count)));
        if (count > 0) {
            print_remark("%s: passed over %" PRIu64 " %s its components and more; "
                         "ask by a component to take them in",
                         of->name, count, count == 1 ? "entity that has" : "entities that have");
        }
    }
    return true;
}

void add_shown_columns(session *shell, const char *disabled_column)
{
    for (size_t at = 0; at < shell->shown.count; at++) {
        const field *shown = shell->shown.items[at];
        (is_transient(shown->owner) ? add_unstored_column : add_column)(&shell->out, shown->key,
                                                                        &shown->type);
        if (shell->out.format != OUTPUT_TABLE) {
            note_values_read(shell, shown->owner);
        }
    }
    if (shell->disabled_flags != 0) {
        add_column(&shell->out, disabled_column, NULL);
    }
}

bool put_shown(session *shell, orr_entity entity)
{
    _Alignas(max_align_t) char value[ORR_MAX_COMPONENT_SIZE];
    const component *loaded = NULL;
    orr_status status = ORR_OK;
    for (size_t at = 0; at < shell->shown.count; at++) {
        const field *shown = shell->shown.items[at];
        if (shown->owner != loaded) {
            loaded = shown->owner;
            status = orr_get(shell->txn, entity, loaded->id, value, loaded->desc.size);
            TRY(status == ORR_NO_COMPONENT || succeeded(status));
        }
        put_value(&shell->out, &shown->type, status == ORR_OK ? value + shown->desc.offset : NULL);
    }
    if (shell->disabled_flags != 0) {
        uint32_t disabled;
        TRY(succeeded(orr_disabled_of(shell->txn, entity, &disabled)));
        put_text(&shell->out, disabled_name(disabled));
    }
    return true;
}

static void show_once(session *shell, const field *shown)
{
    for (size_t at = 0; at < shell->shown.count; at++) {
        if (shell->shown.items[at] == shown) {
            return;
        }
    }
    LIST_ADD(&shell->shown, shown);
}

static bool show(session *shell, const char *name)
{
    const component *whole = find_component(&shell->schema, name);
    for (size_t at = 0; whole != NULL && at < whole->desc.field_count; at++) {
        show_once(shell, &whole->fields[at]);
    }
    if (whole == NULL) {
        const field *one = strchr(name, '.') != NULL ? find_field(&shell->schema, name) : NULL;
        TRY(one != NULL);
        show_once(shell, one);
    }
    return true;
}

bool add_show_option(session *shell, const arguments *given)
{
    const char *list = option_value(given, "--show");
    word_list names = {0};
    bool ok = list == NULL || split_commas(list, &names);
    for (size_t at = 0; ok && at < names.count; at++) {
        ok = show(shell, names.items[at]);
    }
    words_free(&names);
    add_shown_columns(shell, "disabled");
    return ok || FAIL_IN("--show");
}

bool put_entities(session *shell, const orr_entity *entities, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        put_entity(&shell->out, entities[at]);
        TRY(put_shown(shell, entities[at]) && end_row(&shell->out));
        TRY(shell->out.is_terminal || progress_step("writing rows", at, count));
    }
    return true;
}

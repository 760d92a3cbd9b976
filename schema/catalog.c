#include "schema/catalog.h"

#include "schema/catalog_rows.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* SQLite takes 512 bytes of path, and must be able to add "-journal". */
enum { PATH_SIZE = 504, FOLDER_LIMIT = PATH_SIZE - sizeof("/" ORR_CATALOG_FILE) };

static const orr_sql_words words = {
    "catalog", "damaged", "; restore it, or delete it to have it rebuilt without its history"};

struct orr_catalog {
    orr_heap *heap;
    uint8_t uuid[16];
    uint32_t format_version;
    bool read_only;
    bool in_memory; /* Then `sql` stays open between calls. */
    pthread_mutex_t lock;
    orr_sql sql;
    char path[PATH_SIZE];
};

orr_status orr_catalog_check_folder(const char *folder)
{
    char resolved[PATH_MAX] = "";
    size_t unmade = 0;
    if (realpath(folder, resolved) == NULL) {
        size_t end = strlen(folder);
        while (end > 0 && folder[end - 1] == '/') {
            end--;
        }
        const char *slash = memrchr(folder, '/', end);
        const size_t name_at = slash != NULL ? (size_t)(slash + 1 - folder) : 0;
        char parent[PATH_MAX];
        snprintf(parent, sizeof parent, "%.*s.", (int)name_at, folder);
        if (realpath(parent, resolved) == NULL) {
            return ORR_OK;
        }
        unmade = 1 + end - name_at;
    }
    if (strlen(resolved) + unmade > FOLDER_LIMIT) {
        return ORR_FAIL(ORR_LIMIT, "a database's folder has a full path of at most %d bytes: %s",
                        FOLDER_LIMIT, folder);
    }
    return ORR_OK;
}

/* The path is absolute: it outlasts a chdir(), and SQLite cannot take it for a URI. */
static orr_status find_path(const char *folder, char path[PATH_SIZE])
{
    char resolved[PATH_MAX];
    if (realpath(folder, resolved) == NULL) {
        return orr_fail_system(errno, "cannot find the folder %s", folder);
    }
    ORR_TRY(orr_catalog_check_folder(folder));
    snprintf(path, PATH_SIZE, "%.*s/%s", FOLDER_LIMIT, resolved, ORR_CATALOG_FILE);
    return ORR_OK;
}

static bool has_tables(orr_sql *sql)
{
    return orr_sql_row(sql, orr_sql_start(sql, "SELECT 1 FROM sqlite_master LIMIT 1", ""));
}

static void check_identity(const orr_catalog *catalog, orr_sql *sql)
{
    sqlite3_stmt *row = orr_sql_start(sql, "SELECT uuid = ?, format_version FROM identity", "b",
                                      catalog->uuid, (uint32_t)sizeof catalog->uuid);
    if (!orr_sql_row(sql, row)) {
        orr_sql_damaged(sql, "it has no identity");
    } else if (sqlite3_column_int(row, 0) != 1) {
        orr_sql_damaged(sql, "its UUID is that of another database");
    } else if (orr_sql_u32(row, 1) > catalog->format_version) {
        sql->status = ORR_FAIL(ORR_NEWER_FORMAT,
                               "the catalog %s has format version %u, and this release reads %u",
                               sql->path, orr_sql_u32(row, 1), catalog->format_version);
    }
}

static bool has_generation(orr_sql *sql, uint64_t generation)
{
    return orr_sql_row(
        sql, orr_sql_start(sql, "SELECT 1 FROM generations WHERE generation = ?", "l", generation));
}

static void verify(const orr_catalog *catalog, orr_sql *sql, const orr_schema *live)
{
    sqlite3_stmt *row = orr_sql_start(sql, "PRAGMA quick_check(1)", "");
    const char *verdict = orr_sql_row(sql, row) ? orr_sql_text(row, 0) : NULL;
    if (verdict != NULL && strcmp(verdict, "ok") != 0) {
        orr_sql_damaged(sql, "%s", verdict);
    }
    orr_past_records records = {0};
    orr_rows_read(sql, catalog->heap, live->generation, &records);
    orr_past_records_free(&records);
    /* A catalog lacks the generation if it is an old copy, or was rebuilt at a later one. */
    if (has_generation(sql, live->generation)) {
        orr_rows_compare(sql, catalog->heap, live);
    }
}

/* Begins a write, and leaves `live` the newest generation. True if it had to be written. */
static bool begin_write(const orr_catalog *catalog, orr_sql *sql, const orr_schema *live)
{
    orr_sql_script(sql, "BEGIN IMMEDIATE");
    if (!has_tables(sql)) {
        orr_rows_create_tables(sql);
        ORR_SQL_RUN(sql, "INSERT INTO identity VALUES(?, ?)", "bu", catalog->uuid,
                    (uint32_t)sizeof catalog->uuid, catalog->format_version);
    }
    check_identity(catalog, sql);
    ORR_SQL_RUN(sql, "UPDATE identity SET format_version = ?1 WHERE format_version < ?1", "u",
                catalog->format_version);
    if (orr_sql_row(sql,
                    orr_sql_start(sql, "SELECT 1 FROM generations WHERE generation > ? LIMIT 1",
                                  "l", live->generation))) {
        orr_rows_delete_above(sql, live->generation);
    }
    if (has_generation(sql, live->generation)) {
        return false;
    }
    orr_rows_write(sql, catalog->heap, NULL, live);
    return true;
}

/* Takes the lock and connects. Pair it with leave(). */
static orr_sql *enter_to_write(orr_catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    if (!catalog->in_memory) {
        orr_sql_open(&catalog->sql, &words, catalog->path, false);
    }
    return &catalog->sql;
}

/* Likewise, and begins a read. False if there is nothing to read, or after a failure. */
static bool enter_to_read(orr_catalog *catalog)
{
    orr_sql *sql = &catalog->sql;
    pthread_mutex_lock(&catalog->lock);
    if (!catalog->in_memory) {
        struct stat file;
        if (stat(catalog->path, &file) != 0 && errno == ENOENT) {
            return false;
        }
        orr_sql_open(sql, &words, catalog->path, catalog->read_only);
    }
    orr_sql_script(sql, "BEGIN");
    if (has_tables(sql)) {
        check_identity(catalog, sql);
        return sql->status == ORR_OK;
    }
    /* A crash left half a write, which only a writer may roll back. */
    if (sql->code == SQLITE_READONLY_ROLLBACK) {
        orr_sql_close(sql);
        sql->status = ORR_OK;
    }
    return false;
}

static orr_status leave(orr_catalog *catalog)
{
    const orr_status status = orr_sql_finish(&catalog->sql);
    if (!catalog->in_memory) {
        orr_sql_close(&catalog->sql);
    }
    pthread_mutex_unlock(&catalog->lock);
    return status;
}

orr_status orr_catalog_check(orr_catalog *catalog, const orr_schema *live)
{
    if (enter_to_read(catalog)) {
        verify(catalog, &catalog->sql, live);
    }
    return leave(catalog);
}

static orr_status attach(orr_catalog *catalog, const char *folder, const orr_schema *live,
                         bool *rebuilt)
{
    if (folder == NULL) {
        catalog->in_memory = true;
        orr_sql_open(&catalog->sql, &words, ":memory:", false);
    } else {
        ORR_TRY(find_path(folder, catalog->path));
        ORR_TRY(orr_catalog_check(catalog, live));
        if (catalog->read_only) {
            return ORR_OK;
        }
    }
    *rebuilt = begin_write(catalog, enter_to_write(catalog), live);
    return leave(catalog);
}

orr_status orr_catalog_open(orr_heap *heap, const orr_catalog_options *options,
                            const orr_schema *live, orr_catalog **catalog, bool *rebuilt)
{
    *rebuilt = false;
    orr_catalog *made = ORR_NEW(heap, orr_catalog);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->heap = heap;
    memcpy(made->uuid, options->uuid, sizeof made->uuid);
    made->format_version = options->format_version;
    made->read_only = options->read_only;
    pthread_mutex_init(&made->lock, NULL);
    const orr_status status = attach(made, options->folder, live, rebuilt);
    if (status != ORR_OK) {
        orr_catalog_close(made);
        return status;
    }
    *catalog = made;
    return ORR_OK;
}

void orr_catalog_close(orr_catalog *catalog)
{
    if (catalog != NULL) {
        orr_sql_close(&catalog->sql);
        pthread_mutex_destroy(&catalog->lock);
        orr_free(catalog);
    }
}

orr_status orr_catalog_append(orr_catalog *catalog, const orr_schema *live, const orr_schema *next)
{
    if (catalog->read_only) {
        return ORR_FAIL(ORR_READ_ONLY, "a read-only database cannot register new records");
    }
    orr_sql *sql = enter_to_write(catalog);
    begin_write(catalog, sql, live);
    orr_rows_write(sql, catalog->heap, live, next);
    return leave(catalog);
}

/* Finds each live record among `records`, and adds those that a missing or stale catalog lacks. */
static orr_status mark_live(orr_heap *heap, const orr_schema *live, orr_past_records *records)
{
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < live->component_limit; id++) {
        const orr_record *record = live->components[id];
        size_t end = records->count;
        while (end > 0 && records->items[end - 1].record->id != id) {
            end--;
        }
        if (record == NULL) {
            continue;
        }
        if (end == 0 || records->items[end - 1].record->revision != record->revision) {
            ORR_TRY(ORR_VEC_APPEND(heap, records, (orr_past_record){NULL, 0}));
            end = records->count;
        }
        orr_record_release(records->items[end - 1].record);
        records->items[end - 1].record = orr_record_retain(record);
    }
    return ORR_OK;
}

static orr_status tell_history(orr_heap *heap, const orr_schema *live, orr_past_records *records,
                               orr_revision_fn *callback, void *context)
{
    ORR_TRY(mark_live(heap, live, records));
    orr_field_desc *fields = ORR_NEW_ARRAY(heap, orr_field_desc, ORR_MAX_FIELDS);
    if (fields == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < records->count; at++) {
        const orr_record *record = records->items[at].record;
        if (record->id < ORR_FIRST_OWN_COMPONENT) {
            continue;
        }
        orr_component_desc component = orr_record_describe(record);
        component.fields = fields;
        for (uint32_t position = 0; position < component.field_count; position++) {
            fields[position] = orr_record_describe_field(record, position);
        }
        callback(context, &ORR_INIT(orr_revision, .component = &component,
                                    .is_live = orr_schema_component(live, record->id) == record,
                                    .registered_at = records->items[at].registered_at));
    }
    orr_free(fields);
    return ORR_OK;
}

orr_status orr_catalog_history(orr_catalog *catalog, const orr_schema *live,
                               orr_revision_fn *callback, void *context)
{
    /* All is read first, so that a slow callback does not hold up the writing process. */
    orr_past_records records = {0};
    if (enter_to_read(catalog)) {
        orr_rows_read(&catalog->sql, catalog->heap, live->generation, &records);
    }
    orr_status status = leave(catalog);
    if (status == ORR_OK) {
        status = tell_history(catalog->heap, live, &records, callback, context);
    }
    orr_past_records_free(&records);
    return status;
}

orr_status orr_catalog_copy(orr_catalog *catalog, const orr_schema *live, const char *folder)
{
    char path[PATH_SIZE];
    ORR_TRY(find_path(folder, path));
    ORR_TRY(orr_catalog_check(catalog, live));
    orr_sql copy;
    orr_sql_open(&copy, &words, path, false);
    if (enter_to_read(catalog) && copy.status == ORR_OK) {
        sqlite3_backup *backup =
            sqlite3_backup_init(copy.connection, "main", catalog->sql.connection, "main");
        orr_sql_note(&copy, backup != NULL ? sqlite3_backup_step(backup, -1)
                                           : sqlite3_extended_errcode(copy.connection));
        orr_sql_note(&copy, sqlite3_backup_finish(backup));
    }
    orr_status status = leave(catalog);
    if (status == ORR_OK) {
        begin_write(catalog, &copy, live);
        status = orr_sql_finish(&copy);
    }
    orr_sql_close(&copy);
    return status;
}

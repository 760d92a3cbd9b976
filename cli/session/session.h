/* One open database and what the shell keeps between commands, with the reads that commands and SQL
 * share. No transaction is held between commands unless the user began one. */
#ifndef CLI_SESSION_SESSION_H
#define CLI_SESSION_SESSION_H

#include "cli/output/output.h"
#include "cli/session/catalog.h"
#include "cli/text/failure.h"
#include "cli/text/words.h"

typedef LIST(orr_entity) entity_list;

typedef struct session {
    orr_db *db;
    const char *path; /* NULL in memory. */
    char *name;       /* The folder's own, for the prompt and for titles. */
    bool is_writable;
    catalog schema;
    struct sqlite3 *sql;   /* Opened by the first statement. */
    name_map sql_disabled; /* The tables whose disabled entities the statement asks for. */
    unsigned sql_traits;   /* Of the statement. */
    bool sql_is_confined;  /* It runs beside others in one process, so it has limits. */
    name_map names;        /* From `spawn ... as name`. */

    orr_txn *txn;
    bool has_begun;    /* `txn` is the user's, and outlasts the command. */
    bool has_unfenced; /* Changes since the last fence, which single_version indexes lack. */
    bool wants_to_quit;
    bool is_at_prompt;
    bool shows_times;

    FILE *file;
    size_t format;

    /* The running command's own. */
    output out;
    arena scratch;
    orr_results results;
    entity_list entities;
    field_list shown;
    uint32_t disabled_flags; /* ORR_WITH_DISABLED, ORR_ONLY_DISABLED or 0, from its options. */
    LIST(const subject *) archetypes_read;
    component_list transients_read;
    buffer word;
} session;

/* `flags` are ORR_OPEN_*. Close the session also after a failure. */
bool session_open(session *shell, const char *path, uint32_t flags, FILE *file, size_t format);

/* Rolls back an open transaction. */
bool session_close(session *shell);

/* The parts of those two, for read-only sessions that share a database. */
bool open_database(const char *path, uint32_t flags, orr_db **db);
void session_start(session *shell, const char *path, FILE *file, size_t format);
bool session_attach(session *shell, orr_db *db);
void session_end(session *shell);

bool session_begin(session *shell);
bool session_commit(session *shell);
void session_rollback(session *shell);

/* For a command that has failed half way, and cannot take back what it staged. Gives false. */
bool session_abandon(session *shell);

/* After anything that may have changed the schema. */
bool session_reload(session *shell);

/* Moves to the newest durable state. */
bool session_refresh(session *shell);

/* Fails unless the shell may write. `name` is of the command that wants to. */
bool check_writable(const session *shell, const char *name);

/* Zeroed memory that lasts for the command. */
void *session_scratch(session *shell, size_t count, size_t size);

/* A word without its quotes, lasting for the command, or NULL after a failure. */
const char *session_text(session *shell, const char *word);

/* An id or a $name. Fails for `none` unless `may_be_none`. */
bool session_entity(session *shell, const char *word, bool may_be_none, orr_entity *entity);

/* Reads --with-disabled and --only-disabled into `disabled_flags`. */
bool read_disabled_options(session *shell, const arguments *given);

/* Gives an entity's lasting archetype, or NULL if it has none. */
bool lasting_archetype_of(session *shell, orr_entity entity, const subject **lasting);

void sort_entities(orr_entity *entities, size_t count);

/* Counts what a query matches and, unless `entities` is NULL, lists it in id order. */
bool select_entities(session *shell, const orr_query_desc *desc, entity_list *entities,
                     size_t *count);

/* The same for a subject, with a query's `flags`. */
bool select_subject(session *shell, const subject *of, uint32_t flags, entity_list *entities,
                    size_t *count);

/* Notes that the command reads `of`, as select_subject() does. */
void note_subject_read(session *shell, const subject *of);

/* Notes that the command's answer depends on a component's values. */
void note_values_read(session *shell, const component *of);

/* Remarks on what those two noted: the entities that an archetype passed over for having further
 * components, and values that are not stored. */
bool remark_on_reads(session *shell);

/* Declares a column for each of `shown`, and fills them for one entity. With `disabled_flags`, one
 * more says how the entity is disabled. */
void add_shown_columns(session *shell, const char *disabled_column);
bool put_shown(session *shell, orr_entity entity);

/* Adds what --show names to `shown`, and declares its columns. */
bool add_show_option(session *shell, const arguments *given);

/* Gives a row of `entity` and `shown` for each. */
bool put_entities(session *shell, const orr_entity *entities, size_t count);

#endif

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
    struct sqlite3 *sql; /* Opened by the first statement. */
    name_map names;      /* From `spawn ... as name`. */

    orr_txn *txn;
    bool has_begun;    /* `txn` is the user's, and outlasts the command. */
    bool has_unfenced; /* Changes since the last fence, which single_version indexes lack. */
    bool wants_to_quit;

    FILE *file;
    size_t format;

    /* The running command's own. */
    output out;
    arena scratch;
    orr_results results;
    entity_list entities;
    field_list shown;
    LIST(const subject *) archetypes_read;
    buffer word;
} session;

/* `flags` are ORR_OPEN_*. Close the session also after a failure. */
bool session_open(session *shell, const char *path, uint32_t flags, FILE *file, size_t format);

/* Rolls back an open transaction. */
bool session_close(session *shell);

bool session_begin(session *shell);
bool session_commit(session *shell);
void session_rollback(session *shell);

/* After anything that may have changed the schema. */
bool session_reload(session *shell);

/* Fails unless the shell may write. `name` is of the command that wants to. */
bool check_writable(const session *shell, const char *name);

/* Zeroed memory that lasts for the command. */
void *session_scratch(session *shell, size_t count, size_t size);

/* A word without its quotes, lasting for the command, or NULL after a failure. */
const char *session_text(session *shell, const char *word);

/* An id or a $name. Fails for `none` unless `may_be_none`. */
bool session_entity(session *shell, const char *word, bool may_be_none, orr_entity *entity);

/* Counts what a query matches and, unless `entities` is NULL, lists it in id order. */
bool select_entities(session *shell, const orr_query_desc *desc, entity_list *entities,
                     size_t *count);
bool select_subject(session *shell, const subject *of, entity_list *entities, size_t *count);

/* Notes that the command reads `of`, as select_subject() does. */
void note_subject_read(session *shell, const subject *of);

/* Says on standard error, in every format, how many entities the archetypes that the command has
 * read passed over for having further components. */
bool remark_on_passed_over(session *shell);

/* Whether a field's index gives the same answer as a scan would. */
bool index_is_current(const session *shell, const field *of);

/* The size of a key for orr_find(). */
size_t key_size(const field *of, const void *key);

/* Declares a column for each of `shown`, and fills them for one entity. */
void add_shown_columns(session *shell);
bool put_shown(session *shell, orr_entity entity);

/* Adds what --show names to `shown`, and declares its columns. */
bool add_show_option(session *shell, const arguments *given);

/* Gives a row of `entity` and `shown` for each. */
bool put_entities(session *shell, const orr_entity *entities, size_t count);

#endif

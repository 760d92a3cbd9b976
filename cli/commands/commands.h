/* The table of commands, and running one line. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "cli/session/session.h"

/* The number of words is checked before the call, and a failure's rows are discarded after it. */
typedef bool command_fn(session *shell, const arguments *given);

enum {
    READS = 1,   /* Runs in a transaction: the user's, or one of its own. */
    WRITES = 2,  /* Needs --write. With READS, its own transaction is committed. */
    OUTSIDE = 4, /* Cannot run in the user's transaction. */
    USES_FILE = 8,
    DESCRIBES = 16,  /* It is help, which reads the table of commands, so is run from above it. */
    ASKS_SERVER = 32 /* It reads nothing of the shell's copy of the world. */
};

#define ANY_NUMBER SIZE_MAX

typedef struct command {
    const char *name;   /* One word or two. */
    const char *usage;  /* What follows the name. Options and completion are read from it. */
    size_t least, most; /* Words after the name, options aside. */
    unsigned flags;
    command_fn *run; /* NULL for help, watch and SQL. */
    const char *summary;
    const char *example;
    const char *details;
} command;

/* Ends with a NULL name. */
extern const command COMMANDS[];

/* The command that `words` start with, and how many of them its name takes; or NULL. */
const command *find_command(char *const *words, size_t count, size_t *taken);

bool fail_unknown_command(const char *word);
bool is_sql(const char *line);

/* The SQL that a line runs or watches, or NULL. */
const char *statement_in(const char *line);

/* Whether a line starts a command or a statement, and so cannot go on with a complete one. */
bool starts_command(const char *line);

/* Splits a line that is not SQL into words, up to its comment. */
bool split_command(const char *line, word_list *words);

/* Whether the word after `count` of these would be the value of an option of their command. */
bool command_awaits_value(char *const *words, size_t count);

/* Runs a command and prints its rows. A blank line or a comment prints nothing. After a failure
 * nothing has changed, and the user's transaction is open unless the message says otherwise. */
bool run_line(session *shell, const char *line);

command_fn run_begin, run_commit, run_rollback, run_fence, run_spawn, run_set, run_add, run_remove,
    run_destroy, run_reparent, run_disable, run_enable, run_append, run_insert, run_erase;
command_fn run_copy, run_pack, run_unpack;
command_fn run_find, run_range, run_referrers;
command_fn run_get, run_list, run_count, run_tree, run_box, run_near, run_nearest, run_ray;
command_fn run_schema, run_schema_load, run_schema_history, run_schema_save, run_schema_header,
    run_schema_wire;
command_fn run_import, run_export, run_plot;
command_fn run_info, run_archetypes, run_stats, run_hash, run_check, run_reindex, run_backup,
    run_refresh, run_timer, run_help, run_quit;
command_fn run_figures;
command_fn run_dump, run_load, run_diff;
command_fn run_retain, run_log, run_restore, run_compact;

#endif

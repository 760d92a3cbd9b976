#include "cli/console/console.h"

#include "cli/commands/commands.h"

#include <string.h>

typedef struct script_state {
    session *shell;
    size_t number; /* Of the line; each -c counts as one. */
    size_t begun_at;
} script_state;

static bool report(const script_state *script, size_t number)
{
    if (script->shell->has_begun) {
        session_rollback(script->shell);
        failure_append(" (the transaction was rolled back)");
    }
    failure_prefix("line %zu", number);
    print_message("orrery: ", failure_message());
    return false;
}

static bool step(script_state *script, const char *line)
{
    script->begun_at = script->shell->has_begun ? script->begun_at : script->number;
    return run_line(script->shell, line) || report(script, script->number);
}

static bool finish(const script_state *script)
{
    if (!script->shell->has_begun) {
        return true;
    }
    failure_set("the script ends inside the transaction that begins here");
    return report(script, script->begun_at);
}

/* Reads no further than the line's end, so that a program can await each answer through a pipe. */
static bool read_line(FILE *script, buffer *line)
{
    buffer_cut(line, 0);
    for (int byte = 0; byte != '\n' && (byte = getc(script)) != EOF;) {
        TRY(byte != '\0' || FAIL("the script has a NUL byte; save it as UTF-8"));
        TRY(line->length < MAX_LINE || FAIL("the line is longer than %zu MiB", MAX_LINE >> 20));
        buffer_add_char(line, (char)byte);
    }
    return !ferror(script) || FAIL_SYSTEM("read", "the script");
}

bool run_script(session *shell, FILE *script)
{
    script_state state = {.shell = shell};
    buffer line = {0};
    bool ok = true;
    while (ok && !shell->wants_to_quit && !feof(script)) {
        state.number++;
        ok = read_line(script, &line) || report(&state, state.number);
        const bool has_mark = state.number == 1 && strncmp(line.bytes, "\ufeff", 3) == 0;
        ok = ok && step(&state, line.bytes + (has_mark ? 3 : 0));
    }
    buffer_free(&line);
    return ok && finish(&state);
}

bool run_commands(session *shell, char *const *commands, size_t count)
{
    script_state state = {.shell = shell};
    while (state.number < count && !shell->wants_to_quit) {
        TRY(step(&state, commands[state.number++]));
    }
    return finish(&state);
}

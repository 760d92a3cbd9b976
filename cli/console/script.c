#include "cli/console/console.h"

#include "cli/commands/commands.h"
#include "cli/console/gather.h"

#include <string.h>
#include <sys/stat.h>

typedef struct script_state {
    session *shell;
    size_t number; /* Of the line; each -c counts as one. */
    size_t begun_at;
    gatherer gathered;
    size_t command_at; /* Its first line. */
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

static bool run_gathered(script_state *script)
{
    script->begun_at = script->shell->has_begun ? script->begun_at : script->command_at;
    const bool ok = script->gathered.lines == 0 ||
                    run_line(script->shell, script->gathered.text.bytes) ||
                    report(script, script->command_at);
    gatherer_reset(&script->gathered);
    return ok;
}

static bool step(script_state *script, const char *line)
{
    gatherer *gathered = &script->gathered;
    TRY(gatherer_takes(gathered, line) || run_gathered(script));
    if (script->shell->wants_to_quit) {
        return true;
    }
    script->command_at = gathered->lines == 0 ? script->number : script->command_at;
    TRY(gatherer_add(gathered, line) || report(script, script->command_at));
    return gatherer_waits(gathered) || run_gathered(script);
}

static bool finish(script_state *script, bool ok)
{
    ok = ok && run_gathered(script);
    gatherer_reset(&script->gathered);
    if (!ok || !script->shell->has_begun) {
        return ok;
    }
    failure_set("the script ends inside the transaction that begins here");
    return report(script, script->begun_at);
}

/* Reads no further than the line's end, so that a program can await each answer through a pipe. */
static bool read_line(FILE *script, buffer *line)
{
    buffer_cut(line, 0);
    for (int byte; (byte = getc(script)) != EOF && byte != '\n';) {
        TRY(byte != '\0' || FAIL("the script has a NUL byte; save it as UTF-8"));
        TRY(line->length < MAX_LINE || FAIL("the line is longer than %zu MiB", MAX_LINE >> 20));
        buffer_add_char(line, (char)byte);
    }
    return !ferror(script) || FAIL_SYSTEM("read", "the script");
}

static bool is_regular(FILE *file)
{
    struct stat about;
    return fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode);
}

bool run_script(session *shell, FILE *script)
{
    script_state state = {.shell = shell,
                          .gathered = {.shell = shell, .looks_ahead = is_regular(script)}};
    buffer line = {0};
    bool ok = true;
    while (ok && !shell->wants_to_quit && !feof(script)) {
        state.number++;
        ok = read_line(script, &line) || report(&state, state.number);
        const bool has_mark = state.number == 1 && strncmp(line.bytes, "\ufeff", 3) == 0;
        ok = ok && step(&state, line.bytes + (has_mark ? 3 : 0));
    }
    buffer_free(&line);
    return finish(&state, ok);
}

bool run_commands(session *shell, char *const *commands, size_t count)
{
    script_state state = {.shell = shell, .gathered = {.shell = shell}};
    bool ok = true;
    while (ok && state.number < count && !shell->wants_to_quit) {
        ok = step(&state, commands[state.number++]);
    }
    return finish(&state, ok);
}

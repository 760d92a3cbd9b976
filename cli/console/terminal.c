/* The interactive shell, on libedit. */
#include "cli/console/console.h"

#include "cli/commands/commands.h"
#include "cli/console/gather.h"
#include "cli/text/progress.h"
#include "cli/text/unicode.h"

#include <errno.h>
#include <fcntl.h>
#include <histedit.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HISTORY_LINES = 2000, MOST_CHOICES_LISTED = 200 };

typedef struct terminal {
    session *shell;
    FILE *screen;
    EditLine *editor;
    History *lines;
    buffer history_path; /* Empty to keep none. */
    buffer prompt;
    gatherer gathered;
} terminal;

static terminal *terminal_of(EditLine *editor)
{
    void *console;
    el_get(editor, EL_CLIENTDATA, &console);
    return console;
}

static char *make_prompt(EditLine *editor)
{
    terminal *console = terminal_of(editor);
    const session *shell = console->shell;
    buffer_cut(&console->prompt, 0);
    add_visible(&console->prompt, shell->name, strlen(shell->name));
    buffer_format(&console->prompt, " tick %" PRIu64 "%s> ", orr_current_tick(shell->db),
                  shell->has_begun ? " (transaction)" : "");
    if (console->gathered.lines > 0) {
        const int width = (int)utf8_width(console->prompt.bytes);
        buffer_cut(&console->prompt, 0);
        buffer_format(&console->prompt, "%*s", width, "...> ");
    }
    return console->prompt.bytes;
}

static void list_choices(const terminal *console, const word_list *choices)
{
    const size_t room = terminal_width(fileno(console->screen));
    const size_t count = least(choices->count, MOST_CHOICES_LISTED);
    size_t width = 0;
    for (size_t at = 0; at < count; at++) {
        const size_t needed = utf8_width(choices->items[at]) + 2;
        width = needed > width ? needed : width;
    }
    buffer text = {0};
    for (size_t at = 0, column = room; at < count; at++, column += width) {
        if (column + width >= room) {
            buffer_add_char(&text, '\n');
            column = 0;
        }
        add_visible(&text, choices->items[at], strlen(choices->items[at]));
        buffer_format(&text, "%*s", (int)(width - utf8_width(choices->items[at])), "");
    }
    fprintf(console->screen, "%s%s\n", buffer_text(&text), count < choices->count ? "\n..." : "");
    buffer_free(&text);
}

/* The choices are sorted, so what the first and the last share, all share. */
static size_t shared_length(const word_list *choices)
{
    const char *first = choices->items[0], *last = choices->items[choices->count - 1];
    size_t length = 0;
    while (first[length] != '\0' && first[length] == last[length]) {
        length++;
    }
    while (length > 0 && ((unsigned char)first[length] & 0xc0) == 0x80) {
        length--;
    }
    return length;
}

static unsigned char complete(EditLine *editor, int key)
{
    (void)key;
    const terminal *console = terminal_of(editor);
    const LineInfo *info = el_line(editor);
    buffer so_far = {0};
    buffer_add(&so_far, buffer_text(&console->gathered.text), console->gathered.code_end);
    buffer_add(&so_far, " ", console->gathered.lines > 0);
    buffer_add(&so_far, info->buffer, (size_t)(info->cursor - info->buffer));
    const char *line = so_far.bytes;
    word_list choices = {0};
    const size_t typed = complete_line(console->shell, line, &choices);
    unsigned char outcome = CC_REFRESH_BEEP;
    if (choices.count > 0 && shared_length(&choices) + (choices.count == 1) > typed) {
        int characters = 0;
        for (const char *at = line + strlen(line) - typed; *at != '\0'; at++) {
            characters += ((unsigned char)*at & 0xc0) != 0x80;
        }
        choices.items[0][shared_length(&choices)] = '\0';
        el_deletestr(editor, characters);
        el_insertstr(editor, choices.items[0]);
        outcome = CC_REFRESH;
    } else if (choices.count > 0) {
        list_choices(console, &choices);
        outcome = CC_REDISPLAY;
    }
    words_free(&choices);
    buffer_free(&so_far);
    return outcome;
}

static void on_interrupt(int number)
{
    (void)number;
    progress_cancel();
}

/* At the prompt Ctrl-C must break off the read. During a command it must not break the library's.
 */
static void catch_interrupts(int flags)
{
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = flags};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
}

static void find_history(buffer *path)
{
    /* NOLINTBEGIN(concurrency-mt-unsafe): nothing changes the environment. */
    const char *chosen = getenv("ORRERY_HISTORY"), *home = getenv("HOME");
    /* NOLINTEND(concurrency-mt-unsafe) */
    if (chosen != NULL) {
        buffer_add_text(path, chosen);
    } else if (home != NULL) {
        buffer_format(path, "%s/.orrery_history", home);
    }
}

static void start(terminal *console)
{
    HistEvent event;
    console->lines = allocated(history_init());
    history(console->lines, &event, H_SETSIZE, HISTORY_LINES);
    history(console->lines, &event, H_SETUNIQUE, 1);
    find_history(&console->history_path);
    if (console->history_path.length > 0) {
        history(console->lines, &event, H_LOAD, console->history_path.bytes);
    }
    EditLine *editor = console->editor =
        allocated(el_init("orrery", stdin, console->screen, stderr));
    el_set(editor, EL_CLIENTDATA, console);
    el_set(editor, EL_PROMPT, make_prompt);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);
    el_set(editor, EL_HIST, history, console->lines);
    /* The narrow form leaks its copies of these texts. */
    el_wset(editor, EL_ADDFN, L"complete", L"Complete a name", complete);
    el_set(editor, EL_BIND, "^I", "complete", NULL);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(editor, NULL);
}

/* libedit sets the mode of whatever it saves to, so it saves to memory. A history that cannot be
 * kept is not worth a message after every command. */
static void save_history(const terminal *console)
{
    const int memory = memfd_create("history", MFD_CLOEXEC);
    FILE *saved = memory >= 0 ? allocated(fdopen(memory, "w+")) : NULL;
    HistEvent event;
    if (saved != NULL && history(console->lines, &event, H_SAVE_FP, saved) >= 0) {
        const int file =
            open(console->history_path.bytes, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        char block[4096];
        rewind(saved);
        for (size_t length; file >= 0 && (length = fread(block, 1, sizeof block, saved)) > 0 &&
                            write(file, block, length) == (ssize_t)length;) {
        }
        if (file >= 0) {
            close(file);
        }
    }
    if (saved != NULL) {
        fclose(saved);
    }
}

/* Puts the command in the history, whether or not it is to be run. */
static void remember(const terminal *console)
{
    const char *text = buffer_text(&console->gathered.text);
    HistEvent event;
    if (!is_blank(text)) {
        history(console->lines, &event, H_ENTER, text);
        if (console->history_path.length > 0) {
            save_history(console);
        }
    }
}

static void run_gathered(terminal *console)
{
    remember(console);
    if (!run_line(console->shell, console->gathered.text.bytes)) {
        print_message(progress_is_cancelled() ? "\n" : "error: ", failure_message());
    }
    gatherer_reset(&console->gathered);
}

static void take_line(terminal *console, const char *line)
{
    gatherer *gathered = &console->gathered;
    if (!gatherer_takes(gathered, line)) {
        run_gathered(console);
    }
    if (!gatherer_add(gathered, line)) {
        print_message("error: ", failure_message());
        gatherer_reset(gathered);
    } else if (!gatherer_waits(gathered)) {
        run_gathered(console);
    }
}

/* False at the end of the input. */
static bool prompt_and_run(terminal *console)
{
    int count;
    catch_interrupts(0);
    progress_start();
    const char *typed = el_gets(console->editor, &count);
    if (typed == NULL) {
        const bool goes_on = progress_is_cancelled() || (count < 0 && errno == EINTR);
        fputc('\n', console->screen);
        remember(console);
        gatherer_reset(&console->gathered);
        return goes_on;
    }
    catch_interrupts(SA_RESTART);
    const size_t length = strlen(typed);
    char *line = allocated(strndup(typed, length - (length > 0 && typed[length - 1] == '\n')));
    take_line(console, line);
    free(line);
    return true;
}

bool run_terminal(session *shell)
{
    /* With the answers going to a file, the prompt must still reach the user. */
    terminal console = {.shell = shell,
                        .screen = isatty(STDOUT_FILENO) ? stdout : stderr,
                        .gathered = {.shell = shell}};
    shell->is_at_prompt = true;
    start(&console);
    fprintf(console.screen, "Orrery %s, %s. Try info, schema or help.\n", orr_version(),
            shell->is_writable ? "open for writing" : "read-only");
    while (!shell->wants_to_quit && prompt_and_run(&console)) {
    }
    if (shell->has_begun) {
        print_message("", "the open transaction was rolled back");
    }
    el_end(console.editor);
    history_end(console.lines);
    buffer_free(&console.history_path);
    buffer_free(&console.prompt);
    return true;
}

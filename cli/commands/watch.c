#include "cli/commands/watch.h"

#include "cli/text/number.h"
#include "cli/text/progress.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static const char NAME[] = "watch";
static const double SHORTEST_PERIOD = 0.001, LONGEST_PERIOD = 86400;

/* Another thread may take the signal, and then nothing breaks off the wait. */
static const double LONGEST_NAP = 0.1;

/* Not the command's own flag, which each round clears. */
static atomic_bool is_interrupted;

static void on_interrupt(int number)
{
    (void)number;
    is_interrupted = true;
    progress_cancel();
}

static const char *after_word(const char *text)
{
    text += strcspn(text, SPACES);
    return text + strspn(text, SPACES);
}

const char *watched_in(const char *line)
{
    const size_t length = strcspn(line, SPACES);
    return length == strlen(NAME) && strncasecmp(line, NAME, length) == 0
               ? after_word(after_word(line))
               : NULL;
}

static bool read_period(const char *line, double *seconds)
{
    const char *start = after_word(line), *watched = watched_in(line);
    TRY(!is_comment(watched) || FAIL("too few words; usage: watch SECONDS COMMAND"));
    TRY(watched_in(watched) == NULL || FAIL("watch cannot repeat itself, since it never ends"));
    char *word = allocated(strndup(start, strcspn(start, SPACES)));
    const bool ok = (parse_real(word, false, seconds) && *seconds >= SHORTEST_PERIOD &&
                     *seconds <= LONGEST_PERIOD) ||
                    FAIL("watch takes seconds from %g to %g before the command, not %s",
                         SHORTEST_PERIOD, LONGEST_PERIOD, QUOTED(word));
    free(word);
    return ok;
}

/* Waits up to `seconds` for the output to lose its reader. */
static bool is_unread(const session *shell, double seconds)
{
    struct pollfd end = {.fd = fileno(shell->file)};
    return poll(&end, 1, (int)ceil(seconds * 1000)) > 0;
}

/* False if the watch is over. */
static bool wait_until(const session *shell, double due)
{
    double left;
    do {
        left = fmax(due - seconds_now(), 0);
        TRY(!is_unread(shell, fmin(left, LONGEST_NAP)) && !is_interrupted);
    } while (left > 0);
    return true;
}

static void print_heading(const session *shell, bool has_tick)
{
    const time_t now = time(NULL);
    struct tm parts;
    char text[32];
    if (shell->format == OUTPUT_TABLE &&
        strftime(text, sizeof text, "%FT%TZ", gmtime_r(&now, &parts)) > 0) {
        fprintf(shell->file, "\n%s", text);
        if (has_tick) {
            fprintf(shell->file, ", tick %" PRIu64, orr_current_tick(shell->db));
        }
        fputc('\n', shell->file);
        fflush(shell->file);
    }
}

static bool run_round(session *shell, const char *watched, bool needs_world, line_fn *run)
{
    TRY(!shell->has_begun ||
        FAIL("watch cannot run inside a transaction; commit or rollback first"));
    TRY(shell->is_writable || !needs_world || session_refresh(shell));
    print_heading(shell, needs_world);
    return run(shell, watched);
}

static bool repeat(session *shell, const char *watched, double period, bool needs_world,
                   line_fn *run)
{
    double due = seconds_now();
    do {
        TRY(run_round(shell, watched, needs_world, run));
        /* A slow round puts the later ones off, so that they do not come in a burst. */
        due = fmax(due + period, seconds_now());
    } while (!shell->wants_to_quit && wait_until(shell, due));
    return true;
}

bool watch(session *shell, const char *line, bool needs_world, line_fn *run)
{
    double period;
    TRY(read_period(line, &period));
    const struct sigaction stop = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    struct sigaction old_interrupt, old_pipe;
    is_interrupted = false;
    sigaction(SIGINT, &stop, &old_interrupt);
    sigaction(SIGPIPE, &ignore, &old_pipe);
    const bool ok = repeat(shell, watched_in(line), period, needs_world, run);
    const bool has_no_reader = is_unread(shell, 0);
    sigaction(SIGPIPE, &old_pipe, NULL);
    sigaction(SIGINT, &old_interrupt, NULL);
    if (is_interrupted && shell->is_at_prompt) {
        print_message("", "");
    }
    shell->wants_to_quit |= has_no_reader || (is_interrupted && !shell->is_at_prompt);
    return ok || is_interrupted || has_no_reader;
}

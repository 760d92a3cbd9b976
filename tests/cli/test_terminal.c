#include "tests/cli/driver.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { PATIENCE_MILLISECONDS = 60000, COLUMNS = 60 };

typedef struct terminal {
    pid_t child;
    int descriptor;
    char seen[1 << 16];
    size_t length, position;
} terminal;

/* Gives all that was shown since the last call, up to and with `wanted`. */
static const char *await(terminal *screen, const char *wanted)
{
    const char *start = screen->seen + screen->position, *found;
    while ((found = strstr(start, wanted)) == NULL) {
        struct pollfd ready = {.fd = screen->descriptor, .events = POLLIN};
        const ssize_t count = poll(&ready, 1, PATIENCE_MILLISECONDS) == 1
                                  ? read(screen->descriptor, screen->seen + screen->length,
                                         sizeof screen->seen - screen->length - 1)
                                  : 0;
        EXPECT_MSG(count > 0, "%s never came; the screen has\n%s", wanted, start);
        screen->length += (size_t)count;
    }
    screen->position = (size_t)(found - screen->seen) + strlen(wanted);
    return text_of("%.*s", (int)(screen->seen + screen->position - start), start);
}

static void press(const terminal *screen, const char *keys)
{
    EXPECT_EQ(write(screen->descriptor, keys, strlen(keys)), strlen(keys));
}

/* The editor shows its prompt a moment before it takes the keyboard. */
static void type(const terminal *screen, const char *keys)
{
    for (struct termios mode;
         tcgetattr(screen->descriptor, &mode) == 0 && (mode.c_lflag & ICANON);) {
        usleep(1000);
    }
    press(screen, keys);
}

static const char *enter(terminal *screen, const char *keys)
{
    type(screen, text_of("%s\r", keys));
    await(screen, "\n");
    return await(screen, "> ");
}

static void start(terminal *screen, const char *flag)
{
    const char *folder = test_path(".");
    *screen = (terminal){0};
    screen->child = forkpty(&screen->descriptor, NULL, NULL,
                            &(struct winsize){.ws_row = 24, .ws_col = COLUMNS});
    if (screen->child == 0) {
        if (chdir(folder) == 0) {
            execve(SHELL_PATH, (char *[]){SHELL_PATH, "world", (char *)flag, NULL},
                   (char *[]){"TERM=dumb", "ORRERY_HISTORY=history", NULL});
        }
        _exit(127);
    }
    EXPECT(screen->child > 0);
    await(screen, "> ");
}

static void leave(terminal *screen)
{
    int status;
    type(screen, "\4");
    EXPECT(waitpid(screen->child, &status, 0) == screen->child && status == 0);
    close(screen->descriptor);
}

START_TEST(the_prompt_shows_the_tick_and_a_transaction_that_outlives_mistakes)
{
    terminal screen;
    create_world(NULL);
    start(&screen, "--write");
    EXPECT_HAS(enter(&screen, "fence"), "world tick 1> ");
    enter(&screen, "begin");
    enter(&screen, "spawn Mover as m");
    EXPECT_HAS(enter(&screen, "set $m Wallet.gold=9 Position.at=nan,0"), "tick 1 (transaction)> ");
    write_file("bad.csv", "x,y\n1,2\n3,\n");
    EXPECT_HAS(enter(&screen, "import bad.csv Mover"), "error: bad.csv: line 3");
    EXPECT_HAS(enter(&screen, "commit"), "world tick 1> ");
    leave(&screen);
    EXPECT_ANSWER("list Wallet", "[{`Wallet.gold`:0}]");
}
END_TEST

START_TEST(tab_completes_and_history_outlasts_the_shell)
{
    terminal screen;
    create_world(NULL);
    start(&screen, "--write");
    enter(&screen, "spa\tacc\tW\t42");
    EXPECT_HAS(enter(&screen, "fin\tWalle\t42 --sh\tLa\t"), "Label.text");
    EXPECT_HAS(enter(&screen, "SELECT go\t+1 FROM Acc\t"), "43");
    leave(&screen);
    start(&screen, NULL);
    EXPECT_HAS(enter(&screen, "\20"), "43");
    type(&screen, "near \t");
    EXPECT_HAS(await(&screen, "Wall"), "Position");
    press(&screen, "\25");
    leave(&screen);
}
END_TEST

START_TEST(a_refused_set_or_copy_leaves_the_transaction_as_it_was)
{
    terminal screen;
    create_world(GAME);
    start(&screen, "--write");
    enter(&screen, "begin");
    enter(&screen, "spawn Hero Bio=\"first\" as a");
    EXPECT_HAS(enter(&screen, "set $a Bio=\"second, and longer\" Seat.row=1"), "error: ");
    EXPECT_HAS(enter(&screen, "copy $a --count 2 Seat.row=1"), "(transaction)> ");
    enter(&screen, "app\t$a Bi\t\"!\"");
    EXPECT_HAS(enter(&screen, "ran\tSeat.by_pl\t--with\t"), "(0 rows)");
    EXPECT_HAS(enter(&screen, "refe\t$a Ba\t"), "(0 rows)");
    enter(&screen, "commit");
    leave(&screen);
    EXPECT_ANSWER("list Bio", "[{`Bio`:`first!`}]");
}
END_TEST

START_TEST(ctrl_c_cancels_the_command_and_not_the_shell)
{
    terminal screen;
    create_world(NULL);
    start(&screen, NULL);
    type(&screen, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
                  "SELECT i * 7 FROM n WHERE i <= 1000\r");
    await(&screen, "7000");
    press(&screen, "\3");
    await(&screen, "cancelled");
    await(&screen, "> ");
    EXPECT_HAS(enter(&screen, "SELECT 6 * 7"), "42");
    leave(&screen);
}
END_TEST

START_TEST(tables_and_help_fit_the_terminal)
{
    terminal screen;
    create_world(NULL);
    answer("spawn Joint\nspawn Joint");
    start(&screen, NULL);
    const char *shown =
        text_of("%s\n%s\n%s\n%s", enter(&screen, "archetypes"), enter(&screen, "list Joint"),
                enter(&screen, "help"), enter(&screen, "help export"));
    EXPECT_HAS(shown, "LocalToWorld.matrix");
    for (const char *line = shown; *line != '\0'; line += strspn(line, "\r\n")) {
        EXPECT_MSG(strcspn(line, "\r\n") <= COLUMNS, "too wide: %s", line);
        line += strcspn(line, "\r\n");
    }
    leave(&screen);
}
END_TEST

START_TEST(a_reader_sits_beside_a_writer_and_follows_it_on_refresh)
{
    terminal reader, writer;
    create_world(NULL);
    start(&writer, "--write");
    start(&reader, NULL);
    EXPECT_HAS(SHELL("info", "--write", "world").err, "without --write");
    enter(&writer, "spawn Account Wallet.gold=4711");
    enter(&writer, "fence");
    EXPECT_HAS(enter(&reader, "list Account"), "(0 rows)");
    EXPECT_HAS(enter(&reader, "refresh"), "tick 1> ");
    EXPECT_HAS(enter(&reader, "SELECT gold FROM Wallet"), "4711");
    leave(&reader);
    leave(&writer);
}
END_TEST

START_TEST(a_wrapped_cell_goes_on_without_the_space_at_its_break)
{
    terminal screen;
    create_world(NULL);
    start(&screen, NULL);
    EXPECT_HAS(enter(&screen, text_of("SELECT printf('%%.%dc next', 'a') AS t", COLUMNS)),
               "\nnext");
    leave(&screen);
}
END_TEST

START_TEST(sql_over_several_lines_is_one_entry_of_history_and_ctrl_c_drops_it)
{
    terminal screen;
    create_world(NULL);
    answer("spawn Account Wallet.gold=6");
    start(&screen, NULL);
    EXPECT_HAS(enter(&screen, "SELECT gold * 7 -- why"), " ...> ");
    EXPECT_HAS(enter(&screen, "FROM Walle\t"), "42");
    EXPECT_HAS(enter(&screen, "\20"), "42");
    EXPECT_HAS(enter(&screen, "SELECT 'open"), " ...> ");
    type(&screen, "\3");
    await(&screen, "tick 0> ");
    EXPECT_HAS(enter(&screen, "SELECT 6 * 9;"), "54");
    leave(&screen);
}
END_TEST

START_TEST(ctrl_c_ends_a_watch_and_not_the_shell)
{
    terminal screen;
    create_world(NULL);
    start(&screen, NULL);
    type(&screen, "watch 9999 SELECT 6 * 7\r");
    await(&screen, "Z, tick 0");
    await(&screen, "42");
    press(&screen, "\3");
    await(&screen, "> ");
    EXPECT_HAS(enter(&screen, "SELECT 6 * 9"), "54");
    leave(&screen);
}
END_TEST

START_TEST(a_watch_of_the_figures_leaves_the_shells_world_alone)
{
    terminal reader, writer;
    create_world(NULL);
    start(&writer, "--write");
    start(&reader, NULL);
    enter(&writer, "fence");
    while (SHELL("", "world", "--prometheus").code != 0) {
        usleep(50000);
    }
    type(&reader, "watch 9999 figures;\r");
    EXPECT(strstr(await(&reader, "slowest_pass"), "Z, tick") == NULL);
    press(&reader, "\3");
    EXPECT_HAS(await(&reader, "> "), "tick 0> ");
    leave(&reader);
    leave(&writer);
}
END_TEST

/* Makes a command slow, however fast the machine: the kernel stops the shell as it opens `name`, or
 * a file in that folder, and it stays so for longer than progress is held back. */
static const char *enter_slowly(terminal *screen, const char *keys, const char *name)
{
    int status;
    const int events = inotify_init1(IN_CLOEXEC);
    EXPECT(inotify_add_watch(events, test_path(name), IN_OPEN | IN_ONESHOT) >= 0);
    EXPECT(fcntl(events, F_SETFL, O_ASYNC) == 0 && fcntl(events, F_SETOWN, screen->child) == 0 &&
           fcntl(events, F_SETSIG, SIGSTOP) == 0);
    type(screen, text_of("%s\r", keys));
    EXPECT(waitpid(screen->child, &status, WUNTRACED) == screen->child && WIFSTOPPED(status));
    close(events);
    usleep(510000);
    EXPECT(kill(screen->child, SIGCONT) == 0);
    await(screen, "\n");
    return await(screen, "> ");
}

START_TEST(a_slow_load_dump_and_diff_show_progress_and_wipe_it)
{
    terminal screen;
    create_world(NULL);
    answer("spawn Account\ndump world.sqlite");
    EXPECT(rename(test_path("world"), test_path("old")) == 0 && mkdir(test_path("out"), 0700) == 0);
    start(&screen, "--create");
    EXPECT_HAS(enter_slowly(&screen, "load world.sqlite", "world.sqlite"),
               "\rloading: 100%\033[K\r\033[K");
    EXPECT_HAS(enter_slowly(&screen, "dump out/again.sqlite", "out"),
               "\rdumping: 100%\033[K\r\033[K");
    EXPECT_HAS(enter_slowly(&screen, "diff old", "old"), "\rcomparing: 100%\033[K\r\033[K");
    leave(&screen);
}
END_TEST

START_TEST(a_history_file_keeps_its_mode_and_a_new_one_is_private)
{
    create_world(NULL);
    for (mode_t mode = 0600; mode <= 0640; mode += 040) {
        terminal screen;
        struct stat about;
        start(&screen, NULL);
        enter(&screen, text_of("#%o", mode));
        leave(&screen);
        EXPECT_HAS(read_file("history"), text_of("#%o", mode));
        EXPECT(stat(test_path("history"), &about) == 0 && chmod(test_path("history"), 0640) == 0);
        EXPECT_EQ(about.st_mode & 0777, mode);
    }
}
END_TEST

void test_register(void)
{
    test_add(sql_over_several_lines_is_one_entry_of_history_and_ctrl_c_drops_it);
    test_add(ctrl_c_ends_a_watch_and_not_the_shell);
    test_add(a_watch_of_the_figures_leaves_the_shells_world_alone);
    test_add(a_slow_load_dump_and_diff_show_progress_and_wipe_it);
    test_add(a_history_file_keeps_its_mode_and_a_new_one_is_private);
    test_add(the_prompt_shows_the_tick_and_a_transaction_that_outlives_mistakes);
    test_add(tab_completes_and_history_outlasts_the_shell);
    test_add(a_refused_set_or_copy_leaves_the_transaction_as_it_was);
    test_add(ctrl_c_cancels_the_command_and_not_the_shell);
    test_add(tables_and_help_fit_the_terminal);
    test_add(a_reader_sits_beside_a_writer_and_follows_it_on_refresh);
    test_add(a_wrapped_cell_goes_on_without_the_space_at_its_break);
}

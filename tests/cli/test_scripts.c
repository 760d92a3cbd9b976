/* How lines become commands: comments, semicolons, SQL over several lines, watch and timer. */
#include "tests/cli/driver.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void create_accounts(void)
{
    create_world(NULL);
    answer("spawn Account Label.text=`a` Wallet.gold=1\n"
           "spawn Account Label.text=`b` Wallet.gold=2");
}

static outcome from_file(const char *script)
{
    return SHELL(script, "--write", "--format", "json", "world");
}

static outcome from_pipe(const char *script)
{
    return run_program(script, (const char *const[]){"/bin/sh", "-c",
                                                     "cat | \"$0\" --write --format json world",
                                                     SHELL_PATH, NULL});
}

static const char *rows_of(outcome done)
{
    EXPECT_MSG(done.code == 0, "%s", done.err);
    return without_ids(done.out);
}

/* Each line with what release 1.0 printed for it. */
static const char *const AWKWARD[][2] = {
    {"import semi.csv Account --delimiter ;", "[{`imported`:1}]"},
    {"import semi.csv Account --delimiter=; # twice", "[{`imported`:1}]"},
    {"import odd.csv Account Wallet.gold=n Label.text=t;", "[{`imported`:1}]"},
    {"import odd.csv Account Wallet.gold=n Label.text=-- --key --", "[{`imported`:1}]"},
    {"import odd.csv Account Wallet.gold=n Label.text=t --key t;", "[{`imported`:1}]"},
    {"SELECT group_concat(text) AS t FROM Label", "[{`t`:`s,s,with,dashes,without`}]"},
    {"spawn Account Label.text=`-- # ;` as a", "[{}]"},
    {"spawn Account Label.text=`\\`; --` as a;", "[{}]"},
    {"get $a", "[{`Label.text`:`-- # ;`,`Wallet.gold`:0}]"},
    {"get $a;", "[{`Label.text`:`\\`; --`,`Wallet.gold`:0}]"},
    {"export Player out.csv;", "[]"},
    {"import out.csv; Player --format csv", "[{`imported`:0}]"},
    {"export Player a--b;c#d", "[]"},
    {"SELECT 1 -- it's; a comment\n\n# and this", "[{`1 -- it's; a comment`:1}]"},
    {"SELECT 2 /* never closed\n# nor here", "[{`2 /* never closed`:2}]"},
    {"count Player", "[{`count`:0}]"},
    {"SELECT 1--1", "[{`1--1`:1}]"},
    {"select '--;#' AS `a;`, 3 AS [b'] # it's", "[{`a;`:`--;#`,`b'`:3}]"},
    {"SELECT 4;; -- twice", "[{`4`:4}]"},
    {"SELECT 5; /* open", "[{`5`:5}]"},
    {"SELECT(6)\r", "[{`(6)`:6}]"},
    {"WITH n AS (SELECT 7 AS end) SELECT end FROM n", "[{`end`:7}]"},
    {"  COUNT Player\t#x", "[{`count`:0}]"},
    {"SELECT 8", "[{`8`:8}]"},
    {"exit", "[]"}};

START_TEST(awkward_lines_of_release_1_0_give_the_same_rows)
{
    create_world(NULL);
    write_file("semi.csv", "text;gold\ns;1\n");
    write_file("odd.csv", "n,t,t;,--\n1,without,with,dashes\n");
    const char *script = "", *wanted = "";
    for (size_t at = 0; at < COUNT_OF(AWKWARD); at++) {
        script = text_of("%s%s\n", script, AWKWARD[at][0]);
        wanted = text_of("%s%s\n", wanted, AWKWARD[at][1]);
    }
    EXPECT_SAME(rows_of((_i == 0 ? from_file : from_pipe)(script)), wanted);
}
END_TEST

START_TEST(two_dashes_start_a_comment_but_a_misspelt_option_is_refused)
{
    create_accounts();
    EXPECT_SAME(rows_of(from_file("--first\n  -- it`s\ncount Account -- don`t\n"
                                  "list Wallet --limit 1 --- --limit 2\ncount Player --")),
                "[{`count`:2}]\n[{`Wallet.gold`:1}]\n[{`count`:0}]\n");
    EXPECT_SAME(SHELL("", "--format", "csv", "world", "-c", "-- why\ncount Account").out,
                "count\n2\n");
    EXPECT_FAILS(text_of("destroy %s --keep-childern", id_from("list Account")),
                 "--keep-children?");
}
END_TEST

START_TEST(a_final_semicolon_is_dropped_where_the_command_fails_with_it)
{
    create_world(NULL);
    write_file("semi.csv", "text;gold\ns;1\n");
    const outcome done =
        from_file("begin;\nspawn Account as a;\nset $a Label.text=`x;`;\n;\n"
                  "set $a Wallet.gold=3; -- more\ncommit ;\nget $a;\n"
                  "import semi.csv Account --delimiter ;;\nexport Account a.csv ;");
    EXPECT_HAS(rows_of(done), "[{`Label.text`:`x;`,`Wallet.gold`:3}]\n[{`imported`:1}]\n[]\n");
    EXPECT_SAME(done.err, "");
    EXPECT_HAS(read_file("a.csv"), "x;");
    EXPECT_HAS(from_file("export Account b.csv;").err, "the final ; is part of `b.csv;`");
    EXPECT_FAILS("count Acount;", "named `Acount`;");
    write_file("bad.csv", "text;gold\ns;1\nt;x\n");
    EXPECT_FAILS("import bad.csv Account --delimiter ;", "line 3");
    EXPECT_FAILS("begin\nspawn Account\nset 0 Wallet.gold=1;", "rolled back");
}
END_TEST

START_TEST(incomplete_sql_goes_on_over_the_next_lines)
{
    create_accounts();
    const char *script = "WITH rich AS ( -- it's\n  SELECT entity FROM Wallet # and this\n\n"
                         "  WHERE gold > 1)\nSELECT text, /* a\ncount */ 'x\n\n# y\ncount' AS z\n"
                         "FROM Label JOIN\nrich USING (entity)\nSELECT *\nFROM Player\n;\n"
                         "count Account";
    const char *wanted = "[{`text`:`b`,`z`:`x\\n\\n# y\\ncount`}]\n[]\n[{`count`:2}]\n";
    EXPECT_SAME(rows_of(from_file(script)), wanted);
    EXPECT_SAME(rows_of(from_pipe(script)), wanted);
    EXPECT_SAME(SHELL("", "--format", "csv", "world", "-c", "SELECT gold # one\nFROM Wallet WHERE",
                      "-c", "gold = 2")
                    .out,
                "gold\n2\n");
    EXPECT_FAILS("info\nSELECT 1 +\n\n", "line 2: incomplete input");
    EXPECT_FAILS("SELECT glod\nspawn Account", "line 1: no such column: glod");
    EXPECT_FAILS("SELECT 1 +\n;\nspawn Account", "syntax error");
}
END_TEST

START_TEST(in_a_file_sql_goes_on_up_to_a_semicolon_or_a_command)
{
    create_accounts();
    const char *script =
        "SELECT gold FROM Wallet\n-- why\nWHERE gold > 0\nAND\ngold < 9\n"
        "ORDER BY 1\nDESC\ncount Player;\nSELECT 1 AS a\nUNION\nSELECT 2\nSELECT 3";
    EXPECT_SAME(rows_of(from_file(script)),
                "[{`gold`:2},{`gold`:1}]\n[{`count`:0}]\n[{`a`:1},{`a`:2}]\n[{`3`:3}]\n");
    EXPECT_HAS(from_pipe(script).err, "line 3: unknown command `WHERE`; SQL runs once");
    EXPECT_FAILS("SELECT 1;\nLIMIT 0", "line 2: unknown command");
    EXPECT_FAILS("SELECT * FROM Wallet\nfenec", "line 2: unknown command `fenec`");
    EXPECT_FAILS("SELECT * FROM Wallet\nDELETE FROM Wallet", "line 2: SQL here only reads");
}
END_TEST

START_TEST(a_statement_of_very_many_lines_is_answered_or_refused)
{
    create_world(NULL);
    FILE *file = create_file("script");
    fputs("SELECT count(*) AS n FROM (VALUES\n", file);
    for (int line = 0; line < 30000; line++) {
        fprintf(file, "(%d),\n", line);
    }
    fputs("(0))\nSELECT '\n", file);
    for (int line = 0; line < 4200; line++) {
        fprintf(file, "%1000d\n", line);
    }
    fclose(file);
    const outcome done = from_pipe(read_file("script"));
    EXPECT_SAME(done.out, "[{`n`:30001}]\n");
    EXPECT_HAS(done.err, "line 30003: the statement is longer than 4 MiB");
}
END_TEST

START_TEST(the_timer_reports_beside_the_rows)
{
    create_world(NULL);
    const outcome done = from_file("info\ntimer on;\n# idle\nSELECT 1 AS a\ntimer off\ninfo");
    EXPECT_HAS(done.out, "\n[]\n[{`a`:1}]\n[]\n");
    EXPECT(strncmp(done.err, "time: ", 6) == 0);
    EXPECT_SAME(strchr(done.err + 6, ' '), " ms\n");
    EXPECT_FAILS("timer yes", "on, off");
}
END_TEST

/* A read-only shell with a pipe at each end. */
typedef struct running {
    pid_t child;
    FILE *input, *output;
} running;

static running start(void)
{
    int in[2], out[2];
    const char *world = test_path("world");
    EXPECT(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
    const pid_t child = fork();
    if (child == 0) {
        if (dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0) {
            execl(SHELL_PATH, SHELL_PATH, "--format", "json", world, NULL);
        }
        _exit(127);
    }
    EXPECT(child > 0 && close(in[0]) == 0 && close(out[1]) == 0);
    return (running){child, fdopen(in[1], "w"), fdopen(out[0], "r")};
}

static const char *ask(const running *shell, const char *lines)
{
    char line[256];
    EXPECT(fputs(lines, shell->input) >= 0 && fflush(shell->input) == 0);
    EXPECT(fgets(line, sizeof line, shell->output) != NULL);
    return text_of("%s", line);
}

static void expect_clean_end(const running *shell)
{
    int status;
    EXPECT(waitpid(shell->child, &status, 0) == shell->child);
    EXPECT_EQ(status, 0);
    fclose(shell->input);
}

START_TEST(a_pipe_is_answered_at_once_and_a_watch_follows_a_writer_until_ctrl_c)
{
    create_accounts();
    const running shell = start();
    EXPECT_SAME(ask(&shell, "SELECT count(*) AS n FROM Wallet\n"), "[{`n`:2}]\n");
    EXPECT_SAME(ask(&shell, "watch 0.01 SELECT sum(gold) AS n\nFROM Wallet;\nnever run\n"),
                "[{`n`:3}]\n");
    answer("spawn Account Wallet.gold=4");
    while (strcmp(ask(&shell, ""), "[{\"n\":7}]\n") != 0) {
    }
    EXPECT(kill(shell.child, SIGINT) == 0);
    expect_clean_end(&shell);
    fclose(shell.output);
}
END_TEST

START_TEST(a_watch_ends_when_nothing_reads_it)
{
    create_accounts();
    const running shell = start();
    EXPECT_SAME(ask(&shell, _i == 0 ? "watch 9999 count Wallet;\n" : "watch .001 count Wallet\n"),
                "[{`count`:2}]\n");
    fclose(shell.output);
    expect_clean_end(&shell);
}
END_TEST

START_TEST(a_watch_that_cannot_work_is_refused)
{
    create_world(NULL);
    EXPECT_FAILS("watch 1", "usage: watch SECONDS COMMAND");
    EXPECT_FAILS("watch count Wallet", "seconds from 0.001");
    EXPECT_FAILS("watch nan info", "seconds from 0.001");
    EXPECT_FAILS("watch 1 watch 1 info", "itself");
    EXPECT_FAILS("watch 1 count Walet", "Wallet?");
    EXPECT_FAILS("watch 0.001 begin", "inside a transaction");
}
END_TEST

void test_register(void)
{
    test_add_loop(awkward_lines_of_release_1_0_give_the_same_rows, 2);
    test_add(two_dashes_start_a_comment_but_a_misspelt_option_is_refused);
    test_add(a_final_semicolon_is_dropped_where_the_command_fails_with_it);
    test_add(incomplete_sql_goes_on_over_the_next_lines);
    test_add(in_a_file_sql_goes_on_up_to_a_semicolon_or_a_command);
    test_add(a_statement_of_very_many_lines_is_answered_or_refused);
    test_add(the_timer_reports_beside_the_rows);
    test_add(a_pipe_is_answered_at_once_and_a_watch_follows_a_writer_until_ctrl_c);
    test_add_loop(a_watch_ends_when_nothing_reads_it, 2);
    test_add(a_watch_that_cannot_work_is_refused);
}

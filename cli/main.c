#include "cli/commands/figures.h"
#include "cli/console/console.h"
#include "cli/text/unicode.h"

#include <getopt.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static const char USAGE[] =
    "Usage: orrery [--write | --create] [--format table|csv|json] DATABASE [-c COMMAND]...\n"
    "       orrery DATABASE --prometheus\n";

static const char HELP[] =
    "\nOpens the database in the folder DATABASE. It is read-only by default, which is safe\n"
    "beside a running server.\n\n"
    "  --write          take the writer's lock, to make changes\n"
    "  --create         as --write, and make the database if it is missing\n"
    "  --format FORMAT  table (the default), csv, or json with one line a command\n"
    "  -c COMMAND       run COMMAND; may be repeated. Without it, commands come from\n"
    "                   standard input, one a line\n"
    "  --prometheus     print the server's figures for Prometheus, and load no world\n"
    "  --help           show this text\n"
    "  --version        show the version\n\n"
    "Examples:\n"
    "  orrery world -c info -c archetypes\n"
    "  orrery world -c help\n"
    "  orrery --create world -c 'schema load world.json'\n"
    "  orrery --format json world -c 'SELECT sum(gold) AS total FROM Wallet'\n\n"
    "Exits with 1 when a command fails, and with 2 for wrong usage.\n";

typedef struct invocation {
    const char *path;
    uint32_t flags;
    size_t format;
    LIST(char *) commands;
    bool wants_help, wants_version, wants_prometheus;
} invocation;

static bool take_option(invocation *call, int key, const char *word)
{
    switch (key) {
    case 1:
        TRY(call->path == NULL ||
            FAIL("%s follows the database; a command goes after -c", QUOTED(optarg)));
        call->path = optarg;
        return true;
    case 'w':
    case 'n':
        call->flags = (call->flags & ORR_OPEN_CREATE) | (key == 'n' ? ORR_OPEN_CREATE : 0);
        return true;
    case 'f':
        return parse_format(optarg, &call->format);
    case 'c':
        LIST_ADD(&call->commands, optarg);
        return true;
    case 'p':
        call->wants_prometheus = true;
        return true;
    case 'h':
    case 'v':
        *(key == 'h' ? &call->wants_help : &call->wants_version) = true;
        return true;
    case ':':
        return FAIL("%s needs a value", word);
    default:
        return FAIL("unknown option %s", QUOTED(word));
    }
}

static bool parse_invocation(int count, char **words, invocation *call)
{
    static const struct option options[] = {{"write", no_argument, NULL, 'w'},
                                            {"create", no_argument, NULL, 'n'},
                                            {"format", required_argument, NULL, 'f'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {"prometheus", no_argument, NULL, 'p'},
                                            {0}};
    for (int key, at = optind;
         /* NOLINTNEXTLINE(concurrency-mt-unsafe): before any thread. */
         (key = getopt_long(count, words, "-:c:h", options, NULL)) != -1; at = optind) {
        TRY(take_option(call, key, words[at]));
    }
    for (; optind < count; optind++) {
        optarg = words[optind];
        TRY(take_option(call, 1, optarg));
    }
    TRY(!call->wants_prometheus ||
        (call->commands.count == 0 && call->flags == ORR_OPEN_READ_ONLY) ||
        FAIL("--prometheus opens no database, so it goes without -c, --write and --create"));
    return call->path != NULL || call->wants_help || call->wants_version ||
           FAIL("no database is named");
}

static bool report(bool ok)
{
    if (!ok) {
        print_message("orrery: ", failure_message());
    }
    return ok;
}

static bool run(const invocation *call)
{
    session shell;
    const bool ok =
        report(session_open(&shell, call->path, call->flags, stdout, call->format)) &&
        (call->commands.count > 0 ? run_commands(&shell, call->commands.items, call->commands.count)
         : isatty(STDIN_FILENO)   ? run_terminal(&shell)
                                  : run_script(&shell, stdin));
    return report(session_close(&shell)) && ok;
}

int main(int count, char **words)
{
    use_utf8();
    invocation call = {.flags = ORR_OPEN_READ_ONLY};
    int code = EXIT_SUCCESS;
    if (!report(parse_invocation(count, words, &call))) {
        fprintf(stderr, "%sTry `orrery --help`.\n", USAGE);
        code = EXIT_USAGE;
    } else if (call.wants_help) {
        printf("%s%s", USAGE, HELP);
    } else if (call.wants_version) {
        printf("orrery %s\n", orr_version());
    } else if (call.wants_prometheus ? !report(print_prometheus(call.path, stdout)) : !run(&call)) {
        code = EXIT_FAILURE;
    }
    free(call.commands.items);
    return code;
}

#include "cli/commands/figures.h"
#include "cli/console/console.h"
#include "cli/explore/explore.h"
#include "cli/text/number.h"
#include "cli/text/unicode.h"

#include <getopt.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static const char USAGE[] =
    "Usage: orrery [--write | --create] [--format table|csv|json] DATABASE [-c COMMAND]...\n"
    "       orrery DATABASE --explore [PORT]\n"
    "       orrery DATABASE --prometheus\n";

static const char HELP[] =
    "\nOpens the database in the folder DATABASE. It is read-only by default, which is safe\n"
    "beside a running server.\n\n"
    "  --write          take the writer's lock, to make changes\n"
    "  --create         as --write, and make the database if it is missing\n"
    "  --format FORMAT  table (the default), csv, or json with one line a command\n"
    "  -c COMMAND       run COMMAND; may be repeated. Without it, commands come from\n"
    "                   standard input, one a line\n"
    "  --explore [PORT] serve a page with a live map, tables and history, on 127.0.0.1;\n"
    "                   by default on a free port\n"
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
    bool wants_help, wants_version, wants_prometheus, wants_explorer;
    bool follows_explore; /* The word before this one was --explore. */
    const char *port;
    uint16_t port_number;
} invocation;

static bool take_option(invocation *call, int key, const char *word)
{
    const bool may_be_port = call->follows_explore;
    call->follows_explore = false;
    switch (key) {
    case 1:
        if (may_be_port && (call->path != NULL || optarg[strspn(optarg, "0123456789")] == '\0')) {
            call->port = optarg;
            return true;
        }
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
    case 'e':
        call->wants_explorer = true;
        call->port = optarg;
        call->follows_explore = optarg == NULL;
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

static bool read_port(invocation *call)
{
    uint64_t number = 0;
    TRY((call->commands.count == 0 && call->flags == ORR_OPEN_READ_ONLY &&
         !call->wants_prometheus) ||
        FAIL("--explore only reads, so it goes without -c, --write, --create and --prometheus"));
    TRY(call->port == NULL || (parse_count(call->port, &number) && number <= UINT16_MAX) ||
        FAIL("the port is a number from 0 to 65535, not %s", QUOTED(call->port)));
    call->port_number = (uint16_t)number;
    return true;
}

static bool parse_invocation(int count, char **words, invocation *call)
{
    static const struct option options[] = {
        {"write", no_argument, NULL, 'w'},         {"create", no_argument, NULL, 'n'},
        {"format", required_argument, NULL, 'f'},  {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},       {"prometheus", no_argument, NULL, 'p'},
        {"explore", optional_argument, NULL, 'e'}, {0}};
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
    TRY(!call->wants_explorer || read_port(call));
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
    if (call->wants_prometheus) {
        return report(print_prometheus(call->path, stdout));
    }
    if (call->wants_explorer) {
#ifdef ORRERY_HAS_EXPLORER
        return report(explore(call->path, call->port_number));
#else
        return report(FAIL("this shell was built with ORRERY_BUILD_EXPLORER off"));
#endif
    }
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
    } else if (!run(&call)) {
        code = EXIT_FAILURE;
    }
    free(call.commands.items);
    return code;
}

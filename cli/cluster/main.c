/* orrery-cluster: the command line. */
#include "cli/cluster/status.h"
#include "cli/output/output.h"
#include "cli/text/failure.h"
#include "cli/text/unicode.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_ALERT = 3 };

static const char USAGE[] = "Usage: orrery-cluster status [zones|standbys|parcels] [OPTION]...\n"
                            "       orrery-cluster drop ZONE [OPTION]...\n"
                            "       orrery-cluster send PARCEL ZONE [OPTION]...\n"
                            "       orrery-cluster discard PARCEL [OPTION]...\n";

static const char HELP[] =
    "\n`status` shows each zone's writer, lease and lag, its standbys, and the parcels under\n"
    "way. `drop` removes a zone that has no writer from PostgreSQL, with its log and\n"
    "checkpoints. `send` gives a stuck parcel a target, and `discard` deletes one for good.\n\n"
    "  --connection TEXT  for libpq, as one word. Default: what PGHOST and its like say.\n"
    "                     Keep the password in ~/.pgpass, where other users cannot see it\n"
    "  --schema NAME      PostgreSQL's schema for the tables. Default: orrery\n"
    "  --format FORMAT    table (the default), json, or csv, which holds one table\n"
    "  --help             show this text\n"
    "  --version          show the version\n\n"
    "Examples:\n"
    "  orrery-cluster status --connection 'host=db.internal dbname=game'\n"
    "  orrery-cluster status parcels --format json\n\n"
    "Exits with 1 when the command fails, and with 2 for wrong usage. `status` exits with 3\n"
    "when a zone has no writer or a parcel is stuck.\n";

enum { STATUS, DROP, SEND, DISCARD };

typedef struct invocation {
    const char *connection, *schema;
    size_t format;
    size_t operands;
    size_t command; /* The first operand. */
    size_t table;   /* The second, of `status`. */
    const char *zone;
    uint64_t parcel;
    bool wants_help, wants_version;
} invocation;

/* Messages quote words, so one that has strayed from --connection must be stopped first. */
static bool may_have_password(const char *word)
{
    const char *key = strstr(word, "password");
    return (key != NULL && strchr(key, '=') != NULL) || strstr(word, "postgres://") != NULL ||
           strstr(word, "postgresql://") != NULL;
}

static bool take_parcel(invocation *call, const char *word)
{
    char *end;
    errno = 0;
    call->parcel = strtoull(word, &end, 10);
    return (isdigit((unsigned char)word[0]) && *end == '\0' && errno == 0) ||
           FAIL("%s is not the number of a parcel", QUOTED(word));
}

static bool take_operand(invocation *call, const char *word)
{
    static const char *const commands[] = {"status", "drop", "send", "discard", NULL};
    const size_t position = call->operands++;
    if (position == 0) {
        return choose_word("command", word, commands, &call->command);
    }
    if (position > (call->command == SEND ? 2 : 1)) {
        return FAIL("%s is one word too many", QUOTED(word));
    }
    if (call->command == STATUS) {
        return choose_word("table", word, STATUS_NAMES, &call->table);
    }
    call->zone = call->command == DROP || position == 2 ? word : NULL;
    return call->zone != NULL || take_parcel(call, word);
}

static bool take_option(invocation *call, int key, const char *word, const char *value)
{
    if (key != 'c' && (may_have_password(word) || (value != NULL && may_have_password(value)))) {
        return FAIL("a connection string goes after --connection, in quotes as one word");
    }
    switch (key) {
    case 1:
        return take_operand(call, word);
    case 'c':
    case 's':
        *(key == 'c' ? &call->connection : &call->schema) = value;
        return true;
    case 'f':
        return parse_format(value, &call->format);
    case 'h':
    case 'v':
        *(key == 'h' ? &call->wants_help : &call->wants_version) = true;
        return true;
    case ':':
        return FAIL("%s needs a value", word);
    default:
        return FAIL("unknown option %.*s", word[1] == '-' ? (int)strcspn(word, "=") : 2, word);
    }
}

static bool parse_invocation(int count, char **words, invocation *call)
{
    static const struct option options[] = {
        {"connection", required_argument, NULL, 'c'}, {"schema", required_argument, NULL, 's'},
        {"format", required_argument, NULL, 'f'},     {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},          {0}};
    for (int key, at = optind;
         /* NOLINTNEXTLINE(concurrency-mt-unsafe): before any thread. */
         (key = getopt_long(count, words, "-:h", options, NULL)) != -1; at = optind) {
        TRY(take_option(call, key, words[at], optarg));
    }
    for (; optind < count; optind++) {
        TRY(take_option(call, 1, words[optind], NULL));
    }
    if (call->wants_help || call->wants_version) {
        return true;
    }
    TRY(call->operands > 0 || FAIL("no command is given"));
    TRY(call->command < SEND || call->operands > 1 || FAIL("the number of a parcel is missing"));
    return call->command == STATUS || call->command == DISCARD || call->zone != NULL ||
           FAIL("%s needs the name of a zone", call->command == DROP ? "drop" : "send");
}

static int fail(int code)
{
    print_message("orrery-cluster: ", failure_message());
    return code;
}

static int show_status(const invocation *call)
{
    snapshot cluster;
    const bool ok = snapshot_take(&cluster, call->connection, call->schema) &&
                    print_status(&cluster, call->table, call->format);
    const int code = !ok ? fail(EXIT_FAILURE) : print_alerts(&cluster) ? EXIT_ALERT : EXIT_SUCCESS;
    snapshot_free(&cluster);
    return code;
}

static int drop_zone(const invocation *call)
{
    if (!succeeded(orr_cluster_drop_zone(call->connection, call->schema, call->zone))) {
        return fail(EXIT_FAILURE);
    }
    print_remark("dropped zone %s; its folders, and any parcels to or from it, stay",
                 QUOTED(call->zone));
    return EXIT_SUCCESS;
}

static int send_parcel(const invocation *call)
{
    if (!succeeded(
            orr_cluster_send_parcel(call->connection, call->schema, call->parcel, call->zone))) {
        return fail(EXIT_FAILURE);
    }
    print_remark("%s the parcel", call->command == SEND ? "sent" : "discarded");
    return EXIT_SUCCESS;
}

int main(int count, char **words)
{
    use_utf8();
    invocation call = {.table = STATUS_ALL};
    if (!parse_invocation(count, words, &call)) {
        fail(EXIT_USAGE);
        fprintf(stderr, "%sTry `orrery-cluster --help`.\n", USAGE);
        return EXIT_USAGE;
    }
    if (call.wants_help) {
        printf("%s%s", USAGE, HELP);
    } else if (call.wants_version) {
        printf("orrery-cluster %s\n", orr_version());
    } else {
        return call.command == DROP     ? drop_zone(&call)
               : call.command == STATUS ? show_status(&call)
                                        : send_parcel(&call);
    }
    return EXIT_SUCCESS;
}

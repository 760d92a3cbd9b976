/* orrery-cluster, run as an operator would, beside real zones. */
#include "tests/cli/driver.h"
#include "tests/cluster/patience.h"
#include "tests/cluster/sql.h"

#include <jansson.h>
#include <orrery/cluster.h>

static test_address server;
static test_schema schema;

#define RUN(...) run_program("", (const char *const[]){COMMAND_PATH, __VA_ARGS__, NULL})
#define COMMAND(...) RUN("--connection", server.connection, "--schema", schema.name, __VA_ARGS__)

static void begin(void)
{
    server = postgres_shared();
    schema = sql_fresh_schema();
}

static orr_zone *open_zone(const char *name, const char *process, uint32_t flags,
                           orr_zone_admit_fn *admit)
{
    orr_zone *zone;
    EXPECT_OK(
        orr_zone_open(&ORR_INIT(orr_zone_desc, .flags = flags, .connection = server.connection,
                                .schema = schema.name, .name = name, .process = process,
                                .admit = admit, .options = &ORR_INIT(orr_options, .workers = 1)),
                      &zone));
    return zone;
}

static orr_zone *create_zone(const char *name)
{
    return open_zone(name, "first", ORR_ZONE_CREATE, NULL);
}

/* Gives the id that the subtree had. */
static orr_entity send_one(orr_zone *source, const char *target)
{
    orr_txn *txn;
    orr_entity root;
    EXPECT_OK(orr_txn_begin(orr_zone_db(source), NULL, &txn));
    EXPECT_OK(orr_spawn(txn, 0, &root));
    EXPECT_OK(orr_zone_hand_over(source, txn, root, target, NULL, 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    return root;
}

static json_t *parse(outcome done, int code)
{
    EXPECT_MSG(done.code == code, "it exited with %d: %s", done.code, done.err);
    json_t *value = json_loads(done.out, JSON_REJECT_DUPLICATES, NULL);
    EXPECT_MSG(value != NULL, "this is not JSON: %.900s", done.out);
    return value;
}

static json_t *cell(json_t *status, const char *table, size_t row, const char *column)
{
    json_t *value = json_object_get(json_array_get(json_object_get(status, table), row), column);
    EXPECT_MSG(value != NULL, "row %zu of %s has no %s", row, table, column);
    return value;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++) {
        count += *text == '\n';
    }
    return count;
}

static void expect_failure(outcome done, int code, const char *words)
{
    EXPECT_MSG(done.code == code, "it exited with %d: %s", done.code, done.err);
    EXPECT_SAME(done.out, "");
    EXPECT_HAS(done.err, words);
    EXPECT_MSG(strstr(done.err, "hunter2") == NULL, "the password is in: %s", done.err);
}

START_TEST(shows_writers_and_standbys)
{
    begin();
    orr_zone *south = create_zone("south"), *north = create_zone("north");
    orr_txn *txn;
    uint64_t sequence;
    EXPECT_OK(orr_txn_begin(orr_zone_db(south), NULL, &txn));
    EXPECT_OK(orr_txn_note(txn, "a commit"));
    EXPECT_OK(orr_txn_commit(txn, &sequence));
    EXPECT_OK(orr_zone_wait(south, sequence, PATIENCE));
    orr_zone *standby = open_zone("south", "second", 0, NULL);
    orr_zone *reader = open_zone("south", "third", ORR_ZONE_FOLLOW_ONLY, NULL);
    AWAIT(count_lines(COMMAND("status", "standbys", "--format", "csv").out) == 3);

    json_t *status = parse(COMMAND("status", "--format", "json"), 0);
    EXPECT_EQ(json_array_size(json_object_get(status, "zones")), 2);
    EXPECT_SAME(json_string_value(cell(status, "zones", 0, "zone")), "north");
    EXPECT_EQ(json_integer_value(cell(status, "zones", 0, "standbys")), 0);
    EXPECT_SAME(json_string_value(cell(status, "zones", 1, "writer")), "first");
    EXPECT(json_is_true(cell(status, "zones", 1, "up")));
    orr_zone_state state = ORR_INIT(orr_zone_state);
    EXPECT_OK(orr_zone_get_state(south, &state));
    EXPECT_EQ(json_integer_value(cell(status, "zones", 1, "epoch")), state.epoch);
    EXPECT_EQ(json_integer_value(cell(status, "zones", 1, "sequence")), sequence);
    EXPECT_EQ(json_integer_value(cell(status, "zones", 1, "standbys")), 1);
    const double lease = json_number_value(cell(status, "zones", 1, "lease"));
    EXPECT(lease > 0 && lease <= 10 && json_integer_value(cell(status, "zones", 1, "stored")) > 0);
    EXPECT(json_is_array(json_object_get(status, "parcels")));
    json_decref(status);

    const outcome page = COMMAND("status");
    EXPECT_SAME(page.err, "");
    EXPECT_HAS(page.out, "\nsouth  true  first ");
    EXPECT_HAS(page.out, "\nsouth  second   true ");
    EXPECT_HAS(page.out, "\nsouth  third    false ");
    EXPECT_HAS(page.out, "\nNo parcels.\n");
    const char *csv = COMMAND("status", "--format=csv").out;
    EXPECT_EQ(count_lines(csv), 3);
    EXPECT_HAS(csv, "zone,up,writer,epoch,lease,heard,sequence,lag,standbys,stored\n`north`,true,");
    EXPECT_SAME(COMMAND("status", "parcels", "--format", "json").out, "[]\n");
    orr_zone *const all[] = {reader, standby, south, north};
    for (size_t at = 0; at < COUNT_OF(all); at++) {
        EXPECT_OK(orr_zone_close(all[at]));
    }
}
END_TEST

START_TEST(alerts_to_zones_with_no_writer)
{
    begin();
    for (int number = 0; number < 12; number++) {
        EXPECT_OK(orr_zone_close(create_zone(text_of("zone-%02d", number))));
    }
    const outcome done = COMMAND("status", "--format", "json");
    json_t *status = parse(done, 3);
    EXPECT(json_is_false(cell(status, "zones", 11, "up")));
    json_decref(status);
    EXPECT_HAS(done.err, "zone `zone-09` has no writer\nalert: in all, zones with no writer: 12;");
    EXPECT_EQ(COMMAND("status", "parcels").code, 3);
}
END_TEST

static orr_status refuse(void *context, orr_txn *txn, const orr_arrival *arrival)
{
    (void)context;
    (void)txn;
    (void)arrival;
    return orr_fail(ORR_USER, "the inn\033[2J is full");
}

START_TEST(alerts_to_stuck_parcels)
{
    begin();
    orr_zone *source = create_zone("source");
    orr_zone *inn = open_zone("inn", "first", ORR_ZONE_CREATE, refuse);
    const orr_entity root = send_one(source, "inn");
    UNTIL (COMMAND("status").code == 3) {
        EXPECT_OK(orr_zone_poll(source, 0, NULL));
        EXPECT_OK(orr_zone_poll(inn, 0, NULL));
    }
    send_one(source, "nowhere");
    UNTIL (strstr(COMMAND("status").out, "nowhere") != NULL) {
        EXPECT_OK(orr_zone_poll(source, 0, NULL));
    }
    const outcome done = COMMAND("status", "--format", "json");
    json_t *status = parse(done, 3);
    EXPECT_SAME(json_string_value(cell(status, "parcels", 0, "source")), "source");
    EXPECT_SAME(json_string_value(cell(status, "parcels", 0, "old_root")),
                text_of("%llu", (unsigned long long)root));
    EXPECT_HAS(json_string_value(cell(status, "parcels", 0, "problem")), "the inn\033[2J is full");
    EXPECT_SAME(json_string_value(cell(status, "parcels", 1, "problem")), "no zone has that name");
    json_decref(status);
    EXPECT_HAS(done.err, "for `inn` is stuck: ");
    EXPECT_HAS(done.err, "for `nowhere` is stuck: no zone has that name");
    EXPECT(strchr(done.err, '\033') == NULL && strchr(COMMAND("status").out, '\033') == NULL);
    EXPECT_OK(orr_zone_close(source));
    EXPECT_OK(orr_zone_close(inn));
}
END_TEST

START_TEST(names_stay_text)
{
    begin();
    const char *name = "=1+1,\"é\";'\033[31m\n--", *process = "@host\a";
    orr_zone *zone = open_zone(name, process, ORR_ZONE_CREATE, NULL);
    json_t *status = parse(COMMAND("status", "--format", "json"), 0);
    EXPECT_SAME(json_string_value(cell(status, "zones", 0, "zone")), name);
    EXPECT_SAME(json_string_value(cell(status, "zones", 0, "writer")), process);
    json_decref(status);
    const char *csv = COMMAND("status", "--format", "csv").out;
    EXPECT_HAS(csv, "\n`'=1+1,``é``");
    EXPECT_HAS(csv, "`'@host");
    EXPECT_OK(orr_zone_close(zone));
    const outcome page = COMMAND("status"), dropped = COMMAND("drop", name);
    EXPECT_HAS(page.out, "=1+1,`é`");
    EXPECT_EQ(dropped.code, 0);
    EXPECT(strpbrk(text_of("%s%s%s", page.out, page.err, dropped.err), "\033\a") == NULL);
}
END_TEST

START_TEST(drops_only_a_zone_with_no_writer)
{
    begin();
    orr_zone *kept = create_zone("kept"), *doomed = create_zone("-doomed");
    expect_failure(COMMAND("drop", "--", "-doomed"), 1, "writer");
    EXPECT_OK(orr_zone_close(doomed));
    EXPECT_EQ(COMMAND("drop", "--", "-doomed").code, 0);
    expect_failure(COMMAND("drop", "--", "-doomed"), 1, "-doomed");
    const outcome left = COMMAND("status");
    EXPECT(left.code == 0 && strstr(left.out, "kept") && !strstr(left.out, "doomed"));
    expect_failure(COMMAND("send", "7", "kept"), 1, "no parcel 7");
    EXPECT_OK(orr_zone_close(kept));
}
END_TEST

START_TEST(names_the_cause_and_never_the_password)
{
    begin();
    expect_failure(COMMAND("status"), 1, schema.name);
    const test_address nobody = postgres_new_address();
    expect_failure(RUN("status", "--connection", text_of("%s password=hunter2", nobody.connection)),
                   1, nobody.folder);
    expect_failure(RUN("status", "--connection",
                       text_of("%s user=guarded password=hunter2", server.connection)),
                   1, "guarded");
    expect_failure(
        RUN("status", "--connection", text_of("%s password=a hunter2", nobody.connection)), 1,
        "connection");
    const char *const strays[] = {"password=hunter2", "--conection=password = hunter2",
                                  "--schema=postgresql://me:hunter2@/game"};
    for (size_t at = 0; at < COUNT_OF(strays); at++) {
        expect_failure(COMMAND("status", strays[at]), 2, "goes after --connection");
        expect_failure(COMMAND("drop", strays[at]), 2, "goes after --connection");
    }
    expect_failure(COMMAND("status", "--pass=hunter2"), 2, "unknown option --pass\n");
    expect_failure(COMMAND("status", "-phunter2"), 2, "unknown option -p\n");
}
END_TEST

START_TEST(explains_wrong_usage)
{
    begin();
    expect_failure(RUN("--format", "json"), 2, "no command is given\nUsage:");
    expect_failure(COMMAND("stats"), 2, "did you mean status?");
    expect_failure(COMMAND("status", "north"), 2, "choose from zones, standbys, parcels");
    expect_failure(COMMAND("status", "--format", "xml"), 2, "unknown format `xml`");
    expect_failure(COMMAND("status", "--schema"), 2, "--schema needs a value");
    expect_failure(COMMAND("drop"), 2, "drop needs the name of a zone");
    expect_failure(COMMAND("send", "7"), 2, "send needs the name of a zone");
    expect_failure(COMMAND("discard"), 2, "the number of a parcel is missing");
    expect_failure(COMMAND("discard", "7x"), 2, "`7x` is not the number of a parcel");
    expect_failure(COMMAND("discard", "7", "north"), 2, "one word too many");
    expect_failure(COMMAND("drop", "a", "b"), 2, "`b` is one word too many");
    EXPECT_HAS(RUN("--help").out, "exits with 3");
    EXPECT_HAS(RUN("--version").out, orr_version());
}
END_TEST

void test_register(void)
{
    test_add(shows_writers_and_standbys);
    test_add(alerts_to_zones_with_no_writer);
    test_add(alerts_to_stuck_parcels);
    test_add(names_stay_text);
    test_add(drops_only_a_zone_with_no_writer);
    test_add(names_the_cause_and_never_the_password);
    test_add(explains_wrong_usage);
}

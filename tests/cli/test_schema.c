#include "tests/cli/driver.h"

#include <dlfcn.h>
#include <orrery_decoder.h>

static const char RICH[] =
    "{`components`: ["
    "{`name`: `Game.Body`, `revision`: 3, `storage`: `single_version`, `fields`: ["
    " {`name`: `on`, `type`: `bool`, `default`: true},"
    " {`name`: `hull`, `type`: `sphere3f`, `default`: [0, -0.0, 0.1, 2], `spatial`:"
    "  {`margin`: 0.25, `space`: `local`, `category`: `mask`}},"
    " {`name`: `mask`, `type`: `u32`, `default`: 4294967295, `renamed_from`: `bits`}]},"
    "{`name`: `Item`, `fields`: ["
    " {`name`: `name`, `type`: `string`, `length`: 10, `default`: `é\\`\\\\?\?/*/1`, `index`: "
    "`unique`},"
    " {`name`: `tags`, `type`: `string`, `length`: 2, `count`: 2, `default`: [`ab`, ``]},"
    " {`name`: `big`, `type`: `u64`, `default`: 18446744073709551615},"
    " {`name`: `low`, `type`: `i64`, `default`: -9223372036854775808},"
    " {`name`: `path`, `type`: `vec2d`, `count`: 2, `default`: [1, 1e300, `-Infinity`, 4]},"
    " {`name`: `owner`, `type`: `entity`, `default`: null, `index`: `ordered`}]},"
    "{`name`: `Seen`, `storage`: `transient`}],"
    "`archetypes`: [{`name`: `Thing`, `components`: [`Game.Body`, `Item`, `LocalTransform`]},"
    " {`name`: `Nothing`, `components`: []}],"
    "`send`: [{`component`: `Item`, `field`: `big`, `to`: `nobody`}, {`component`: `Item`},"
    " {`component`: `Item`, `field`: `path`, `to`: `owner`, `step`: 1.152921504606846976e18},"
    " {`component`: `LocalTransform`, `step`: 0.01}, {`component`: `Seen`, `to`: `owner`},"
    " {`component`: `Bio`}, {`component`: `Bag`}, {`component`: `Parent`}]}";

static const char MODULE[] = "#include `schema.h`\n"
                             "orr_status start(orr_db *db, orr_component *item, size_t *big)\n"
                             "{\n"
                             "    game_ids ids = {0};\n"
                             "    const orr_status status = game_register(db, 0, &ids);\n"
                             "    *item = ids.Item;\n"
                             "    *big = offsetof(Item, big);\n"
                             "    return status;\n"
                             "}\n";

typedef orr_status start_fn(orr_db *db, orr_component *item, size_t *big);

static void register_from(start_fn *start, const char *folder, uint32_t flags)
{
    orr_db *db;
    orr_component item, found;
    size_t big;
    orr_field_desc desc = ORR_INIT(orr_field_desc);
    EXPECT_OK(orr_open(test_path(folder), &ORR_INIT(orr_options, .flags = flags), &db));
    EXPECT_OK(start(db, &item, &big));
    EXPECT_OK(orr_component_find(db, "Item", &found));
    EXPECT_OK(orr_field_describe(db, found, 2, &desc));
    EXPECT(item == found && big == desc.offset);
    EXPECT_OK(orr_close(db));
}

/* A record at a time, since ids, and so the order, depend on what was registered first. */
static void expect_fresh_has_the_same_schema(void)
{
    static const char script[] = "schema Game.Body\nschema Item\nschema Seen\nschema Bio\n"
                                 "schema Art.Icon\nschema Bag\nschema Member\nschema Chair\n"
                                 "schema Guild\nschema Marker\nschema Nothing\nschema Spot\n"
                                 "schema LocalTransform";
    const outcome own = SHELL(script, "world");
    EXPECT_EQ(own.code, 0);
    EXPECT_SAME(SHELL(script, "fresh").out, own.out);
}

/* The shared game's records, and beside them every kind of default. */
static void create_rich_world(void)
{
    create_world(GAME);
    write_file("rich.json", RICH);
    answer("schema load rich.json --merge");
}

/* Compiles module.c, and gives its function `start`. The module stays loaded. */
static void *load_module(const char *standard, const char *includes)
{
    const outcome built = run_program(
        "", (const char *const[]){COMPILER_PATH, standard, "-Wall", "-Wextra", "-Wpedantic",
                                  "-Wconversion", "-Werror", "-I", includes, "-shared", "-fPIC",
                                  "module.c", "-o", "module.so", NULL});
    EXPECT_MSG(built.code == 0, "%s", built.err);
    void *module = dlopen(test_path("module.so"), RTLD_NOW);
    EXPECT_MSG(module != NULL, "%s", dlerror()); /* NOLINT(concurrency-mt-unsafe) */
    return dlsym(module, "start");
}

START_TEST(a_generated_header_compiles_and_registers_the_same_schema)
{
    create_rich_world();
    write_file("schema.h", SHELL("schema header --prefix game", "world").out);
    write_file("module.c", MODULE);
    start_fn *start;
    *(void **)&start = load_module("-std=c11", INCLUDE_PATH);

    /* A read-only database accepts only records that it has already. */
    register_from(start, "world", ORR_OPEN_READ_ONLY);
    register_from(start, "fresh", ORR_OPEN_CREATE);
    expect_fresh_has_the_same_schema();
    EXPECT_HAS(answer("schema header"), "[{`header`:`/* Generated");
}
END_TEST

static const char CLIENT[] = "#include `client.h`\n"
                             "const uint8_t *start(size_t *sizes)\n"
                             "{\n"
                             "    sizes[0] = sizeof game_description;\n"
                             "    sizes[1] = sizeof(Item);\n"
                             "    sizes[2] = offsetof(Item, low);\n"
                             "    sizes[3] = sizeof(Bag);\n"
                             "    sizes[4] = sizeof(LocalTransform);\n"
                             "    return game_description;\n"
                             "}\n";

START_TEST(a_clients_header_stands_alone_and_agrees_with_the_description)
{
    create_rich_world();
    const char *header = SHELL("schema header --prefix game --client", "world").out;
    EXPECT(strstr(header, "big") == NULL && strstr(header, "Body") == NULL);
    write_file("client.h", header);
    write_file("module.c", CLIENT);
    const uint8_t *(*start)(size_t *);
    *(void **)&start = load_module(_i == 0 ? "-std=c99" : "-std=c11", ".");
    size_t sizes[5];
    const uint8_t *description = start(sizes);

    uint8_t written[4096];
    answer("schema wire world.wire");
    FILE *file = fopen(test_path("world.wire"), "rb");
    EXPECT(file != NULL && fread(written, 1, sizeof written, file) == sizes[0]);
    EXPECT(fclose(file) == 0 && memcmp(written, description, sizes[0]) == 0);

    orr_decoder *decoder;
    orr_decoder_component item, bag;
    orr_decoder_field_info low = ORR_DECODER_INIT(orr_decoder_field_info);
    EXPECT_EQ(orr_decoder_create(description, sizes[0], NULL, &decoder, NULL), ORR_DECODER_OK);
    EXPECT_EQ(orr_decoder_find_component(decoder, "Item", sizes[1], &item, NULL), ORR_DECODER_OK);
    EXPECT_EQ(orr_decoder_find_field(decoder, item, "low", 8, &low, NULL), ORR_DECODER_OK);
    EXPECT(low.offset == sizes[2] && sizes[4] == sizeof(orr_transform));
    EXPECT_EQ(orr_decoder_find_list(decoder, "Bag", sizes[3], &bag, NULL), ORR_DECODER_OK);
    orr_decoder_destroy(decoder);
}
END_TEST

START_TEST(a_description_of_nothing_comes_with_a_remark)
{
    create_world(NULL);
    EXPECT_HAS(SHELL("schema wire world.wire", "world").err, "no send rules");
    EXPECT_HAS(SHELL("schema header --client", "world").err, "no send rules");
    EXPECT_FAILS("schema wire absent/world.wire", "absent/world.wire");
}
END_TEST

START_TEST(a_saved_schema_loads_as_the_same_one)
{
    create_rich_world();
    EXPECT_ANSWER("schema save saved.json\nschema load saved.json", "[]");
    EXPECT_EQ(SHELL("schema load saved.json", "--create", "fresh").code, 0);
    expect_fresh_has_the_same_schema();
    EXPECT_HAS(
        answer("schema Item"),
        "`field`:`big`,`type`:`u64`,`details`:`default 18446744073709551615, sent to nobody`");
}
END_TEST

START_TEST(a_saved_schema_leaves_out_the_clusters_components_and_loading_it_keeps_them)
{
    create_world("{`components`: [{`name`: `orrery.cluster.Receipt`, `fields`: []}]}");
    EXPECT_ANSWER("schema save saved.json\nschema load saved.json", "[]");
    EXPECT_SAME(read_file("saved.json"), "{\n  `components`: [\n  ],\n  `archetypes`: [\n  ]\n}\n");
    EXPECT_HAS(answer("schema"), "orrery.cluster.Receipt");
}
END_TEST

START_TEST(a_bad_schema_file_is_refused_with_the_place_and_the_cause)
{
    static const char *const cases[][2] = {
        {"`type`: `i32`, `idnex`: `unique`",
         "component `A`: field `v`: unknown key `idnex`; did you"},
        {"`type`: `int`", "unknown type `int`"},
        {"`count`: 2", "`type` is missing"},
        {"`type`: `string`", "`length` is missing"},
        {"`type`: `i32`, `count`: `2`", "`count` must be a number, not text"},
        {"`type`: `i32`, `count`: 0", "from 1 to"},
        {"`type`: `i8`, `default`: 300", "default: `300` is outside the range"},
        {"`type`: `vec2f`, `default`: 1", "array of 2"},
        {"`type`: `vec2f`, `spatial`: {`mdoe`: `static`}", "spatial: unknown key `mdoe`"},
        {"`type`: `i32`, `type`: `i64`", "duplicate"},
        {"`type`: `i32`,\n", "line 2, column 1"},
        {"`type`: `i32` // why", "JSON has no comments"}};
    create_world("\xef\xbb\xbf{\r\n}");
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        write_file("bad.json",
                   text_of("{`components`: [{`name`: `A`, `fields`: [{`name`: `v`, %s}]}]}",
                           cases[at][0]));
        EXPECT_FAILS("schema load bad.json", cases[at][1]);
    }
    EXPECT_FAILS("schema load absent.json", "cannot read absent.json");
}
END_TEST

START_TEST(lists_rules_indexes_pins_and_lasting_archetypes_are_shown)
{
    static const char *const shown[] = {
        "`revision`:1,`field`:null,`type`:null,`details`:`number 40`",
        "`details`:`unique_unless_default, default ",
        "`field`:null,`type`:`text(24)`,`details`:`renamed from Story`",
        "`type`:`bytes(4)`",
        "`type`:`list(3)`",
        "`field`:`giver`,`type`:`entity`,`details`:`on_destroy clear`",
        "`field`:`by_price`,`type`:`index`,`details`:`ordered over price, row`",
        "`name`:`Hero`,`kind`:`archetype`,`revision`:2,`field`:null,`type`:`lasting`",
        "`name`:`Named`,`kind`:`archetype`,`revision`:null,`field`:null,`type`:null"};
    static const char *const remembered[] = {
        "`text string(8) unique_unless_default; number 40`", "`text(24); renamed from Story`",
        "`list(3) of item u64, count u8, giver entity on_destroy clear`",
        "price f32; index by_place unique_unless_default over row, place; index by_price"};
    create_world(GAME);
    const char *schema = answer("schema"), *history = answer("schema history");
    for (size_t at = 0; at < COUNT_OF(shown); at++) {
        EXPECT_HAS(schema, shown[at]);
    }
    for (size_t at = 0; at < COUNT_OF(remembered); at++) {
        EXPECT_HAS(history, remembered[at]);
    }
}
END_TEST

START_TEST(a_bad_list_index_or_archetype_is_refused)
{
    static const char *const cases[][2] = {
        {"`components`: [{`name`: `A`, `list`: {`of`: `text`}}]", "list: `max` is missing"},
        {"`components`: [{`name`: `A`, `list`: {`of`: `txt`, `max`: 1}}]", "did you mean text?"},
        {"`components`: [{`name`: `A`, `list`: 5}]", "list: found a number where an object"},
        {"`components`: [{`name`: `A`, `number`: 5000}]", "`number` must be a whole number"},
        {"`components`: [{`name`: `A`, `indexes`: [{`name`: `i`}]}]", "`i`: `fields` is missing"},
        {"`components`: [{`name`: `A`, `indexes`: [{`name`: `i`, `fields`: [`gone`]}]}]", "gone"},
        {"`archetypes`: [{`name`: `A`, `components`: [], `lasting`: 1}]", "true or false"},
        {"`archetypes`: [{`name`: `Hero`, `components`: [`Name`], `lasting`: true}]", "revision"}};
    create_world(GAME);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        write_file("bad.json", text_of("{%s}", cases[at][0]));
        EXPECT_FAILS("schema load bad.json --merge", cases[at][1]);
    }
}
END_TEST

START_TEST(send_rules_are_shown_planned_and_dropped_unless_merged)
{
    create_rich_world();
    EXPECT_HAS(answer("schema LocalTransform"),
               "`field`:null,`type`:null,`details`:`sent to all, step 0.01`");
    EXPECT_HAS(answer("schema Seen"), "`details`:`tag, sent to owner`");
    write_file("next.json", "{`send`: [{`component`: `Seen`, `to`: `nobody`}]}");
    EXPECT_ANSWER("schema load next.json --merge",
                  "[{`subject`:`Seen`,`change`:`stop sending`,`entities`:0,`loses_data`:false}]");
    EXPECT_HAS(answer("schema Parent"), "sent to all");
    write_file("next.json", "{}");
    answer("schema load next.json --allow-loss\nschema save saved.json");
    EXPECT_SAME(read_file("saved.json"), "{\n  `components`: [\n  ],\n  `archetypes`: [\n  ]\n}\n");
}
END_TEST

START_TEST(a_bad_send_rule_is_refused)
{
    static const char *const cases[][2] = {
        {"`send`: {}", "`send` must be an array"},
        {"`sned`: []", "did you mean send?"},
        {"`send`: [{`component`: `Bio`}, {`to`: `all`}]", "rule number 2: `component` is missing"},
        {"`send`: [{`component`: `Bio`, `to`: `onwer`}]", "did you mean owner?"},
        {"`send`: [{`component`: `Spot`, `setp`: 1}]", "did you mean step?"},
        {"`send`: [{`component`: `Spot`, `step`: `1`}]", "`step` must be a number"},
        {"`send`: [{`component`: `Spot`, `step`: -1}]", "Spot: the step -1 is not from"},
        {"`send`: [{`component`: `Spto`}]", "Spto, which is not a component"},
        {"`components`: [{`name`: `A`, `send`: `all`}]", "`A`: `send` belongs at the top level"}};
    create_world(GAME);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        write_file("bad.json", text_of("{%s}", cases[at][0]));
        EXPECT_FAILS("schema load bad.json --merge", cases[at][1]);
    }
}
END_TEST

START_TEST(a_renamed_component_keeps_its_values)
{
    create_world(GAME);
    answer("spawn Chair as a\nadd $a Bio Bio=`kept`");
    write_file("next.json", "{`components`: [{`name`: `Tale`, `revision`: 2, `renamed_from`: `Bio`,"
                            " `list`: {`of`: `text`, `max`: 99}}]}");
    EXPECT_ANSWER("schema load next.json --merge\nlist Tale", "[{`Tale`:`kept`}]");
}
END_TEST

START_TEST(a_load_migrates_and_loses_data_only_with_consent)
{
    create_world(NULL);
    answer("spawn Account Label.text=`a` Wallet.gold=7");
    write_file("next.json", "{`components`: [{`name`: `Wallet`, `revision`: 2, `fields`: ["
                            "{`name`: `coins`, `type`: `i64`, `renamed_from`: `gold`},"
                            "{`name`: `gems`, `type`: `u8`, `default`: 5}]}]}");
    EXPECT_FAILS("schema load next.json", "--allow-loss");
    EXPECT_HAS(SHELL("schema load next.json --dry-run", "--format", "json", "world").out,
               "`entities`:1,`loses_data`:true");
    EXPECT_ANSWER("SELECT * FROM Wallet\nschema load next.json --merge\nSELECT * FROM Account",
                  "[{`text`:`a`,`coins`:7,`gems`:5}]");
    EXPECT_HAS(answer("schema history"), "{`name`:`Wallet`,`revision`:1,`live`:false,");
    EXPECT_ANSWER("schema load next.json --allow-loss\nlist Wallet",
                  "[{`Wallet.coins`:7,`Wallet.gems`:5}]");
    EXPECT_FAILS("count Label", "no component");
}
END_TEST

START_TEST(what_an_archetype_passes_over_for_a_further_component_is_counted_aloud)
{
    static const char *const commands[] = {"count Player", "list Player", "export Player out.csv",
                                           "SELECT * FROM Player a, Player b",
                                           "SELECT * FROM Player WHERE gold = 1"};
    static const char records[] = "`components`: [{`name`: `Frozen`}, {`name`: `Rank`}, "
                                  "{`name`: `Wallet`, `fields`: "
                                  "[{`name`: `gold`, `type`: `i32`, `index`: `ordered`}]}]";
    static const char archetypes[] = "{%s, `archetypes`: [{`name`: `Player`, `components`: [%s]}, "
                                     "{`name`: `Officer`, `components`: [`Wallet`, `Rank`]}]}";
    create_world(text_of(archetypes, records, "`Wallet`"));
    answer("spawn Player\nspawn Officer");
    EXPECT_SAME(SHELL("count Player", "world").err, "");
    answer("spawn Player as a\nspawn Player as b\nadd $a Frozen\nadd $b Frozen\ncount Frozen");
    for (size_t at = 0; at < COUNT_OF(commands); at++) {
        EXPECT_SAME(SHELL(commands[at], "--format", at % 2 ? "json" : "csv", "world").err,
                    "Player: passed over 2 entities that have its components and more; ask by a "
                    "component to take them in\n");
    }
    EXPECT_ANSWER("count Player", "[{`count`:1}]");
    EXPECT_SAME(SHELL("count Wallet\ncount Officer", "world").err, "");
    write_file("next.json", text_of(archetypes, records, "`Wallet`, `LocalTransform`"));
    EXPECT_HAS(answer("schema load next.json --dry-run"),
               "pass over the entities that have further components`,`entities`:2");
}
END_TEST

void test_register(void)
{
    test_add(what_an_archetype_passes_over_for_a_further_component_is_counted_aloud);
    test_add(a_generated_header_compiles_and_registers_the_same_schema);
    test_add_loop(a_clients_header_stands_alone_and_agrees_with_the_description, 2);
    test_add(a_description_of_nothing_comes_with_a_remark);
    test_add(a_saved_schema_loads_as_the_same_one);
    test_add(a_saved_schema_leaves_out_the_clusters_components_and_loading_it_keeps_them);
    test_add(a_bad_schema_file_is_refused_with_the_place_and_the_cause);
    test_add(lists_rules_indexes_pins_and_lasting_archetypes_are_shown);
    test_add(a_bad_list_index_or_archetype_is_refused);
    test_add(send_rules_are_shown_planned_and_dropped_unless_merged);
    test_add(a_bad_send_rule_is_refused);
    test_add(a_renamed_component_keeps_its_values);
    test_add(a_load_migrates_and_loses_data_only_with_consent);
}

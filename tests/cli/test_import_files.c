/* Ordinary files: JSON arrays and GeoJSON, comments, spellings, scales and references. */
#include "tests/cli/driver.h"

static const char FLEET[] =
    "{`components`: ["
    " {`name`: `Ship`, `fields`: [{`name`: `name`, `type`: `string`, `length`: 24},"
    "   {`name`: `vessel_type`, `type`: `i64`}, {`name`: `isMoored`, `type`: `bool`}]},"
    " {`name`: `Site`, `fields`: [{`name`: `at`, `type`: `vec2d`, `spatial`: {}}]},"
    " {`name`: `Area`, `fields`: [{`name`: `box`, `type`: `aabb3f`, `spatial`: {}}]},"
    " {`name`: `Tow`, `fields`: [{`name`: `tug`, `type`: `entity`, `on_destroy`: `clear`,"
    "   `index`: `unique_unless_default`}]},"
    " {`name`: `Convoy`, `list`: {`max`: 4}, `fields`: [{`name`: `with`, `type`: `entity`}]},"
    " {`name`: `Wake`, `storage`: `transient`, `fields`: [{`name`: `size`, `type`: `f32`}]}],"
    " `archetypes`: [{`name`: `Boat`, `components`: [`Ship`]},"
    " {`name`: `Buoy`, `components`: [`Site`]}, {`name`: `Zone`, `components`: [`Area`]},"
    " {`name`: `Placed`, `components`: [`Ship`, `Site`]},"
    " {`name`: `Barge`, `components`: [`Ship`, `Tow`, `Convoy`]},"
    " {`name`: `Ferry`, `lasting`: true, `components`: [`Ship`, `Wake`]},"
    " {`name`: `Joint`, `components`: [`LocalTransform`]}]}";

static outcome run_json(const char *script)
{
    return SHELL(script, "--write", "--format", "json", "world");
}

/* Imports a text, compares the answer to `query`, and takes it back. Gives the remarks. */
static const char *expect_rows(const char *name, const char *text, const char *words,
                               const char *query, const char *wanted)
{
    write_file(name, text);
    const outcome done = run_json(text_of("begin\nimport %s %s\n%s\nrollback", name, words, query));
    EXPECT_MSG(done.code == 0, "%.200s: %s", text, done.err);
    EXPECT_HAS(done.out, text_of("\n%s\n", wanted));
    return done.err;
}

/* Each case is a file, the words after its name, and a part of the message. */
static void expect_refusals(const char *name, const char *const cases[][3], size_t count)
{
    for (size_t at = 0; at < count; at++) {
        write_file(name, cases[at][0]);
        const outcome done = run_json(text_of("import %s %s", name, cases[at][1]));
        EXPECT_MSG(done.code == 1, "%.200s was read", cases[at][0]);
        EXPECT_HAS(done.err, cases[at][2]);
    }
    EXPECT_ANSWER("SELECT (SELECT count(*) FROM Ship) + (SELECT count(*) FROM Site) AS n",
                  "[{`n`:0}]");
}

#define BOATS                                                                                      \
    "SELECT group_concat(name || vessel_type || isMoored) AS s FROM "                              \
    "(SELECT * FROM Boat ORDER BY vessel_type)"

START_TEST(a_column_is_matched_in_any_usual_spelling_unless_that_leaves_doubt)
{
    static const char *const headers[] = {"Name,VesselType,is_moored", "NAME,VESSELTYPE,IS MOORED",
                                          "shipName,ShipVesselType,is-moored",
                                          "name,vesselType,IsMoored"};
    create_world(FLEET);
    for (size_t at = 0; at < COUNT_OF(headers); at++) {
        EXPECT_SAME(
            expect_rows("f", text_of("%s\na,7,1\n", headers[at]), "Boat", BOATS, "[{`s`:`a71`}]"),
            "");
    }
    expect_rows("f", "{`name`:`a`,`VesselType`:7}", "Boat", BOATS, "[{`s`:`a70`}]");
    expect_rows("f", "CallSign\na\n", "Boat Ship.name=call_sign", BOATS, "[{`s`:`a00`}]");
    EXPECT_HAS(expect_rows("f", "VesselType,vessel_type\n1,2\n", "Boat", BOATS, "[{`s`:`20`}]"),
               "ignored columns: `VesselType`");
    EXPECT_HAS(
        expect_rows("f", "name,VesselType,vesselType\na,1,2\n", "Boat", BOATS, "[{`s`:`a00`}]"),
        "ignored columns: `VesselType`, `vesselType`");
}
END_TEST

START_TEST(t_and_f_are_booleans)
{
    create_world(FLEET);
    expect_rows("f", "name,vessel_type,isMoored\na,1,t\nb,2,f\nc,3,T\n", "Boat", BOATS,
                "[{`s`:`a11,b20,c31`}]");
}
END_TEST

START_TEST(no_integer_in_json_passes_through_a_double)
{
    static const char *const cases[][2] = {{"9007199254740993.0", "9007199254740993"},
                                           {"9.007199254740993e15", "9007199254740993"},
                                           {"-9223372036854775808.00", "-9223372036854775808"},
                                           {"1.5e11", "150000000000"}};
    static const char *const refused[][3] = {
        {"{`vessel_type`:3.00000000000000000001}", "Boat", "is not a whole number"},
        {"{`vessel_type`:1.23457e17}", "Boat", "lost digits"}};
    create_world(FLEET);
    expect_refusals("f", refused, COUNT_OF(refused));
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        expect_rows("f", text_of("{`vessel_type`:%s}", cases[at][0]), "Boat",
                    "SELECT vessel_type AS n FROM Boat", text_of("[{`n`:%s}]", cases[at][1]));
    }
    /* As text and as a key, one number has one spelling. */
    expect_rows("f", "{`name`:1.50,`k`:1.0}\n{`name`:1e2,`vessel_type`:1,`k`:2,`p`:1}",
                "Boat --key k --parent p", BOATS, "[{`s`:`1.500,10010`}]");
    const char *barge = id_from("spawn Barge");
    EXPECT_FAILS(text_of("set %s Convoy={`with`:%s.00000000000000000001}", barge, barge), "with");
}
END_TEST

START_TEST(windows_1258_keeps_its_last_letter)
{
    create_world(FLEET);
    expect_rows("f", "name\nSaigon", "Boat --encoding windows-1258", BOATS, "[{`s`:`Saigon00`}]");
}
END_TEST

START_TEST(comments_above_the_header_are_skipped_and_below_it_are_data)
{
    const char *licence = "";
    for (int line = 0; line < 80; line++) {
        licence = text_of("%s# line %d of the `licence\n", licence, line);
    }
    const char *const tops[] = {"# name,vessel_type\nname,vessel_type\n",
                                "# name, vessel_type, isMoored\n\nname,vessel_type\n",
                                "# exported\n#name,vessel_type\n",
                                text_of("%sname,vessel_type\n", licence)};
    create_world(FLEET);
    for (size_t at = 0; at < COUNT_OF(tops); at++) {
        expect_rows("f", text_of("%sname,1\n#b,2\n", tops[at]), "Boat", BOATS,
                    "[{`s`:`name10,#b20`}]");
    }
    const char *text = "name,vessel_type\n# why\n`a\n#b`,1\n#c,2\n";
    expect_refusals("f", (const char *const[][3]){{text, "Boat", "add --skip-comments"}}, 1);
    EXPECT_HAS(expect_rows("f", text, "Boat --skip-comments", BOATS, "[{`s`:`a\\n#b10`}]"),
               "comment lines skipped: 2");
}
END_TEST

START_TEST(a_file_with_no_header_is_read_by_column_numbers)
{
    static const char *const refused[][3] = {
        {"a,1\n", "Boat", "add --no-header"},
        {"a,1\n", "Boat Ship.name=1 Ship.vessel_type=2", "add --no-header"},
        {"a,1\n", "Boat Ship.name=3 --no-header", "numbered from 1 to 2"},
        {"a,1\nb,2,3\n", "Boat Ship.name=1 --no-header", "line 2 has 3 cells"},
        {"1,5;2,5\n", "Buoy Site.at=1,2 --no-header", "say which with --delimiter"},
        {"a\n", "Boat --no-header --header-line 1", "give one of"}};
    const char *words = "Boat Ship.name=3 Ship.vessel_type=1 --no-header";
    create_world(FLEET);
    expect_refusals("f", refused, COUNT_OF(refused));
    EXPECT_HAS(expect_rows("f", "1,x,a\n\n2,y,b", words, BOATS, "[{`s`:`a10,b20`}]"),
               "ignored columns: `2`");
    expect_rows("f", "Title\n# note\n1;x,y,z,w;a\n2;;b\n",
                text_of("%s --first-line 2 --skip-comments", words), BOATS, "[{`s`:`a10,b20`}]");
}
END_TEST

START_TEST(a_scale_for_each_axis_is_taken_if_it_is_uniform)
{
    static const char *const refused[][3] = {
        {"sx,sy,sz\n1,1,1\n1,1.001,1\n", "Joint LocalTransform.scale=sx,sy,sz",
         "line 3, column `sx`: the scale is 1 on one axis and 1.001 on another"},
        {"{`scale`:[1,-1,1]}", "Joint", "the scale is -1 on one axis"},
        {"{`scale`:[1e-6,2e-6,1e-6]}", "Joint", "on one axis"},
        {"{`scale`:[1,`NaN`,1]}", "Joint", "not a finite"},
        {"{`scale`:[1,1,1,1]}", "Joint", "or one for each axis, not 4"},
        {"{`sx`:1,`sy`:1}", "Joint LocalTransform.scale=sx,sy,sz", "has no column `sz`"}};
    const char *query = "SELECT group_concat(scale) AS s FROM (SELECT scale FROM Joint ORDER BY 1)";
    create_world(FLEET);
    expect_refusals("f", refused, COUNT_OF(refused));
    expect_rows("f", "sx,sy,sz\n0.500001,0.5,0.499999\n2,2.000001,2\n3,,3\n",
                "Joint LocalTransform.scale=sx,sy,sz --missing default", query,
                "[{`s`:`0.5,1.0,2.0`}]");
    expect_rows("f", "{`scale`:[2,2,2.000001]}\n{`scale`:3}", "Joint", query, "[{`s`:`2.0,3.0`}]");
    expect_rows("f", "scale\n`[2, 2, 2]`\n3\n", "Joint", query, "[{`s`:`2.0,3.0`}]");
}
END_TEST

START_TEST(references_are_remapped_by_key_on_request_and_remarked_on_otherwise)
{
    const char *file = _i == 0 ? "out.csv" : "out.jsonl";
    const char *query =
        "SELECT count(*) AS n FROM Barge a JOIN Barge b ON a.tug = b.entity AND b.tug = a.entity "
        "WHERE a.Convoy = '[{`with`:`' || b.entity || '`},{`with`:null}]'";
    create_world(FLEET);
    answer(text_of("spawn Barge as a\nspawn Barge Tow.tug=$a Convoy=[{`with`:`$a`},{}] as b\n"
                   "set $a Tow.tug=$b Convoy=[{`with`:`$b`},{}]\nexport Barge %s",
                   file));
    const outcome done = run_json(text_of("import %s Barge --key entity --remap\n%s", file, query));
    EXPECT_HAS(done.out, "[{`n`:4}]");
    EXPECT(strstr(done.err, "references") == NULL);
    write_file("old.jsonl", text_of("{`entity`:1,`tug`:%s}", id_from("spawn Boat")));
    EXPECT_HAS(run_json("import old.jsonl Barge --key entity").err,
               "not remapped, and keep the file's ids: 1; if they are to its rows, import with "
               "--remap");
}
END_TEST

START_TEST(a_reference_may_be_any_key_and_one_that_no_row_has_needs_a_choice)
{
    static const char *const refused[][3] = {
        {"name,tug\na,b\n", "Barge --key name --remap", "line 2, Tow.tug: no row has the key `b`"},
        {"name,tug\na,b\n", "Barge --key name --remap --outside keep", "not an entity id"},
        {"name,tug\na,77\n", "Barge --key name --remap --outside keep", "77 is not alive"},
        {"name,tug\na,a\nb,a\n", "Barge --key name --remap", "on line 2 too"},
        {"name,tug\na,a\n", "Barge", "add --key COLUMN --remap"},
        {"name\na\n", "Barge --remap", "--remap needs --key"}};
    const char *query = "SELECT group_concat(p) AS s FROM (SELECT a.name || '>' || b.name AS p "
                        "FROM Barge a JOIN Ship b ON a.tug = b.entity ORDER BY 1)";
    create_world(FLEET);
    expect_refusals("f", refused, COUNT_OF(refused));
    expect_rows("f", "name,tug\na,0\n0,007\n007,7\n7,none\n", "Barge --key name --remap", query,
                "[{`s`:`007>7,0>007,a>0`}]");
    const char *text = text_of("name,tug\na,%s\nb,a\n", id_from("spawn Boat Ship.name=`old`"));
    EXPECT_HAS(expect_rows("f", text, "Barge --key name --remap --outside keep", query,
                           "[{`s`:`a>old,b>a`}]"),
               "kept as ids: 1");
    EXPECT_HAS(
        expect_rows("f", text, "Barge --key name --remap --outside clear", query, "[{`s`:`b>a`}]"),
        "cleared: 1");
}
END_TEST

START_TEST(what_an_import_leaves_out_or_fills_in_is_counted_in_every_format)
{
    const char *format = (const char *[]){"table", "csv", "json"}[_i];
    create_world(FLEET);
    write_file("f", "Fleet list\n,name,vessel_type\n0,a,\n1,b,2\n2,c,n/a\n");
    const outcome done = SHELL("import f Boat --missing default\nimport f Boat --missing skip",
                               "--write", "--format", format, "world");
    EXPECT_HAS(done.err, "missing values filled in with defaults: 2");
    EXPECT_HAS(done.err, "rows skipped for missing values: 2");
    EXPECT_HAS(done.err, "ignored columns: number 1 (no name)");
    EXPECT_HAS(done.err, "left at their defaults: Ship.isMoored");
    EXPECT_HAS(done.err, "lines skipped above the header: 1");
}
END_TEST

START_TEST(an_export_says_what_it_leaves_out)
{
    create_world(FLEET);
    EXPECT(strstr(run_json("spawn Ferry\nexport Ferry out.csv").err, "further") == NULL);
    const outcome done = run_json("spawn Ferry as a\nadd $a Site\nexport Ferry out.csv");
    EXPECT_HAS(done.err, "left out the further components of 1 entity");
    EXPECT_HAS(done.err, "Wake is transient");
}
END_TEST

START_TEST(no_hint_offers_an_option_that_was_given)
{
    /* A file, the words, the cause, and what the message must not say. */
    static const char *const cases[][4] = {
        {"name\n\x81\n", "Boat --encoding windows-1252", "another encoding", "--encoding"},
        {"name;vessel_type\na;1;2\n", "Boat --delimiter ;", "in quotes", "--delimiter"},
        {"name,vessel_type\n,-\n,t\n", "Boat --first-line 3", "not a number", "--first-line"},
        {"name,vessel_type\na\nb,1\n", "Boat --last-line 3", "has 1 cell", "--last-line"},
        {"name,vessel_type\nTotal,1x\n", "Boat --last-line 2", "not a number", "--last-line"},
        {"vessel_type\n`1,5`\n", "Boat --decimal comma", "not a whole number", "--decimal"},
        {"name\na\n", "Boat --header-line 5", "ends before its header on line 5", "empty"},
        {"a,1\n", "Boat --no-header", "as in Ship.name=1", "--no-header"},
        {"{`name`:`a`,`lon`:1}", "Placed Site.at=lon,lat", "no column `lat`", "name one"},
        {"{`a`:1}", "Boat Ship.name=b", "no column matches a mapping", "map them"},
        {"Call,CALL\na,b\n", "Boat Ship.name=call", "spell one of them", "mapping"}};
    create_world(FLEET);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        write_file("f", cases[at][0]);
        const outcome done = run_json(text_of("import f %s", cases[at][1]));
        EXPECT_HAS(done.err, cases[at][2]);
        EXPECT_MSG(strstr(done.err, cases[at][3]) == NULL, "%s", done.err);
    }
}
END_TEST

START_TEST(a_json_array_is_read_however_it_is_laid_out)
{
    static const char *const texts[] = {
        "[{`name`:`\\ud83d\\ude00`,`vessel_type`:1},{`vessel_type`:2,`name`:`b`}]",
        "\xef\xbb\xbf[\r\n {\r\n  `name`: `😀`,\r\n  `vessel_type`: 1\r\n },\r\n"
        " {`Ship`: {`name`: `b`, `vessel_type`: `2`}}\r\n]\r\n"};
    static const char *const refused[][3] = {
        {"[{`name`:`a`},{`vessel_type`:`x`}]", "Boat", "item 2, column `vessel_type`: `x`"},
        {"[{`name`:`a`},\n\n{\n`vessel_type`:`x`}]", "Boat", "line 3, column `vessel_type`"},
        {"[{`name`:`a`},7]", "Boat", "item 2: the array holds a number"},
        {"[{`name`:`a`},\n]", "Boat", "line 2, column 1"},
        {"[{`name`:`a`},\n]", "Boat", "no comma after the last item"},
        {"[{`name`:`a`}", "Boat", "premature EOF"},
        {"{\n `rows`: [{`name`:`a`}]\n}", "Boat", "line 1 starts an object of several lines"},
        {"[{`name`:`a`}] x", "Boat", "line 1, column 16"},
        {"[{`name`:`a`,`name`:`b`}]", "Boat", "duplicate object key `name`"},
        {"[{`name`:`a\\u0000`}]", "Boat", "cannot hold a NUL"},
        {"[{`name`:`\\ud83dxy`}]", "Boat", "half of a surrogate pair"},
        {"[{`name`:`\\ude00`}]", "Boat", "half of a surrogate pair"},
        {"[{`name`:`\xed\xa0\x80`}]", "Boat", "line 1 is not UTF-8"}};
    create_world(FLEET);
    expect_refusals("f.json", refused, COUNT_OF(refused));
    for (size_t at = 0; at < 2 * COUNT_OF(texts); at++) {
        expect_rows(at % 2 ? "f" : "f.json", texts[at / 2], "Boat", BOATS, "[{`s`:`😀10,b20`}]");
    }
    expect_rows("f", " [ ]", "Boat", BOATS, "[{`s`:null}]");
    expect_rows("f", "[name],[vessel type]\na,1\n", "Boat", BOATS, "[{`s`:`a10`}]");
}
END_TEST

#define POINT "{`type`:`Point`,`coordinates`:[1.5,-2,30]}"
#define FEATURE "{`type`:`Feature`,`id`:7,`properties`:{`name`:`a`},`geometry`:" POINT "}"
#define COLLECTION(features) "{`type`:`FeatureCollection`,`features`:[" features "]}"
#define SHAPED(shape) COLLECTION("{`type`:`Feature`,`properties`:null,`geometry`:" shape "}")

START_TEST(geojson_gives_its_properties_and_a_point_with_its_height_dropped)
{
    static const char *const texts[] = {
        COLLECTION(FEATURE),
        "{\n`bbox`:[0,0,1,1],\n`features`:[{`geometry`:{`coordinates`:[1.5,-2,30],`type`:`Point`},"
        "`id`:1,`properties`:{`id`:7,`name`:`a`},`type`:`Feature`}],\n`type`:`FeatureCollection`}",
        FEATURE "\n", "[" FEATURE "]",
        "{\n`type`:`Feature`,`id`:7,\n`properties`:{`name`:`a`},`geometry`:" POINT "}"};
    static const char *const refused[][3] = {
        {COLLECTION(FEATURE), "Placed", "name one with Site.at=geometry"},
        {COLLECTION(FEATURE), "Boat Ship.name=geometry", "a point or a box"},
        {SHAPED("null"), "Buoy Site.at=geometry", "feature 1, column `geometry`: a null"},
        {SHAPED("{`type`:`LineString`,`coordinates`:[[1,2],[3,4]]}"), "Buoy Site.at=geometry",
         "the geometry is a `LineString`"},
        {SHAPED("{`type`:`Point`,`coordinates`:[1]}"), "Buoy Site.at=geometry", "two numbers"},
        {SHAPED("{`type`:`Polygon`,`coordinates`:[[[1,`2`]]]}"), "Zone Area.box=geometry",
         "must be a number"},
        {COLLECTION("1"), "Boat", "where a GeoJSON feature belongs"},
        {"{`type`:`FeatureCollection`}", "Boat", "no array of `features`"}};
    const char *query = "SELECT name, vessel_type AS n, at_x, at_y FROM Placed";
    const char *wanted = "[{`name`:`a`,`n`:7,`at_x`:1.5,`at_y`:-2}]";
    create_world(FLEET);
    expect_refusals("f.geojson", refused, COUNT_OF(refused));
    for (size_t at = 0; at < COUNT_OF(texts); at++) {
        EXPECT_HAS(expect_rows("f.geojson", texts[at],
                               "Placed Site.at=geometry Ship.vessel_type=id", query, wanted),
                   "height was dropped for a 2D field: 1");
    }
    /* Release 1.0 read a feature on each line as any other object. */
    expect_rows("f.geojson",
                "{`type`:`Feature`,`id`:7,`properties`:{`name`:`a`},"
                "`geometry`:{`type`:`Point`,`coordinates`:[1.5,-2]}}",
                "Placed Site.at=geometry.coordinates Ship.name=properties.name Ship.vessel_type=id",
                query, wanted);
}
END_TEST

START_TEST(a_box_takes_the_bounds_of_any_geometry)
{
    static const char *const cases[][2] = {
        {SHAPED(POINT), "1.5,-2,30,1.5,-2,30"},
        {SHAPED("{`type`:`MultiPolygon`,`coordinates`:[[[[1,9],[-3,2]],[]],[[[0,-1],[4,0]]]]}"),
         "-3,-1,0,4,9,0"},
        {SHAPED("{`type`:`GeometryCollection`,`geometries`:[" POINT
                ",{`type`:`LineString`,`coordinates`:[[0,0,1],[1,1,2,99]]}]}"),
         "0,-2,1,1.5,1,30"}};
    create_world(FLEET);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        write_file("f", cases[at][0]);
        EXPECT_HAS(run_json("begin\nimport f Zone Area.box=geometry\nlist Zone\nrollback").out,
                   text_of("`Area.box`:[%s]", cases[at][1]));
    }
}
END_TEST

static void write_repeated(const char *start, const char *part, size_t bytes, const char *end)
{
    write_file("f", start);
    write_file("part", part);
    const char *text = read_file("f"), *repeated = read_file("part");
    FILE *file = create_file("f");
    fputs(text, file);
    for (size_t done = 0; done < bytes; done += strlen(repeated)) {
        fputs(repeated, file);
    }
    fputs(end, file);
    fclose(file);
}

START_TEST(a_line_of_many_rows_or_positions_may_be_longer_than_any_row)
{
    const char *row = text_of("{`name`:`é,\\ud83d\\ude00`,`note`:`%*s`},", 955, "é");
    const size_t bytes = 5 << 20, rows = (bytes + strlen(row) - 1) / strlen(row) + 1;
    create_world(FLEET);
    write_repeated("[", row, bytes, "{}]");
    EXPECT_ANSWER("import f Boat\nSELECT count(*) AS n, count(DISTINCT name) AS names FROM Boat",
                  text_of("[{`n`:%zu,`names`:2}]", rows));
    write_repeated("{`features`:[{`geometry`:{`type`:`LineString`,`coordinates`:[",
                   text_of("[1.%060d,2.%060d],", 0, 0), bytes, "[3,4]]}}]}");
    EXPECT_ANSWER("import f Zone Area.box=geometry\nlist Zone", "[{`Area.box`:[1,2,0,3,4,0]}]");
}
END_TEST

/* Each goes on for ever, so a reader that waited for its end would never return. */
START_TEST(an_endless_line_or_nesting_is_refused)
{
    static const char *const cases[][3] = {
        {"name", "a", "longer than 4 MiB"},
        {"{\"name\":\"", "a,", "longer than 4 MiB"},
        {"[{\"name\":\"", "a,", "longer than 4 MiB"},
        {"[{\"name\":", " ", "longer than 4 MiB"},
        {"[{\"a\":[", "\"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\",", "longer than 4 MiB"},
        {"[{\"a\":", "[1,", "nested more than 32 deep"},
        {"{\"type\":\"FeatureCollection\",\"features\":[", "[0,", "nested more than 32 deep"}};
    create_world(FLEET);
    const char *script = "(printf %s \"$1\"; yes \"$2\" | tr -d '\\n') 2>/dev/null | "
                         "\"$0\" --write world -c 'import /dev/stdin Boat'";
    const outcome done = run_program("", (const char *const[]){"/bin/sh", "-c", script, SHELL_PATH,
                                                               cases[_i][0], cases[_i][1], NULL});
    EXPECT_EQ(done.code, 1);
    EXPECT_HAS(done.err, cases[_i][2]);
}
END_TEST

void test_register(void)
{
    test_add(a_column_is_matched_in_any_usual_spelling_unless_that_leaves_doubt);
    test_add(t_and_f_are_booleans);
    test_add(no_integer_in_json_passes_through_a_double);
    test_add(windows_1258_keeps_its_last_letter);
    test_add(comments_above_the_header_are_skipped_and_below_it_are_data);
    test_add(a_file_with_no_header_is_read_by_column_numbers);
    test_add(a_scale_for_each_axis_is_taken_if_it_is_uniform);
    test_add_loop(references_are_remapped_by_key_on_request_and_remarked_on_otherwise, 2);
    test_add(a_reference_may_be_any_key_and_one_that_no_row_has_needs_a_choice);
    test_add_loop(what_an_import_leaves_out_or_fills_in_is_counted_in_every_format, 3);
    test_add(an_export_says_what_it_leaves_out);
    test_add(no_hint_offers_an_option_that_was_given);
    test_add(a_json_array_is_read_however_it_is_laid_out);
    test_add(geojson_gives_its_properties_and_a_point_with_its_height_dropped);
    test_add(a_box_takes_the_bounds_of_any_geometry);
    test_add(a_line_of_many_rows_or_positions_may_be_longer_than_any_row);
    test_add_loop(an_endless_line_or_nesting_is_refused, 7);
}

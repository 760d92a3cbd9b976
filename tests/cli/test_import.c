#include "tests/cli/driver.h"

#include <iconv.h>

static const char MOVERS[] = "[{`text`:`Zoë`,`gold`:1200,`at_x`:1234.5,`at_y`:-2.125},"
                             "{`text`:`b, c`,`gold`:-7,`at_x`:0.5,`at_y`:4}]";

static void expect_movers(const char *file, const char *options)
{
    const outcome done =
        SHELL(text_of("begin\nimport %s Mover %s\nSELECT * FROM Mover ORDER BY text\nrollback",
                      file, options),
              "--write", "--format", "json", "world");
    EXPECT_MSG(done.code == 0, "%s: %s", read_file(file), done.err);
    EXPECT_SAME(without_ids(done.out), text_of("[]\n[{`imported`:2}]\n%s\n[]\n", MOVERS));
}

START_TEST(files_as_people_save_them_give_the_same_rows)
{
    static const char *const cases[][2] = {
        {"text,gold,x,y\nZoë,1200,1234.5,-2.125\n`b, c`,-7,0.5,4", ""},
        {"\xef\xbb\xbfLabel.text,Wallet.gold,Position.at.x,Position.at.y\r\n"
         "Zoë,1200,1234.5,-2.125\r\n`b, c`,-7,.5,4\r\n",
         ""},
        {"text,gold,at_x,at_y\rZoë,1200.0,1.2345e3,−2.125\r`b, c`,-7,0.5,4\r", ""},
        {"sep=;\ntext;gold;x;y\nZoë;1 200;1.234,5;-2,125\nb, c;-7;0,5;4\n;;;\n", ""},
        {"note\ttext\tgold\tx\ty\n\tZoë\t1200\t1234.5\t-2.125\n5` pipe\tb, c\t-7\t0.5\t4\n", ""},
        {"`Movers, 2026\n\n TEXT , Gold ,X,Y,\n\n Zoë , 1200 ,` 1234.5 `,-2.125,\n  \n"
         "`b, c`,-7,0.5,4,\n\n",
         ""},
        {"text,gold,at\nZoë,1200,`1234.5,-2.125`\n`b, c`,-7,`[0.5, 4]`\n", ""},
        {"text,gold,x,y\nZoë,`1,200`,`1,234.5`,-2.125\n`b, c`,-7,0.5,4", "--decimal point"},
        {"Name,Geld,Länge Ost,Breite\nZoë,1200,1234.5,-2.125\n`b, c`,-7,0.5,4",
         "Label.text=name Wallet.gold=geld Position.at=`LÄNGE OST`,Breite"},
        {"text:gold:x:y\n:$:m:m\nZoë:1200:1234.5:-2.125\nb, c:-7:0.5:4\nTotal:1193:1235:1.875",
         "--delimiter : --first-line 3 --last-line 4"},
        {"text,gold,x,y\nZo\xeb,1200,1234.5,-2.125\nd,1,,\n`b, c`,-7,0.5,4",
         "--encoding windows-1252 --missing skip"},
        {"{`text`:`Zo\\u00eb`,`gold`:1200,`at`:[1234.5,-2.125],`other`:[{}]}\r\n\r\n"
         "{`Label`:{`text`:`b, c`},`GOLD`:`-7`,`at`:{`y`:4,`x`:0.5}}",
         ""}};
    create_world(NULL);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        write_file("movers", cases[at][0]);
        expect_movers("movers", cases[at][1]);
    }
}
END_TEST

START_TEST(utf16_is_read_with_or_without_its_mark)
{
    static const char *const encodings[] = {"UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32"};
    create_world(NULL);
    for (size_t at = 0; at < COUNT_OF(encodings); at++) {
        char plain[] = "text\tgold\tx\ty\r\nZoë\t1200\t1234.5\t-2.125\r\nb, c\t-7\t0.5\t4\r\n";
        char wide[512], *in = plain, *out = wide;
        size_t left = strlen(plain), room = sizeof wide;
        iconv_t converter = iconv_open(encodings[at], "UTF-8");
        EXPECT_EQ(iconv(converter, &in, &left, &out, &room), 0);
        iconv_close(converter);
        write_bytes("movers.txt", wide, sizeof wide - room);
        expect_movers("movers.txt", "");
    }
}
END_TEST

START_TEST(a_doubtful_file_is_refused_with_its_line_column_value_and_remedy)
{
    static const char *const cases[][3] = {
        {"x,y\n1,2\n3,n/a\n", "Mover", "line 3, column `y`: `n/a` is no value"},
        {"x,y\n1,2\n3,4 m\n", "Mover", "line 3, column `y`: `4 m` is not a number"},
        {"text,x,y\n`two\nlines`,1,2\nb,,2\n", "Mover",
         "line 4, column `x`: `` is no value for Position.at; --missing default"},
        {"text,x\na,1\n", "Mover", "no column gives Position.at.y"},
        {"text\na\n", "Mover", "no column gives Position.at"},
        {"x,y\n1,NaN\n", "Mover", "line 2, column `y`: nan is not a finite"},
        {"x,y,z\n1,2,3\n1,2,inf\n", "Joint", "line 3, column `z`: inf is not a finite"},
        {"scale\nNaN\n", "Joint", "line 2, column `scale`: nan is not a finite"},
        {"x;y\n1,234;2\n", "Mover", "line 2, column `x`: the comma in `1,234` could mark"},
        {"x;y\n1.234;2\n", "Mover", "--decimal point or --decimal comma"},
        {"x;y\n1.5;2\n2,5;2\n", "Mover", "must keep to one"},
        {"x;y\n1.5;2\n", "Mover --decimal comma", "`1.5` is not a number with --decimal comma"},
        {"gold\n`1,200`\n", "Account", "add --decimal point"},
        {"gold\n1.23457E+17\n", "Account", "lost digits"},
        {"x,y\n1,5,2,5\n", "Mover", "line 2 has 4 cells"},
        {"text,gold\na,1\nb\n", "Account", "line 3 has 1 cell"},
        {"text,gold\na,1\nTotal,1\n", "Account", "add --last-line 2"},
        {"text,gold\n,coins\na,1\n", "Account", "add --first-line 3"},
        {"text,gold\n`a,1\nb,2\n", "Account", "line 2, column 1: the quote is never closed"},
        {"text,gold\n`a,1\n`b`,2\n", "Account", "line 2, column 1: text follows the closing"},
        {"text\nZo\xeb\n", "Account", "line 2 is not UTF-8; name the file's encoding"},
        {"gold,Gold\n1,2\n", "Account", "gives Wallet.gold too"},
        {"a,b\n1,2\n", "Account", "no column matches a field of Account"},
        {"name\na\n", "Account Label.text=nmae", "did you mean name?"},
        {"user\nann\nbob\nann\n", "Player", "line 4, column `user`: `ann` is on line 2 too"},
        {"user\nann\ntaken\n", "Player", "line 3: Login.user is unique"},
        {"box\n`1,1,1,0,2,2`\n", "Building", "the maximum 0 is below the minimum 1"},
        {"k,p\na,b\n", "Joint --key k --parent p", "line 2, column `p`: no row has the key `b`"},
        {"k,p\na,\na,\n", "Joint --key k --parent p", "the key `a` is on line 2 too"},
        {"k,p\nc,a\na,b\nb,a\n", "Joint --key k --parent p", "line 3, column `p`: the parent `b`"},
        {"", "Account", "empty"},
        {"PK\3\4", "Account", "save the sheet as CSV"},
        {"{`gold`:1}\n{`gold`:1,}\n", "Account", "no comma after the last item"},
        {"{`gold`:1}\n{`gold`:null}\n", "Account", "line 2, column `gold`: a null"},
        {"{`gold`:NaN}\n", "Account", "JSON has no such number"},
        {"{`gold`:Infinity}\n", "Account", "JSON has no such number"},
        {"{`at`:[1,2,3]}\n", "Mover", "takes 2 values, not 3"},
        {"[{`gold`:1}]\n", "Account --format jsonl", "one object on each line"}};
    create_world(NULL);
    answer("spawn Player Login.user=`taken`");
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        write_file("rows", cases[at][0]);
        EXPECT_FAILS(text_of("import rows %s", cases[at][1]), cases[at][2]);
    }
}
END_TEST

START_TEST(endless_lines_and_deep_json_are_refused)
{
    create_world(NULL);
    write_file("long.csv", text_of("text\n%*s\n", 5 << 20, "a"));
    EXPECT_FAILS("import long.csv Account", "line 2 is longer than 4 MiB");
    char deep[4096] = "{\"a\":";
    memset(deep + 5, '[', sizeof deep - 6);
    write_file("deep.jsonl", deep);
    EXPECT_FAILS("import deep.jsonl Account", "nested more than 32 deep");
    EXPECT_FAILS("schema load deep.jsonl", "nested more than 32 deep");
}
END_TEST

START_TEST(a_missing_value_takes_the_whole_default_on_request)
{
    create_world(NULL);
    write_file("rows.csv", "text,gold,x,y\na,,1,\n");
    EXPECT_ANSWER("import rows.csv Mover --missing default\nlist Mover",
                  "[{`Label.text`:`a`,`Wallet.gold`:0,`Position.at`:[0,0]}]");
}
END_TEST

START_TEST(a_deep_hierarchy_imports_in_any_order_and_survives_export)
{
    enum { DEPTH = 5003 };
    create_world(NULL);
    FILE *file = create_file("chain.csv");
    fputs("text,above,x,y,z\n", file);
    for (int row = 0; row < DEPTH; row++) {
        const int node = row * 1237 % DEPTH;
        fprintf(file, node > 0 ? "n%d,n%d,1,0,0\n" : "n%d,,1,0,0\n", node, node - 1);
    }
    fclose(file);
    const char *query =
        "fence\nSELECT count(*) AS n FROM Joint WHERE matrix_12 = substr(text, 2) + 1";
    EXPECT_ANSWER(text_of("import chain.csv Joint --key text --parent above\n%s", query),
                  "[{`n`:5003}]");
    EXPECT_ANSWER(text_of("export Joint out.csv\n"
                          "import out.csv Joint --key entity --parent Parent.entity\n%s",
                          query),
                  "[{`n`:10006}]");
}
END_TEST

START_TEST(export_then_import_gives_the_same_values)
{
    create_world("{`components`: [{`name`: `Game.All`, `fields`: ["
                 "{`name`: `s`, `type`: `string`, `length`: 16, `count`: 4},"
                 "{`name`: `u`, `type`: `u64`}, {`name`: `i`, `type`: `i64`},"
                 "{`name`: `b`, `type`: `bool`}, {`name`: `e`, `type`: `entity`, `count`: 2},"
                 "{`name`: `f`, `type`: `sphere3f`}, {`name`: `f_x`, `type`: `f64`}]}],"
                 "`archetypes`: [{`name`: `A`, `components`: [`Game.All`]}]}");
    const char *file = (const char *[]){"out.csv", "out.jsonl", "out.TSV"}[_i];
    const char *before = without_ids(answer(
        text_of("spawn A as a\nspawn A Game.All.s=`=1+1`,`'=x`,` a\\r\\n\\`,;é `,`'q` "
                "Game.All.u=18446744073709551615 Game.All.i=-9223372036854775808 Game.All.b=true "
                "Game.All.e=$a,none Game.All.f=-0.0,1e-45,nan,-inf Game.All.f_x=1.125\n"
                "export A %s\nlist A",
                file)));
    EXPECT_HAS(before, "18446744073709551615,`Game.All.i`:-9223372036854775808");
    EXPECT_HAS(before, "[-0.0,1.4013e-45,`NaN`,`-Infinity`]");
    EXPECT(_i == 1 || strstr(read_file(file), ",\"=") == NULL);
    EXPECT_HAS(read_file(file), ((const char *[]){"entity,", "{`entity`:", "entity\t"})[_i]);
    test_remove(test_path("world"));
    create_world(read_file("schema.json"));
    EXPECT_ANSWER(text_of("import %s A\nlist A", file), before);
}
END_TEST

START_TEST(export_replaces_neither_the_database_nor_earlier_output)
{
    create_world(NULL);
    EXPECT_SAME(
        SHELL("count Login\nexport Login /dev/stdout\ncount Login", "--format", "csv", "world").out,
        "count\n0\nentity,Login.user\ncount\n0\n");
    EXPECT_FAILS("export Account world/data.mdb", "the database's folder");
    EXPECT_FAILS("export Account nowhere/out.csv", "cannot write nowhere/out.csv");
}
END_TEST

START_TEST(a_repeated_key_is_found_among_thousands)
{
    create_world(NULL);
    FILE *file = create_file("rows.csv");
    fputs("user\n", file);
    for (int row = 0; row <= 5000; row++) {
        fprintf(file, "u%d\n", row % 5000);
    }
    fclose(file);
    EXPECT_FAILS("import rows.csv Player", "line 5002, column `user`: `u0` is on line 2 too");
    EXPECT_FAILS("import rows.csv Joint --key user", "the key `u0` is on line 2 too");
    EXPECT_ANSWER("import rows.csv Player --key user --last-line 5001", "[{`imported`:5000}]");
}
END_TEST

START_TEST(no_delimiter_splits_a_formula_out_of_exported_text)
{
    create_world(NULL);
    const char *before = without_ids(
        answer("spawn Account Label.text=`a;=1\\t+2\\r\\n@3`\n"
               "spawn Account Label.text=`;'-4;\\`=5;'b`\nexport Label out.csv\nlist Account"));
    EXPECT_HAS(read_file("out.csv"), ",`a;'=1\t'+2\r\n'@3`\n");
    EXPECT_HAS(read_file("out.csv"), ",`;''-4;'``=5;'b`\n");
    test_remove(test_path("world"));
    create_world(NULL);
    EXPECT_ANSWER("import out.csv Account\nlist Account", before);
}
END_TEST

void test_register(void)
{
    test_add(files_as_people_save_them_give_the_same_rows);
    test_add(utf16_is_read_with_or_without_its_mark);
    test_add(a_doubtful_file_is_refused_with_its_line_column_value_and_remedy);
    test_add(endless_lines_and_deep_json_are_refused);
    test_add(a_missing_value_takes_the_whole_default_on_request);
    test_add(a_deep_hierarchy_imports_in_any_order_and_survives_export);
    test_add_loop(export_then_import_gives_the_same_values, 3);
    test_add(export_replaces_neither_the_database_nor_earlier_output);
    test_add(a_repeated_key_is_found_among_thousands);
    test_add(no_delimiter_splits_a_formula_out_of_exported_text);
}

/* What the shell says beside its rows: remarks, marks and hints. */
#include "tests/cli/driver.h"

static const char *const FORMATS[] = {"table", "csv", "json"};

START_TEST(skipped_rows_and_ignored_columns_are_remarked_on_in_every_format)
{
    create_world(NULL);
    const char *header = "text,gold", *empty = "";
    for (int column = 0; column < 3; column++) {
        header = text_of("%s,spare_%d", header, column);
        empty = text_of("%s,", empty);
    }
    write_file("in.csv", text_of("%s\na,1%s\nb,%s\n", header, empty, empty));
    for (size_t at = 0; at < COUNT_OF(FORMATS); at++) {
        const outcome done = SHELL("import in.csv Account --missing skip", "--write", "--format",
                                   FORMATS[at], "world");
        EXPECT_HAS(done.err, "skipped");
        EXPECT_HAS(done.err, "spare_2");
    }
}
END_TEST

void test_register(void)
{
    test_add(skipped_rows_and_ignored_columns_are_remarked_on_in_every_format);
}

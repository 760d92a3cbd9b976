/* What a crowded plot shows. */
#include "tests/cli/driver.h"

#include <math.h>
#include <stdlib.h>

enum { SIDE = 840, BLOCKS = 89, BLOCK_SIDE = 60 };

static uint8_t shades[SIDE][SIDE];

/* Reads the first image: a PNG of two pixels to a byte, with a stored block for each row. */
static void read_shades(const char *svg)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { ROW_HEADING = 6, ROW = ROW_HEADING + SIDE / 2 };
    static uint8_t png[SIDE * ROW + 256];
    const char *text = strstr(svg, "base64,");
    EXPECT(text != NULL);
    size_t bits = 0;
    uint32_t group = 0;
    for (text += strlen("base64,"); *text != '"' && *text != '='; text++) {
        group = group << 6 | (uint32_t)(strchr(digits, *text) - digits);
        bits += 6;
        if (bits % 8 < 6) {
            EXPECT(bits / 8 <= sizeof png);
            png[bits / 8 - 1] = (uint8_t)(group >> bits % 8);
        }
    }
    const uint8_t *data = memmem(png, sizeof png, "IDAT\x78\x01", 6);
    EXPECT(data != NULL && memcmp(png + bits / 8 - 8, "IEND\xae\x42\x60\x82", 8) == 0);
    for (size_t row = 0; row < SIDE; row++) {
        for (size_t column = 0; column < SIDE; column++) {
            const uint8_t pair = data[6 + row * ROW + ROW_HEADING + column / 2];
            shades[row][column] = column % 2 == 0 ? pair >> 4 : pair & 15;
        }
    }
}

/* The pixel in the middle of the street before a block. A block is no whole number of pixels. */
static int street(int block)
{
    return block * SIDE / BLOCKS;
}

static int ink_of(int across, int down)
{
    int ink = 0;
    for (int row = street(down); row < street(down + 1); row++) {
        for (int column = street(across); column < street(across + 1); column++) {
            const bool is_street = row == street(down) || column == street(across);
            EXPECT(!is_street || shades[row][column] == 0);
            ink += shades[row][column];
        }
    }
    return ink;
}

START_TEST(a_city_has_clear_streets_and_blocks_that_all_look_alike)
{
    create_world("{`components`: [{`name`: `Building`, `fields`: [{`name`: `lot`, `type`: `aabb2f`,"
                 "`spatial`: {`mode`: `static`}}]}],"
                 "`archetypes`: [{`name`: `House`, `components`: [`Building`]}]}");
    FILE *file = create_file("city.csv");
    fputs("a,b,c,d\n", file);
    for (int at = 0; at < 9 * BLOCKS * BLOCKS; at++) {
        const int x = at / 9 % BLOCKS * BLOCK_SIDE + 11 + at % 3 * 14;
        const int y = at / 9 / BLOCKS * BLOCK_SIDE + 11 + at / 3 % 3 * 14;
        fprintf(file, "%d,%d,%d,%d\n", x, y, x + 10, y + 10);
    }
    fclose(file);
    answer(text_of("import city.csv House Building.lot=a,b,c,d\nplot city.svg\n"
                   "plot exact.svg --region 0,0,%d,%d",
                   BLOCKS * BLOCK_SIDE, BLOCKS * BLOCK_SIDE));
    EXPECT_HAS(read_file("city.svg"), "8 times as large");
    EXPECT(strlen(read_file("city.svg")) < 600000);

    read_shades(read_file("exact.svg"));
    const double pixel = (double)BLOCKS * BLOCK_SIDE / SIDE, wanted = 15 * 900 / (pixel * pixel);
    for (int block = 0; block < BLOCKS * BLOCKS; block++) {
        const int ink = ink_of(block % BLOCKS, block / BLOCKS);
        EXPECT_MSG(fabs(ink / wanted - 1) < 0.05, "block %d has %d, not %.0f", block, ink, wanted);
    }
}
END_TEST

void test_register(void)
{
    test_add(a_city_has_clear_streets_and_blocks_that_all_look_alike);
}

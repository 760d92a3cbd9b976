/* Values in commands. The first two bytes choose a type and an array length. Whatever is accepted
 * must print as text that reads back to the same bytes. */
#include "cli/model/value.h"
#include "cli/text/unicode.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>
#include <string.h>

static void check_round_trip(const value_type *type, const char *scalar)
{
    buffer text = {0};
    add_scalar(&text, type, scalar);
    char *again = allocate(type->scalar_size, 1);
    REQUIRE(parse_scalar(type, buffer_text(&text), again));
    REQUIRE(memcmp(scalar, again, type->scalar_size) == 0 ||
            (is_real(type) && isnan(load_real(type, scalar)) && isnan(load_real(type, again))));
    free(again);
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2) {
        return 0;
    }
    const value_type type = value_type_of(1u + data[0] % ORR_SPHERE3D, 12, data[1] % 4u);
    char *text = allocated(strndup((const char *)data + 2, size - 2));
    char *value = allocate(value_size(&type), 1);
    name_map names = {0};
    map_put(&names, "a", 7);
    if (parse_value(&type, text, &names, value)) {
        for (size_t at = 0; at < type.scalars; at++) {
            check_round_trip(&type, scalar_at(&type, value, at));
        }
        buffer json = {0};
        add_json_value(&json, &type, value);
        REQUIRE(utf8_is_valid(json.bytes, json.length) && strpbrk(json.bytes, "\n\033") == NULL);
        buffer_free(&json);
    }
    map_free(&names);
    free(value);
    free(text);
    return 0;
}

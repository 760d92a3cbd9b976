#include "cli/explore/request.h"

#include "cli/text/number.h"
#include "cli/text/progress.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool request_word(const request *asking, const char *name, const char **word)
{
    *word = exchange_word(asking->asked, name);
    return *word != NULL || FAIL("the parameter %s is missing", name);
}

bool request_real(const request *asking, const char *name, double *number)
{
    const char *word;
    TRY(request_word(asking, name, &word));
    TRY(parse_real(word, false, number) || FAIL_IN("%s", name));
    return isfinite(*number) || FAIL("%s is not finite", name);
}

bool request_entity(const request *asking, orr_entity *entity)
{
    const char *word;
    TRY(request_word(asking, "id", &word));
    return (parse_count(word, entity) && *entity != ORR_NONE && *entity <= INT64_MAX) ||
           FAIL("%s is not an entity's id", QUOTED(word));
}

bool request_count(const request *asking, const char *name, uint64_t most, uint64_t *count)
{
    const char *word = exchange_word(asking->asked, name);
    TRY(word == NULL || parse_count(word, count) || FAIL_IN("%s", name));
    return word == NULL || *count <= most || FAIL("%s is at most %" PRIu64, name, most);
}

bool request_flag(const request *asking, const char *name)
{
    const char *word = exchange_word(asking->asked, name);
    return word != NULL && strcmp(word, "1") == 0;
}

bool request_go_on(const request *asking)
{
    return keep_going() && (asking->json->length + asking->binary.length <= MOST_ANSWER_BYTES ||
                            FAIL("the answer would pass %d MiB", MOST_ANSWER_BYTES >> 20));
}

void add_rows(request *asking)
{
    const output *out = &asking->shell.out;
    buffer *json = asking->json;
    open_member(json, "columns", '[');
    for (size_t at = 0; at < out->columns.count; at++) {
        text_member(json, NULL, out->columns.items[at].name);
    }
    buffer_add_char(json, ']');
    open_member(json, "rows", '[');
    for (const char *row = buffer_text(&out->pending), *end; (end = strchr(row, '\n')) != NULL;
         row = end + 1) {
        start_member(json, NULL);
        buffer_add(json, row, (size_t)(end - row));
    }
    buffer_add_char(json, ']');
}

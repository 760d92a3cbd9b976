/* One question from the page, while it is being answered. routes.c lists the questions. */
#ifndef CLI_EXPLORE_REQUEST_H
#define CLI_EXPLORE_REQUEST_H

#include "cli/explore/http.h"
#include "cli/explore/members.h"
#include "cli/explore/samples.h"
#include "cli/session/session.h"

enum { MOST_ANSWER_BYTES = 64 << 20 };

typedef struct request {
    exchange *asked;
    uint64_t moment; /* Its `at`, or 0 for the present. */
    samples *health;
    session shell; /* On a borrowed copy, with no transaction begun. Its rows are OUTPUT_CELLS. */
    buffer *json;  /* Inside an object, whose members the answer adds. */
    buffer binary; /* What follows the JSON, if anything. */
} request;

/* Each of these fails if the parameter is missing or wrong. */
bool request_word(const request *asking, const char *name, const char **word);
bool request_real(const request *asking, const char *name, double *number);
bool request_entity(const request *asking, orr_entity *entity);

/* Leaves `count` as it is if the parameter is missing. */
bool request_count(const request *asking, const char *name, uint64_t most, uint64_t *count);

/* Whether the parameter is 1. */
bool request_flag(const request *asking, const char *name);

/* Fails if the request is cancelled, or its answer has grown too long. */
bool request_go_on(const request *asking);

/* Adds the session's rows as `columns` and `rows`. */
void add_rows(request *asking);

typedef bool answer_fn(request *asking);

answer_fn answer_state, answer_schema, answer_counts, answer_figures;
answer_fn answer_extent, answer_map, answer_entity, answer_history, answer_sql;

#endif

#include "cli/explore/routes.h"

#include "cli/explore/page_files.h"
#include "cli/text/path.h"
#include "cli/text/progress.h"

#include <string.h>
#include <time.h>

/* A browser opens six connections for all its tabs, so this leaves it two for the rest. */
enum { MOST_SLOW_REQUESTS = 4, MOST_SECONDS = 60 };

static const double SECONDS_BETWEEN_LOOKS = 0.005, SECONDS_FOR_A_PLACE = 0.5;

/* A pan takes the copy as it is. The page keeps that fresh by asking for the state. */
#define JUST_NOW 0.02
#define LATELY 2.0
#define NO_WORLD (-1.0)

typedef struct route {
    const char *name;
    answer_fn *answer;
    double most_age;
    copy_use use;
} route;

static const route ROUTES[] = {{"state", answer_state, JUST_NOW, READS_BRIEFLY},
                               {"schema", answer_schema, LATELY, READS_BRIEFLY},
                               {"counts", answer_counts, LATELY, READS_BRIEFLY},
                               {"extent", answer_extent, LATELY, READS_BRIEFLY},
                               {"map", answer_map, LATELY, READS_BRIEFLY},
                               {"entity", answer_entity, LATELY, READS_BRIEFLY},
                               {"sql", answer_sql, JUST_NOW, READS_SLOWLY},
                               {"history", answer_history, LATELY, READS_LOG},
                               {"figures", answer_figures, NO_WORLD, READS_BRIEFLY}};

/* Why a request should stop. */
typedef struct watch {
    const exchange *asked;
    double next_look, deadline;
    bool is_late, is_abandoned;
} watch;

static bool should_stop(void *context)
{
    watch *over = context;
    const double now = seconds_now();
    if (now >= over->next_look) {
        over->next_look = now + SECONDS_BETWEEN_LOOKS;
        over->is_late = now > over->deadline;
        over->is_abandoned |= exchange_is_abandoned(over->asked);
    }
    return over->is_late || over->is_abandoned;
}

/* Binary data comes after the JSON and a NUL, at the next multiple of 8 bytes. */
static void finish_answer(request *asking, const buffer *remarks)
{
    static const char zeros[8] = {0};
    buffer *body = asking->json;
    if (remarks->length > 0) {
        text_member(body, "remarks", remarks->bytes);
    }
    buffer_add_char(body, '}');
    if (asking->binary.length > 0) {
        asking->asked->content_type = "application/octet-stream";
        buffer_add(body, zeros, sizeof zeros - body->length % sizeof zeros);
        buffer_add(body, asking->binary.bytes, asking->binary.length);
    }
}

static bool run_answer(const route *found, request *asking, orr_db *db)
{
    watch over = {asking->asked, .deadline = seconds_now() + MOST_SECONDS};
    const canceller stopper = {should_stop, &over};
    buffer remarks = {0};
    progress_use_canceller(&stopper);
    collect_remarks(&remarks);
    output_start(&asking->shell.out, NULL, OUTPUT_CELLS);
    buffer_add_char(asking->json, '{');
    const bool ok = (db == NULL || session_attach(&asking->shell, db)) && found->answer(asking) &&
                    request_go_on(asking);
    if (ok) {
        finish_answer(asking, &remarks);
    } else if (over.is_late) {
        failure_set("stopped after %d seconds; the shell has no such limit", MOST_SECONDS);
    }
    output_finish(&asking->shell.out, false);
    collect_remarks(NULL);
    progress_use_canceller(NULL);
    buffer_free(&remarks);
    return ok;
}

/* One that has just been cancelled needs a moment to notice. */
static bool take_slow_place(explorer *site)
{
    const double end = seconds_now() + SECONDS_FOR_A_PLACE;
    while (site->slow_requests++ >= MOST_SLOW_REQUESTS) {
        site->slow_requests--;
        TRY(seconds_now() < end ||
            FAIL("%d slow requests are running already; cancel one, or try again",
                 MOST_SLOW_REQUESTS));
        nanosleep(&(struct timespec){.tv_nsec = (long)(SECONDS_BETWEEN_LOOKS * 1e9)}, NULL);
    }
    return true;
}

/* These three give the status. */

static unsigned answer_with(explorer *site, const route *found, request *asking, orr_db *db)
{
    const bool is_slow = found->use != READS_BRIEFLY;
    /* The wait for a copy may have outlasted the question, as when someone types on. */
    const bool is_wanted = !exchange_is_abandoned(asking->asked) || FAIL("cancelled");
    if (!is_wanted || (is_slow && !take_slow_place(site))) {
        return HTTP_UNAVAILABLE;
    }
    session_start(&asking->shell, site->path, NULL, OUTPUT_CELLS);
    const bool ok = run_answer(found, asking, db);
    session_end(&asking->shell);
    buffer_free(&asking->binary);
    site->slow_requests -= is_slow;
    return ok ? HTTP_OK : HTTP_BAD_REQUEST;
}

static unsigned answer_route(explorer *site, const route *found, exchange *asked)
{
    request asking = {asked, .health = &site->health, .json = &asked->body};
    lease lent;
    if (!request_count(&asking, "at", INT64_MAX, &asking.moment)) {
        return HTTP_BAD_REQUEST;
    }
    if (found->most_age == NO_WORLD) {
        return answer_with(site, found, &asking, NULL);
    }
    const uint64_t moment = found->use == READS_LOG ? LIVE : asking.moment;
    if (!copies_lend(&site->worlds, moment, found->most_age, found->use, &lent)) {
        return HTTP_UNAVAILABLE;
    }
    const unsigned status = answer_with(site, found, &asking, lent.db);
    copies_take_back(&site->worlds, &lent);
    return status;
}

static unsigned send_file(exchange *asked)
{
    const char *name = asked->name[0] != '\0' ? asked->name : "index.html";
    for (const page_file *file = PAGE_FILES; file->name != NULL; file++) {
        if (strcmp(file->name, name) == 0) {
            asked->content_type = has_extension(name, ".js")    ? "text/javascript; charset=utf-8"
                                  : has_extension(name, ".css") ? "text/css; charset=utf-8"
                                  : has_extension(name, ".svg") ? "image/svg+xml"
                                                                : "text/html; charset=utf-8";
            buffer_add(&asked->body, file->bytes, file->size);
            return HTTP_OK;
        }
    }
    failure_set("the explorer has no such page");
    return HTTP_NOT_FOUND;
}

void answer_request(void *context, exchange *asked)
{
    const route *found = NULL;
    for (size_t at = 0; at < COUNT_OF(ROUTES); at++) {
        found = strcmp(ROUTES[at].name, asked->name) == 0 ? &ROUTES[at] : found;
    }
    const unsigned status = found != NULL ? answer_route(context, found, asked) : send_file(asked);
    if (status != HTTP_OK) {
        exchange_fail(asked, status);
    }
}

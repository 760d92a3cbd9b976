/* An entity's latest changes, as the rows of the shell's `log`.
 *
 * The log can only be read forwards, and all of it may take long. So this reads its last seconds,
 * and goes further back for as long as it has too few rows and that is quick. */
#include "cli/commands/change_rows.h"
#include "cli/explore/request.h"
#include "cli/text/progress.h"

#include <string.h>

enum { MOST_ROWS = 100, MOST_BYTES = 8 << 20, FIRST_MICROSECONDS = 2000000, GROWTH = 8 };

static const double QUICK_SECONDS = 0.25;

typedef struct lookback {
    change_rows rows;
    orr_entity entity;
    int64_t until;
    bool has_in_place; /* Those writes are wanted too. */
    uint64_t hidden;   /* Those that were not. */
    bool has_dropped;  /* Older rows. */
} lookback;

static void drop_oldest(lookback *look)
{
    output *out = &look->rows.shell->out;
    size_t start = 0;
    for (; out->rows > MOST_ROWS || out->pending.length - start > MOST_BYTES; out->rows--) {
        start += strcspn(out->pending.bytes + start, "\n") + 1;
        look->has_dropped = true;
    }
    if (start > 0) {
        memmove(out->pending.bytes, out->pending.bytes + start, out->pending.length - start);
        buffer_cut(&out->pending, out->pending.length - start);
    }
}

static bool take_change(void *context, const orr_log_change *change)
{
    lookback *look = context;
    const uint32_t kind = change->record->kind;
    if (!look->has_in_place && (kind == ORR_RECORD_FENCE || kind == ORR_RECORD_CLOSE)) {
        look->hidden++;
        return true;
    }
    const bool wants_more = put_change(&look->rows, change);
    drop_oldest(look);
    return wants_more;
}

static bool take_record(void *context, const orr_log_record *record)
{
    return record->time <= ((lookback *)context)->until && !progress_is_cancelled();
}

/* `since` is 0 for all that is kept. */
static orr_status read_since(session *shell, lookback *look, int64_t since)
{
    const orr_moment after = ORR_INIT(orr_moment, .by = ORR_AT_TIME, .value = (uint64_t)since);
    buffer_cut(&shell->out.pending, 0);
    shell->out.rows = look->hidden = 0;
    look->rows = change_rows_start(shell);
    const orr_status status =
        orr_visit_history(shell->db, &ORR_INIT(orr_history_desc, .after = since > 0 ? &after : NULL,
                                               .entity = look->entity, .change = take_change,
                                               .record = take_record, .context = look));
    /* Its rows fail only by cancelling, which the caller sees too. */
    change_rows_end(&look->rows, status);
    drop_oldest(look);
    return status;
}

bool answer_history(request *asking)
{
    session *shell = &asking->shell;
    orr_stats stats = ORR_INIT(orr_stats);
    orr_retained kept = ORR_INIT(orr_retained);
    lookback look = {.until = asking->moment != 0 ? (int64_t)asking->moment : INT64_MAX,
                     .has_in_place = request_flag(asking, "inPlace")};
    TRY(request_entity(asking, &look.entity) && succeeded(orr_get_stats(shell->db, &stats)) &&
        succeeded(orr_get_retained(shell->db, &kept)));
    TRY(look.until >= kept.oldest_time || FAIL("the log no longer goes back to this moment"));
    add_columns(&shell->out, "sequence tick time note entity change field before after");
    const int64_t end = look.until < stats.record_time ? look.until : stats.record_time;
    const bool is_thorough = request_flag(asking, "thorough");
    int64_t since = -1;
    for (int64_t span = FIRST_MICROSECONDS; since != 0; span *= GROWTH) {
        const double start = seconds_now();
        since = end - span > kept.oldest_time ? end - span : 0;
        const orr_status status = read_since(shell, &look, since);
        TRY(keep_going());
        /* The server has just dropped that part. */
        if (status == ORR_GONE && since != 0) {
            continue;
        }
        TRY(succeeded(status));
        if (look.has_dropped || (!is_thorough && seconds_now() - start > QUICK_SECONDS)) {
            break;
        }
    }
    add_rows(asking);
    number_member(asking->json, "since", (double)since);
    number_member(asking->json, "hidden", (double)look.hidden);
    flag_member(asking->json, "isCut", look.has_dropped);
    return true;
}

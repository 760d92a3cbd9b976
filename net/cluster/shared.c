#include "net/cluster/shared.h"

#include "base/cpu.h"
#include "base/thread.h"

void orr_shared_tell_thread(orr_zone_shared *shared)
{
    orr_shared_unlock(shared);
    pthread_cond_signal(&shared->for_thread);
}

void orr_shared_tell_callers(orr_zone_shared *shared)
{
    orr_shared_unlock(shared);
    pthread_cond_broadcast(&shared->for_callers);
}

bool orr_shared_rest(orr_zone_shared *shared, double seconds)
{
    const double until = orr_now() + seconds;
    orr_shared_lock(shared);
    while (seconds > 0 && !shared->is_stopping && shared->phase != ORR_ENDED &&
           orr_wait_until(&shared->for_thread, &shared->mutex, until)) {
    }
    const bool goes_on = !shared->is_stopping && shared->phase != ORR_ENDED;
    orr_shared_unlock(shared);
    return goes_on;
}

/* With the mutex. */
static void set_problem(orr_zone_shared *shared, orr_status status)
{
    shared->problem.status = ORR_OK;
    shared->problem.message[0] = '\0';
    orr_failure_keep(&shared->problem, status);
}

void orr_shared_note(orr_zone_shared *shared, orr_status status)
{
    orr_shared_lock(shared);
    const bool has_ended = shared->phase == ORR_ENDED;
    const bool is_news = !has_ended && status != shared->problem.status;
    if (is_news || (!has_ended && status != ORR_OK)) {
        set_problem(shared, status);
    }
    orr_shared_unlock(shared);
    if (is_news && status != ORR_OK) {
        orr_log(&shared->logger, ORR_LOG_WARNING, "zone %s is held up: %s", shared->name.text,
                orr_error_message());
    } else if (is_news) {
        orr_log(&shared->logger, ORR_LOG_INFO, "zone %s is no longer held up", shared->name.text);
    }
}

orr_status orr_shared_end(orr_zone_shared *shared, orr_status status)
{
    orr_shared_lock(shared);
    const bool is_news = shared->phase != ORR_ENDED;
    if (is_news) {
        shared->phase = ORR_ENDED;
        set_problem(shared, status);
    }
    orr_shared_tell_callers(shared);
    pthread_cond_signal(&shared->for_thread);
    if (is_news && status != ORR_OK) {
        orr_log(&shared->logger, ORR_LOG_ERROR, "zone %s has ended here: %s", shared->name.text,
                orr_error_message());
    }
    return status;
}

orr_position orr_shared_position(const orr_zone_shared *shared)
{
    orr_position position = {0};
    /* It fails only for a database with no log, or inside one of its callbacks. */
    (void)orr_get_position(shared->db, &position);
    return position;
}

orr_status orr_shared_enrol(const orr_zone_shared *shared, bool is_writer)
{
    const orr_position position =
        shared->db != NULL ? orr_shared_position(shared) : shared->row.head;
    orr_membership membership = {shared->name, shared->row.identity,
                                 .holder = is_writer ? shared->claimant.holder : 0,
                                 .epoch = is_writer ? shared->row.epoch : 0};
    memcpy(membership.timeline, position.timeline, sizeof membership.timeline);
    return orr_home_write(&shared->home, &membership);
}

orr_status orr_find_deadline(double seconds, double *deadline)
{
    *deadline = orr_now() + seconds;
    return seconds >= 0 ? ORR_OK : ORR_FAIL(ORR_INVALID, "seconds is %g; give 0 or more", seconds);
}

orr_status orr_shared_explain_wait(const orr_zone_shared *shared, const char *what)
{
    if (shared->phase == ORR_ENDED && shared->problem.status != ORR_OK) {
        return orr_failure_raise(&shared->problem);
    }
    return ORR_FAIL(ORR_TIMED_OUT, "%s is not shipped yet%s%s", what,
                    shared->problem.status != ORR_OK ? ": " : "", shared->problem.message);
}

#include "cli/explore/copies.h"

#include "cli/session/session.h"
#include "cli/text/progress.h"

/* Most statements are quick, and waiting for one is cheaper than another copy. */
static const double PATIENCE_SECONDS = 0.03;
static const double IDLE_SECONDS = 30;

void copies_start(copies *worlds, const char *path)
{
    pthread_condattr_t steady;
    *worlds = (copies){.path = path, .mutex = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&worlds->has_changed, &steady);
    pthread_condattr_destroy(&steady);
}

void copies_free(copies *worlds)
{
    for (world_copy *copy = worlds->all; copy < worlds->all + MOST_COPIES; copy++) {
        orr_close(copy->db);
    }
    pthread_cond_destroy(&worlds->has_changed);
    pthread_mutex_destroy(&worlds->mutex);
}

static void wait_until(copies *worlds, double time)
{
    const time_t seconds = (time_t)time;
    const struct timespec end = {seconds, (long)((time - (double)seconds) * 1e9)};
    pthread_cond_timedwait(&worlds->has_changed, &worlds->mutex, &end);
}

static bool is_open(const world_copy *copy)
{
    return copy->db != NULL && !copy->is_spoiled;
}

static bool can_move(const world_copy *copy)
{
    return is_open(copy) && !copy->is_moving && copy->users[READS_SLOWLY] == 0;
}

/* With the mutex, which it gives up meanwhile. */
static void close_unused(copies *worlds, double used_before)
{
    for (world_copy *copy = worlds->all; copy < worlds->all + MOST_COPIES; copy++) {
        const size_t users =
            copy->users[READS_BRIEFLY] + copy->users[READS_SLOWLY] + copy->users[READS_LOG];
        const bool is_idle = copy->db != NULL && copy->used_at < used_before;
        if (users == 0 && !copy->is_moving && (copy->is_spoiled || is_idle)) {
            orr_db *db = copy->db;
            *copy = (world_copy){0};
            pthread_mutex_unlock(&worlds->mutex);
            orr_close(db);
            pthread_mutex_lock(&worlds->mutex);
        }
    }
}

/* What the copies have to offer for one moment. */
typedef struct survey {
    world_copy *newest;  /* At that moment, or being refreshed. */
    world_copy *nearest; /* Can move, and is live or past as the moment is. */
    world_copy *spare;   /* A free place, or else the copy that can move and has waited longest. */
    bool is_coming;      /* A copy is on its way to that moment. */
    bool has_busy_sibling; /* One that would be `nearest` cannot move just now. */
} survey;

static survey survey_copies(copies *worlds, uint64_t moment)
{
    survey found = {0};
    for (world_copy *copy = worlds->all; copy < worlds->all + MOST_COPIES; copy++) {
        const bool is_sibling = is_open(copy) && (copy->moment == LIVE) == (moment == LIVE);
        const bool is_free = copy->db == NULL && !copy->is_moving;
        found.is_coming |= copy->is_moving && copy->moment == moment;
        found.has_busy_sibling |= is_sibling && !can_move(copy);
        if (is_sibling && copy->moment == moment &&
            (found.newest == NULL || copy->moved_at > found.newest->moved_at)) {
            found.newest = copy;
        }
        if (is_sibling && can_move(copy) &&
            (found.nearest == NULL || copy->moved_at > found.nearest->moved_at)) {
            found.nearest = copy;
        }
        if ((is_free || can_move(copy)) &&
            (found.spare == NULL || copy->used_at < found.spare->used_at)) {
            found.spare = copy;
        }
    }
    return found;
}

static bool bring(const char *path, orr_db **db, uint64_t moment)
{
    const bool is_new = *db == NULL;
    TRY(!is_new || open_database(path, ORR_OPEN_READ_ONLY, db));
    if (moment == LIVE) {
        return is_new || succeeded(orr_refresh(*db));
    }
    return succeeded(orr_seek(*db, &ORR_INIT(orr_moment, .by = ORR_AT_TIME, .value = moment)));
}

/* With the mutex, which it gives up meanwhile. */
static bool move(copies *worlds, world_copy *copy, uint64_t moment)
{
    copy->is_moving = true;
    copy->left = copy->moment;
    copy->moment = moment;
    while (copy->users[READS_BRIEFLY] > 0) {
        pthread_cond_wait(&worlds->has_changed, &worlds->mutex);
    }
    orr_db *db = copy->db;
    pthread_mutex_unlock(&worlds->mutex);
    const bool ok = bring(worlds->path, &db, moment);
    pthread_mutex_lock(&worlds->mutex);
    copy->db = db;
    copy->is_moving = false;
    copy->is_spoiled = !ok;
    copy->moved_at = copy->used_at = seconds_now();
    pthread_cond_broadcast(&worlds->has_changed);
    return ok;
}

/* With the mutex. Fails with NULL. */
static world_copy *find_or_move(copies *worlds, uint64_t moment, double most_age)
{
    const double start = seconds_now();
    for (bool is_first_try = true;;) {
        const survey found = survey_copies(worlds, moment);
        const bool is_ready = found.newest != NULL && !found.newest->is_moving;
        if (is_ready && (moment != LIVE || found.newest->moved_at >= start - most_age)) {
            return found.newest;
        }
        if (found.is_coming) {
            pthread_cond_wait(&worlds->has_changed, &worlds->mutex);
            continue;
        }
        if (found.nearest == NULL && found.has_busy_sibling &&
            seconds_now() < start + PATIENCE_SECONDS) {
            wait_until(worlds, start + PATIENCE_SECONDS);
            continue;
        }
        /* Two pages at two moments would pull one copy to and fro. */
        const bool is_pulled_back = moment != LIVE && found.nearest != NULL &&
                                    found.nearest->left == moment && found.spare->db == NULL;
        world_copy *chosen = found.nearest != NULL && !is_pulled_back ? found.nearest : found.spare;
        if (chosen == NULL) {
            failure_set("slow requests hold all %d copies of the world; cancel one", MOST_COPIES);
            return found.newest;
        }
        const bool was_open = chosen->db != NULL;
        if (move(worlds, chosen, moment)) {
            return chosen;
        }
        close_unused(worlds, 0);
        /* The folder may hold another database by now, which only a new handle can read. */
        if (!was_open || !is_first_try) {
            return NULL;
        }
        is_first_try = false;
    }
}

bool copies_lend(copies *worlds, uint64_t moment, double most_age, copy_use use, lease *lent)
{
    pthread_mutex_lock(&worlds->mutex);
    world_copy *copy = find_or_move(worlds, moment, most_age);
    if (copy != NULL) {
        copy->users[use]++;
        *lent = (lease){copy->db, copy, use};
    }
    pthread_mutex_unlock(&worlds->mutex);
    return copy != NULL;
}

void copies_take_back(copies *worlds, const lease *lent)
{
    pthread_mutex_lock(&worlds->mutex);
    lent->copy->users[lent->use]--;
    lent->copy->used_at = seconds_now();
    pthread_cond_broadcast(&worlds->has_changed);
    pthread_mutex_unlock(&worlds->mutex);
}

void copies_close_idle(copies *worlds)
{
    pthread_mutex_lock(&worlds->mutex);
    close_unused(worlds, seconds_now() - IDLE_SECONDS);
    pthread_mutex_unlock(&worlds->mutex);
}

#include "base/loops.h"

#include "base/cpu.h"

/* The loops of one tick follow each other within microseconds, and waking a sleeper takes tens of
 * them. So a thread watches this long before it sleeps, where each has a core of its own. */
#define SPIN_SECONDS 100e-6

/* While several loops are open, a helper chooses again this often. */
#define TURN_SECONDS 200e-6

void orr_loops_init(orr_loops *loops, bool spins)
{
    *loops = (orr_loops){.spins = spins};
    pthread_mutex_init(&loops->mutex, NULL);
    pthread_cond_init(&loops->helper_left, NULL);
}

void orr_loops_free(orr_loops *loops)
{
    pthread_cond_destroy(&loops->helper_left);
    pthread_mutex_destroy(&loops->mutex);
}

/* Watches, for a moment, for `word` to equal `value` or, without `equal`, to differ from it. */
static void spin(const orr_loops *loops, const atomic_uint *word, unsigned value, bool equal)
{
    const double until = orr_now() + SPIN_SECONDS;
    while (loops->spins && (atomic_load(word) == value) != equal && orr_now() < until) {
        orr_cpu_relax();
    }
}

void orr_loops_watch(const orr_loops *loops, unsigned seen)
{
    spin(loops, &loops->opened, seen, false);
}

/* The link that points to `loop`, or for NULL the one at the end. */
static orr_loop **link_to(orr_loops *loops, const orr_loop *loop)
{
    orr_loop **link = &loops->first;
    while (*link != loop) {
        link = &(*link)->later;
    }
    return link;
}

static void put_last(orr_loops *loops, orr_loop *loop)
{
    loop->later = NULL;
    *link_to(loops, NULL) = loop;
}

void orr_loops_open(orr_loops *loops, orr_loop *loop)
{
    fegetenv(&loop->floating_point);
    put_last(loops, loop);
    loops->open_count++;
    loops->opened++;
}

static bool run_next(orr_loop *loop, uint32_t worker)
{
    const size_t task = atomic_fetch_add(&loop->next, 1);
    if (task < loop->count) {
        loop->task(loop->context, task, worker);
    }
    return task < loop->count;
}

void orr_loops_complete(orr_loops *loops, orr_loop *loop)
{
    while (run_next(loop, 0)) {
    }
    spin(loops, &loop->helpers, 0, true);
    pthread_mutex_lock(&loops->mutex);
    *link_to(loops, loop) = loop->later;
    loops->open_count--;
    while (loop->helpers > 0) {
        pthread_cond_wait(&loops->helper_left, &loops->mutex);
    }
    pthread_mutex_unlock(&loops->mutex);
}

orr_loop *orr_loops_neediest(const orr_loops *loops)
{
    orr_loop *neediest = NULL;
    for (orr_loop *loop = loops->first; loop != NULL; loop = loop->later) {
        if (loop->next < loop->count && (neediest == NULL || loop->helpers < neediest->helpers)) {
            neediest = loop;
        }
    }
    return neediest;
}

static bool is_turn_over(const orr_loops *loops, double start, double until)
{
    const bool is_shared = atomic_load_explicit(&loops->open_count, memory_order_relaxed) > 1;
    if (!is_shared && until == 0) {
        return false;
    }
    const double now = orr_now();
    return (is_shared && now > start + TURN_SECONDS) || (until > 0 && now > until);
}

void orr_loops_help(orr_loops *loops, orr_loop *loop, uint32_t worker, double until)
{
    /* So that loops take turns where there are fewer helpers than loops. */
    *link_to(loops, loop) = loop->later;
    put_last(loops, loop);
    loop->helpers++;
    pthread_mutex_unlock(&loops->mutex);

    fesetenv(&loop->floating_point);
    const double start = orr_now();
    while (run_next(loop, worker) && !is_turn_over(loops, start, until)) {
    }

    pthread_mutex_lock(&loops->mutex);
    if (--loop->helpers == 0) {
        pthread_cond_broadcast(&loops->helper_left);
    }
}

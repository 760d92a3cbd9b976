#include "tests/support/host.h"

#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 8 };

typedef struct task {
    orr_work_fn *work;
    void *argument;
    struct task *next;
    bool is_done;
} task;

struct test_host {
    host_manner manner;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    task *queue;
    bool is_stopping;
    size_t enqueued;
    size_t tickets;
    size_t most_tickets;
    size_t thread_count;
    pthread_t threads[MOST_THREADS];
};

/* With the mutex. The link to a queued task, or else the one at the end. */
static task **link_to(test_host *host, const task *wanted)
{
    task **link = &host->queue;
    while (*link != NULL && *link != wanted) {
        link = &(*link)->next;
    }
    return link;
}

static void run_or_wait(test_host *host, bool may_run)
{
    task *first = host->queue;
    if (first == NULL || !may_run) {
        pthread_cond_wait(&host->changed, &host->mutex);
        return;
    }
    host->queue = first->next;
    pthread_mutex_unlock(&host->mutex);
    first->work(first->argument);
    EXPECT_EQ(fegetround(), FE_TONEAREST);
    pthread_mutex_lock(&host->mutex);
    first->is_done = true;
    pthread_cond_broadcast(&host->changed);
}

static void *serve(void *argument)
{
    test_host *host = argument;
    pthread_mutex_lock(&host->mutex);
    while (!host->is_stopping) {
        run_or_wait(host, true);
    }
    pthread_mutex_unlock(&host->mutex);
    return NULL;
}

test_host *host_start(host_manner manner, size_t threads)
{
    test_host *host = calloc(1, sizeof *host);
    EXPECT(host != NULL && threads <= MOST_THREADS);
    host->manner = manner;
    pthread_mutex_init(&host->mutex, NULL);
    pthread_cond_init(&host->changed, NULL);
    for (; host->thread_count < threads; host->thread_count++) {
        EXPECT_EQ(pthread_create(&host->threads[host->thread_count], NULL, serve, host), 0);
    }
    return host;
}

void host_stop(test_host *host)
{
    pthread_mutex_lock(&host->mutex);
    EXPECT(host->tickets == 0 && host->queue == NULL);
    host->is_stopping = true;
    pthread_cond_broadcast(&host->changed);
    pthread_mutex_unlock(&host->mutex);
    for (size_t at = 0; at < host->thread_count; at++) {
        pthread_join(host->threads[at], NULL);
    }
    free(host);
}

static task *make_task(orr_work_fn *work, void *argument)
{
    task *made = malloc(sizeof *made);
    EXPECT(made != NULL);
    *made = (task){work, argument, NULL, false};
    return made;
}

void *host_submit(test_host *host, orr_work_fn *work, void *argument)
{
    task *made = make_task(work, argument);
    pthread_mutex_lock(&host->mutex);
    *link_to(host, NULL) = made;
    pthread_cond_broadcast(&host->changed);
    pthread_mutex_unlock(&host->mutex);
    return made;
}

static void wait_for(test_host *host, task *awaited, host_manner manner)
{
    pthread_mutex_lock(&host->mutex);
    if (manner == HOST_CANCELS && *link_to(host, awaited) != NULL) {
        *link_to(host, awaited) = awaited->next;
        awaited->is_done = true;
    }
    while (!awaited->is_done) {
        run_or_wait(host, manner == HOST_HELPS);
    }
    pthread_mutex_unlock(&host->mutex);
    free(awaited);
}

void host_await(test_host *host, void *ticket)
{
    wait_for(host, ticket, HOST_WAITS);
}

static void *enqueue(void *context, orr_work_fn *work, void *argument)
{
    test_host *host = context;
    pthread_mutex_lock(&host->mutex);
    const bool gives_ticket = host->manner != HOST_REFUSES &&
                              (host->manner != HOST_RUNS_INLINE || host->enqueued++ % 2 == 0);
    host->tickets += gives_ticket;
    host->most_tickets = host->tickets > host->most_tickets ? host->tickets : host->most_tickets;
    pthread_mutex_unlock(&host->mutex);
    if (host->manner < HOST_IS_LAZY) {
        return host_submit(host, work, argument);
    }
    if (host->manner == HOST_RUNS_INLINE) {
        work(argument);
    }
    return gives_ticket ? make_task(work, argument) : NULL;
}

static void finish(void *context, void *ticket)
{
    test_host *host = context;
    task *own = ticket;
    if (host->manner == HOST_IS_LAZY) {
        own->work(own->argument);
    }
    if (host->manner < HOST_IS_LAZY) {
        wait_for(host, own, host->manner);
    } else {
        free(own);
    }
    pthread_mutex_lock(&host->mutex);
    host->tickets--;
    pthread_mutex_unlock(&host->mutex);
}

orr_pool *host_pool(test_host *host, uint32_t workers)
{
    orr_pool *pool;
    EXPECT_OK(orr_pool_create(&ORR_INIT(orr_pool_desc, .workers = workers, .enqueue = enqueue,
                                        .finish = finish, .context = host),
                              &pool));
    return pool;
}

size_t host_most_tickets(test_host *host)
{
    pthread_mutex_lock(&host->mutex);
    const size_t most = host->most_tickets;
    pthread_mutex_unlock(&host->mutex);
    return most;
}

static bool is_counted(pid_t thread, const char *prefix, int cores)
{
    char text[64];
    cpu_set_t allowed;
    snprintf(text, sizeof text, "/proc/self/task/%d/comm", thread);
    FILE *file = fopen(text, "re");
    if (file == NULL) {
        return false;
    }
    const bool is_named =
        fgets(text, sizeof text, file) != NULL && strncmp(text, prefix, strlen(prefix)) == 0;
    fclose(file);
    return is_named && sched_getaffinity(thread, sizeof allowed, &allowed) == 0 &&
           (cores == 0 || CPU_COUNT(&allowed) == cores);
}

/* The next thread in the process's folder of them, or 0. */
static pid_t next_thread(DIR *folder)
{
    EXPECT(folder != NULL);
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream. */
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] != '.') {
            return (pid_t)strtol(entry->d_name, NULL, 10);
        }
    }
    return 0;
}

size_t test_count_threads(const char *prefix, int cores)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/task");
    for (pid_t thread; (thread = next_thread(folder)) != 0;) {
        count += is_counted(thread, prefix, cores);
    }
    closedir(folder);
    return count;
}

void test_pin_all_threads(size_t core)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    DIR *folder = opendir("/proc/self/task");
    for (pid_t thread; (thread = next_thread(folder)) != 0;) {
        EXPECT_EQ(sched_setaffinity(thread, sizeof one, &one), 0);
    }
    closedir(folder);
}

#include "base/cores.h"

#include "base/compiler.h"
#include "base/quota.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

/* Linux keeps a set of cores for each thread, and none for the process. So once the only thread has
 * pinned itself, nothing else tells what the process was given. It is written once, on loading. */
static cpu_set_t at_start;

static void add_cores_of(pid_t thread, cpu_set_t *cores)
{
    cpu_set_t own;
    if (sched_getaffinity(thread, sizeof own, &own) == 0) {
        CPU_OR(cores, cores, &own);
    }
}

__attribute__((constructor)) static void note_start(void)
{
    add_cores_of(getpid(), &at_start);
}

/* Gives how many threads it has found. */
static size_t add_every_thread(cpu_set_t *cores)
{
    size_t threads = 0;
    DIR *folder = opendir("/proc/self/task");
    if (folder == NULL) {
        add_cores_of(getpid(), cores);
        return 0;
    }
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream. */
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0) {
            add_cores_of(thread, cores);
            threads++;
        }
    }
    closedir(folder);
    return threads;
}

bool orr_cores_allowed(cpu_set_t *cores)
{
    CPU_ZERO(cores);
    add_cores_of(0, cores);
    /* Most callers are not pinned, and need not look at the other threads. */
    if (!CPU_EQUAL(cores, &at_start) && add_every_thread(cores) <= 1 && CPU_COUNT(cores) == 1) {
        CPU_OR(cores, cores, &at_start);
    }
    return CPU_COUNT(cores) > 0;
}

uint32_t orr_cores_usable(const char *root)
{
    cpu_set_t cores;
    const uint32_t allowed = orr_cores_allowed(&cores) ? (uint32_t)CPU_COUNT(&cores) : 1;
    const uint32_t quota = orr_quota_cores(root);
    return ORR_MIN(allowed, quota);
}

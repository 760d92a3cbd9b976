/* Sites in a process of their own, which can be killed or frozen. A test starts its children while
 * it has no site and no session, since a fork copies no thread. */
#ifndef ORR_TESTS_CHILD_H
#define ORR_TESTS_CHILD_H

#include "tests/cluster/site.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Zeroed memory that later children share. */
static inline void *child_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(memory != MAP_FAILED);
    return memory;
}

typedef void child_script(test_cluster *cluster, void *shared);

static inline pid_t child_start(test_cluster *cluster, child_script *script, void *shared)
{
    EXPECT(cluster->count == 0 && cluster->session == NULL);
    const pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0) {
        script(cluster, shared);
        cluster_end(cluster);
        _exit(0);
    }
    return child;
}

/* Waits until it stops or ends by `signal`, or for 0 until its script has passed. Otherwise the
 * test ends here, with no message of its own in place of the child's. */
static inline void child_await(pid_t child, int signal)
{
    int status;
    EXPECT(waitpid(child, &status, WUNTRACED) == child);
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0) {
        _exit(WEXITSTATUS(status));
    }
    EXPECT_EQ(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status), signal);
}

/* Runs the variants of a test that mostly waits all at once, each in a child. */
static inline void child_run_variants(void (*variant)(int number), int count)
{
    pid_t children[8];
    EXPECT((size_t)count <= LENGTH(children));
    for (int number = 0; number < count; number++) {
        children[number] = fork();
        EXPECT(children[number] >= 0);
        if (children[number] == 0) {
            variant(number);
            _exit(0);
        }
    }
    for (int number = 0; number < count; number++) {
        child_await(children[number], 0);
    }
}

#endif

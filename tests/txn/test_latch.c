/* The latch's passes: when they are earned, and that they keep readers and changers apart. */
#include "base/thread.h"
#include "tests/support/test.h"
#include "txn/state/latch.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { READERS = 3, PLENTY_OF_READS = 5000 };

static orr_latch latch;
static uint64_t pair[2]; /* Equal, except while the latch is locked. */
static _Thread_local uint32_t stripe;
static atomic_bool is_over;
static atomic_size_t reads_with_pass;

static void expect_whole_pair(bool dawdles)
{
    const uint64_t first = pair[0];
    if (dawdles) {
        orr_nap();
    }
    EXPECT_EQ(pair[1], first);
}

/* Gives whether the pass was valid. */
static bool read_pair(orr_latch_pass *pass, bool dawdles)
{
    const bool has_passed = orr_latch_pass_enter(pass);
    if (!has_passed) {
        orr_latch_share_earning(&latch, stripe, pass);
    }
    expect_whole_pair(dawdles);
    if (has_passed) {
        orr_latch_pass_leave(pass);
    } else {
        orr_latch_unshare_in(&latch, stripe);
    }
    return has_passed;
}

static void change_pair(bool dawdles)
{
    orr_latch_lock(&latch);
    pair[0]++;
    if (dawdles) {
        sched_yield();
    }
    pair[1]++;
    orr_latch_unlock(&latch);
}

static void return_pass(orr_latch_pass *pass)
{
    orr_latch_return_pass(&latch, stripe, pass);
}

START_TEST(a_pass_is_earned_by_quiet_reads_and_lasts_until_the_next_change)
{
    orr_latch_pass passes[3] = {0};
    orr_latch_init(&latch);
    for (int read = 0; read < PLENTY_OF_READS; read++) {
        change_pair(false);
        EXPECT(!read_pair(&passes[0], false));
    }
    for (int read = 0; read < PLENTY_OF_READS; read++) {
        read_pair(&passes[read % 3], false);
    }
    return_pass(&passes[1]);
    EXPECT_EQ(read_pair(&passes[0], false), latch.gives_passes);
    EXPECT_EQ(read_pair(&passes[2], false), latch.gives_passes);
    EXPECT(!read_pair(&passes[1], false));
    change_pair(false);
    for (int at = 0; at < 3; at++) {
        EXPECT(!read_pair(&passes[at], false));
    }
    orr_latch_free(&latch);
}
END_TEST

static void *keep_reading(void *stream)
{
    test_rng rng = test_rng_start(*(const uint64_t *)stream);
    orr_latch_pass pass = {0};
    stripe = *(const uint64_t *)stream % 2 * (ORR_STRIPES - 1); /* Two share one. */
    while (!is_over) {
        if (read_pair(&pass, test_below(&rng, 5000) == 0)) {
            atomic_fetch_add_explicit(&reads_with_pass, 1, memory_order_relaxed);
        }
        if (orr_latch_glance_begin(&pass)) {
            expect_whole_pair(test_below(&rng, 5000) == 0);
            orr_latch_glance_end(&pass);
        }
        if (test_below(&rng, 1000) == 0) {
            return_pass(&pass);
        }
    }
    return_pass(&pass);
    return NULL;
}

START_TEST(no_reader_sees_half_a_change)
{
    pthread_t threads[READERS];
    uint64_t streams[READERS];
    test_rng rng = test_rng_start(READERS);
    orr_latch_init(&latch);
    for (size_t at = 0; at < READERS; at++) {
        streams[at] = at;
        EXPECT_EQ(pthread_create(&threads[at], NULL, keep_reading, &streams[at]), 0);
    }
    for (size_t change = 0; change < test_scale(400); change++) {
        const size_t before = atomic_load_explicit(&reads_with_pass, memory_order_relaxed);
        while (latch.gives_passes &&
               atomic_load_explicit(&reads_with_pass, memory_order_relaxed) == before) {
            sched_yield();
        }
        orr_latch_hold(&latch);
        if (orr_latch_try_upgrade(&latch)) {
            pair[0]++;
            sched_yield();
            pair[1]++;
            orr_latch_downgrade(&latch);
        }
        orr_latch_unhold(&latch);
        change_pair(test_below(&rng, 4) == 0);
    }
    is_over = true;
    for (size_t at = 0; at < READERS; at++) {
        pthread_join(threads[at], NULL);
    }
    orr_latch_free(&latch);
}
END_TEST

/* For this thread alone. False if the kernel has no such filters. */
static bool forbid_the_barrier(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog program = {ORR_COUNT_OF(steps), steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0;
}

static void expect_no_pass(orr_latch_pass *pass)
{
    for (int read = 0; read < PLENTY_OF_READS; read++) {
        EXPECT(!read_pair(pass, false));
    }
}

static void *lose_the_barrier(void *unused)
{
    orr_latch_pass pass = {0};
    orr_latch_init(&latch);
    for (int read = 0; read < PLENTY_OF_READS; read++) {
        read_pair(&pass, false);
    }
    if (forbid_the_barrier()) {
        change_pair(false);
        expect_no_pass(&pass);
        orr_latch_free(&latch);
        orr_latch_init(&latch);
        expect_no_pass(&pass);
    }
    orr_latch_free(&latch);
    return unused;
}

START_TEST(no_pass_is_given_where_the_barrier_is_forbidden)
{
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, lose_the_barrier, NULL), 0);
    pthread_join(thread, NULL);
}
END_TEST

void test_register(void)
{
    test_add(a_pass_is_earned_by_quiet_reads_and_lasts_until_the_next_change);
    test_add(no_reader_sees_half_a_change);
    test_add(no_pass_is_given_where_the_barrier_is_forbidden);
}

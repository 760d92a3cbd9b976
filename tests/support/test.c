#include "tests/support/test.h"

#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { TIMEOUT_SECONDS = 240, MAX_PATHS = 64 };

static Suite *suite;
static uint64_t seed;
static size_t length;
static char root[PATH_MAX / 4];
static char folder[PATH_MAX / 2];
static char paths[MAX_PATHS][PATH_MAX];
static size_t path_count;

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name); /* NOLINT(concurrency-mt-unsafe): before any thread. */
    return value != NULL && value[0] != '\0' ? value : otherwise;
}

void test_fail(const char *file, int line, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ck_abort_msg("%s:%d: %s (ORRERY_SEED=%llu)", file, line, text, (unsigned long long)seed);
    abort();
}

static void make_folder(void)
{
    snprintf(folder, sizeof folder, "%s/XXXXXX", root);
    EXPECT(mkdtemp(folder) != NULL);
    EXPECT(chmod(folder, 0755) == 0);
    path_count = 0;
}

static void remove_folder(void)
{
    test_remove(folder);
}

void test_add_loop(const TTest *test, int count)
{
    TCase *alone = tcase_create(test->name);
    tcase_set_timeout(alone, (double)(TIMEOUT_SECONDS * length));
    tcase_add_checked_fixture(alone, make_folder, remove_folder);
    tcase_add_loop_test(alone, test, 0, count);
    suite_add_tcase(suite, alone);
}

void test_add(const TTest *test)
{
    test_add_loop(test, 1);
}

size_t test_scale(size_t quick)
{
    return quick * length;
}

test_rng test_rng_start(uint64_t stream)
{
    test_rng rng = {seed};
    rng.state = test_random(&rng) ^ stream;
    rng.state = test_random(&rng);
    return rng;
}

/* SplitMix64. */
uint64_t test_random(test_rng *rng)
{
    uint64_t mixed = rng->state += 0x9e3779b97f4a7c15u;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9u;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebu;
    return mixed ^ (mixed >> 31);
}

uint32_t test_below(test_rng *rng, size_t limit)
{
    return (uint32_t)((test_random(rng) >> 32) * limit >> 32);
}

double test_between(test_rng *rng, double low, double high)
{
    return low + (high - low) * (double)(test_random(rng) >> 11) * 0x1p-53;
}

const char *test_path(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    for (size_t at = 0; at < path_count; at++) {
        if (strcmp(paths[at], path) == 0) {
            return paths[at];
        }
    }
    EXPECT(path_count < MAX_PATHS);
    return memcpy(paths[path_count++], path, sizeof path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void test_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS); /* NOLINT(concurrency-mt-unsafe) */
}

int main(int count, char **arguments)
{
    (void)count;
    seed = strtoull(setting("ORRERY_SEED", "1"), NULL, 10);
    length = strtoull(setting("ORRERY_LONG", "1"), NULL, 10);
    length += length == 0;
    snprintf(root, sizeof root, "%s/orrery-test-XXXXXX", setting("TMPDIR", "/tmp"));
    if (mkdtemp(root) == NULL || chmod(root, 0755) != 0) {
        perror(root);
        return EXIT_FAILURE;
    }
    printf("ORRERY_SEED=%llu\n", (unsigned long long)seed);
    fflush(stdout);

    suite = suite_create(arguments[0]);
    test_register();
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    test_remove(root);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

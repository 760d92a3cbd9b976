#include "bench.h"
#include "laps.h"

#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <time.h>

const bench_variant bench_sizes[2] = {{"100k", 100000}, {"1m", 1000000}};

static bench_settings settings;
static size_t rows_reported;
static bench_path scratch; /* Empty until a case needs the disk. */

void bench_start(const bench_settings *wanted)
{
    settings = *wanted;
    if (!settings.json) {
        printf("| %-16s | %-27s | %11s | %11s | %-21s | %6s | %-12s |\n", "Case", "Variant",
               "Orrery", "Baseline", "Peer", "Ratio", "Target");
        printf("|------------------|-----------------------------|------------:|------------:|"
               "-----------------------|-------:|--------------|\n");
    }
}

size_t bench_finish(void)
{
    bench_clear_disk();
    return rows_reported;
}

bool bench_wants_case(const char *case_name)
{
    bool named = settings.case_count == 0;
    for (size_t i = 0; i < settings.case_count; i++) {
        named |= strcmp(settings.cases[i], case_name) == 0;
    }
    return named;
}

bool bench_wants(const char *case_name, const char *variant)
{
    return bench_wants_case(case_name) && fnmatch(settings.variant, variant, 0) == 0;
}

bool bench_wants_peer(const char *peer)
{
    return fnmatch(settings.peer, peer, FNM_CASEFOLD) == 0;
}

bool bench_is_tiny(void)
{
    return settings.tiny;
}

bool bench_warms_fully(void)
{
    return settings.full_warm_up;
}

size_t bench_size(size_t full)
{
    return settings.tiny ? (full + BENCH_TINY_DIVISOR - 1) / BENCH_TINY_DIVISOR : full;
}

size_t bench_ticks(size_t full)
{
    return settings.tiny ? (full + 19) / 20 : full;
}

static void print_json(const char *name, const char *variant, const char *unit, double orrery,
                       const char *peer, double baseline)
{
    printf("{\"case\": \"%s\", \"variant\": \"%s\", ", name, variant);
    if (peer) {
        printf("\"peer\": \"%s\", \"unit\": \"%s\", \"orrery\": %.4g, \"baseline\": %.4g, "
               "\"ratio\": %.4g}\n",
               peer, unit, orrery, baseline, baseline / orrery);
    } else {
        printf("\"peer\": null, \"unit\": \"%s\", \"orrery\": %.4g, \"baseline\": null, "
               "\"ratio\": null}\n",
               unit, orrery);
    }
}

static void print_figure(double value, const char *unit)
{
    const int decimals = value >= 100 ? 0 : value >= 10 ? 1 : value >= 1 ? 2 : 3;
    const int width = strlen(unit) > 2 ? 10 - (int)strlen(unit) : 8;
    printf(" %*.*f %-2s |", width, decimals, value, unit);
}

static void print_row(const char *name, const char *variant, const char *unit, double orrery,
                      const char *peer, double baseline)
{
    printf("| %-16s | %-27s |", name, variant);
    print_figure(orrery, unit);
    if (!peer) {
        printf(" %11s | %-21s | %6s | %-12s |\n", "", "none", "", "");
        return;
    }
    const double ratio = baseline / orrery;
    const double target = bench_target(name);
    char verdict[32] = "";
    if (target > 0 && !settings.tiny) {
        snprintf(verdict, sizeof verdict, "%.3g%s", target, ratio < target ? ", missed" : "");
    }
    print_figure(baseline, unit);
    printf(" %-21s | %6.2f | %-12s |\n", peer, ratio, verdict);
}

void bench_report(const char *name, const char *variant, const char *unit, double orrery,
                  const char *peer, double baseline)
{
    (settings.json ? print_json : print_row)(name, variant, unit, orrery, orrery > 0 ? peer : NULL,
                                             baseline);
    fflush(stdout);
    rows_reported++;
}

void bench_report_part(const char *name, const char *variant, const char *part, const char *unit,
                       double value)
{
    char both[64];
    snprintf(both, sizeof both, "%s-%s", variant, part);
    bench_report(name, both, unit, value, NULL, 0);
}

void bench_enter(bench_contest *contest, const char *name, bench_round_fn *round, void *state)
{
    contest->sides[contest->side_count++] = (bench_side){name, round, state};
}

static void compare_answers(const bench_contest *contest, size_t side, bench_lap ours,
                            bench_lap theirs)
{
    if (ours.digest != theirs.digest ||
        !(fabs(ours.sum - theirs.sum) <= contest->tolerance * fabs(ours.sum))) {
        bench_fail("%s %s: Orrery answered %" PRIx64 " and %.17g, but %s %" PRIx64 " and %.17g",
                   contest->name, contest->variant, ours.digest, ours.sum,
                   contest->sides[side].name, theirs.digest, theirs.sum);
    }
}

/* The baseline with the least of `seconds`, or 0 if there is none. */
static size_t fastest_baseline(const double *seconds, size_t side_count)
{
    size_t best = 0;
    for (size_t side = 1; side < side_count; side++) {
        if (best == 0 || seconds[side] < seconds[best]) {
            best = side;
        }
    }
    return best;
}

void bench_run(const bench_contest *contest)
{
    const size_t rounds = settings.tiny ? 2 : contest->rounds ? contest->rounds : BENCH_ROUNDS;
    double laps[BENCH_MAX_SIDES][BENCH_MAX_ROUNDS];
    double seconds[BENCH_MAX_SIDES] = {0};
    bool dropped[BENCH_MAX_SIDES] = {false};
    for (size_t round = 0; round < rounds; round++) {
        const bench_lap ours = contest->sides[0].round(contest->sides[0].state, round);
        laps[0][round] = ours.seconds;
        for (size_t side = 1; side < contest->side_count; side++) {
            if (!dropped[side]) {
                const bench_lap lap = contest->sides[side].round(contest->sides[side].state, round);
                compare_answers(contest, side, ours, lap);
                laps[side][round] = lap.seconds;
            }
        }
        for (size_t side = 1; side < contest->side_count; side++) {
            for (size_t rival = 1; rival < contest->side_count && !dropped[side]; rival++) {
                dropped[side] =
                    !dropped[rival] && laps_are_beaten(laps[side], laps[rival], round + 1, rounds);
            }
        }
    }
    for (size_t side = 0; side < contest->side_count; side++) {
        seconds[side] = dropped[side] ? INFINITY : bench_quantile(laps[side], rounds, 0.5);
    }
    const size_t best = fastest_baseline(seconds, contest->side_count);
    const double scale = contest->unit[0] == 'n' ? 1e9 : contest->unit[0] == 'u' ? 1e6 : 1e3;
    bench_report(contest->name, contest->variant, contest->unit, seconds[0] * scale,
                 best ? contest->sides[best].name : NULL, seconds[best] * scale);
}

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("orrery-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    bench_clear_disk();
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}

void *bench_allocate(size_t count, size_t size)
{
    const size_t bytes = (count * size / 64 + 1) * 64;
    void *memory = aligned_alloc(64, bytes);
    if (!memory) {
        bench_fail("no memory for %zu bytes", bytes);
    }
    return memset(memory, 0, bytes);
}

void *bench_allocate_huge(size_t count, size_t size)
{
    const size_t page = (size_t)2 << 20;
    const size_t bytes = (count * size / page + 1) * page;
    void *memory = aligned_alloc(page, bytes);
    if (!memory) {
        bench_fail("no memory for %zu bytes", bytes);
    }
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memset(memory, 0, bytes);
}

void *bench_copy(const void *items, size_t count, size_t size)
{
    return memcpy(bench_allocate(count, size), items, count * size);
}

static double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double bench_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double bench_cpu_now(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void bench_sleep_until(double time)
{
    const struct timespec until = {(time_t)time, (long)((time - floor(time)) * 1e9)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_quantile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)ceil(fraction * (double)count) - 1];
}

static bench_path join_path(const char *folder, const char *name)
{
    bench_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text) {
        bench_fail("the path of the folder is too long");
    }
    return path;
}

bool bench_is_in_memory(const char *path)
{
    struct statfs disk;
    return statfs(path, &disk) == 0 && (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC);
}

bench_path bench_disk_path(const char *name)
{
    if (!scratch.text[0]) {
        bench_path made = join_path(settings.folder, "bench-XXXXXX");
        if (!mkdtemp(made.text)) {
            char reason[128];
            bench_fail("cannot make a folder in %s: %s", settings.folder,
                       strerror_r(errno, reason, sizeof reason));
        }
        scratch = made;
        if (!settings.tiny && bench_is_in_memory(scratch.text)) {
            bench_fail("%s is in memory, where a flush is free: name a disk with --folder",
                       settings.folder);
        }
    }
    return join_path(scratch.text, name);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

void bench_remove(const char *path)
{
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): without FTW_CHDIR it shares no state. */
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void bench_clear_disk(void)
{
    if (scratch.text[0]) {
        bench_remove(scratch.text);
        scratch.text[0] = '\0';
    }
}

uint64_t bench_digest(const void *records, size_t count, size_t size)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t digest = 1;
        for (size_t at = 0; at < size; at += 4) {
            uint32_t word;
            memcpy(&word, (const char *)records + i * size + at, sizeof word);
            digest = digest * 0x100000001b3U + word;
        }
        total += bench_mix(digest);
    }
    return total;
}

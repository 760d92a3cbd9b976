#include "base/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

static const char *const path_names[] = {
    [ORR_VECTOR_PORTABLE] = "portable",
    [ORR_VECTOR_AVX2] = "avx2",
    [ORR_VECTOR_AVX512] = "avx512",
    [ORR_VECTOR_NEON] = "neon",
};

bool orr_cpu_has(uint32_t path)
{
#if defined(__x86_64__)
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    if (path == ORR_VECTOR_AVX2) {
        return avx2;
    }
    if (path == ORR_VECTOR_AVX512) {
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    }
#elif defined(__aarch64__)
    if (path == ORR_VECTOR_NEON) {
        return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
    }
#endif
    return path == ORR_VECTOR_PORTABLE;
}

static orr_status read_environment(uint32_t *wanted)
{
    const char *name = getenv("ORRERY_VECTOR"); /* NOLINT(concurrency-mt-unsafe): only read. */
    if (name == NULL || name[0] == '\0') {
        return ORR_OK;
    }
    for (uint32_t path = ORR_VECTOR_PORTABLE; path < ORR_COUNT_OF(path_names); path++) {
        if (strcmp(name, path_names[path]) == 0) {
            *wanted = path;
            return ORR_OK;
        }
    }
    return ORR_FAIL(ORR_INVALID, "ORRERY_VECTOR is \"%.32s\", not portable, avx2, avx512 or neon",
                    name);
}

orr_status orr_cpu_choose(uint32_t wanted, uint32_t *path)
{
    if (wanted >= ORR_COUNT_OF(path_names)) {
        return ORR_FAIL(ORR_INVALID, "vector_path %u is not an ORR_VECTOR_* value", wanted);
    }
    if (wanted == ORR_VECTOR_BEST) {
        ORR_TRY(read_environment(&wanted));
    }
    if (wanted == ORR_VECTOR_BEST) {
        wanted = ORR_COUNT_OF(path_names) - 1;
        while (!orr_cpu_has(wanted)) {
            wanted--;
        }
    }
    if (!orr_cpu_has(wanted)) {
        return ORR_FAIL(ORR_UNSUPPORTED, "this CPU cannot run the %s path", path_names[wanted]);
    }
    *path = wanted;
    return ORR_OK;
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double orr_now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double orr_roughly_now(void)
{
    return seconds_on(CLOCK_MONOTONIC_COARSE);
}

int64_t orr_wall_clock(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

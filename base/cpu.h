/* What the machine has: vector instructions and a clock. */
#ifndef ORR_BASE_CPU_H
#define ORR_BASE_CPU_H

#include "base/error.h"

/* Whether this build and this CPU can run `path`, an ORR_VECTOR_* other than the best. The AVX2
 * path may use AVX2, BMI1, BMI2 and POPCNT; the AVX-512 path also F, VL, BW and DQ; and the NEON
 * path CRC32. */
bool orr_cpu_has(uint32_t path);

/* Compile a function for the AVX2 path, which the AVX-512 path can run too, or for that alone.
 * The second is the AVX2 path with its instructions on bits. */
#if defined(__x86_64__)
#define ORR_TARGET_AVX2 __attribute__((target("avx2")))
#define ORR_TARGET_BMI __attribute__((target("avx2,bmi,bmi2")))
#define ORR_TARGET_AVX512 __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,bmi,bmi2")))
#else
#define ORR_TARGET_AVX2
#define ORR_TARGET_BMI
#define ORR_TARGET_AVX512
#endif

/* Resolves orr_options.vector_path, and the environment, to a path that can run. */
orr_status orr_cpu_choose(uint32_t wanted, uint32_t *path);

/* Seconds on a clock that never goes back. */
double orr_now(void);

/* The same clock, up to a few milliseconds behind, for a fraction of the cost. */
double orr_roughly_now(void);

/* Microseconds since 1970, on a clock that may be set. */
int64_t orr_wall_clock(void);

/* For the body of a short spin. */
static inline void orr_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif

/* What the library asks of the compiler beyond C11. */
#ifndef ORR_BASE_COMPILER_H
#define ORR_BASE_COMPILER_H

#define ORR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define ORR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ORR_PREFETCH(address) __builtin_prefetch((address), 0)
#define ORR_PREFETCH_WRITE(address) __builtin_prefetch((address), 1)
/* Reads a byte for nothing but to have it in the cache. In a burst to many pages, prefetches are
 * dropped, while a short loop of these overlaps its misses. */
#define ORR_TOUCH(address) ((void)*(const volatile unsigned char *)(address))
#define ORR_INLINE static inline __attribute__((always_inline))
/* For a large function that is specialised at many calls. Instrumenting every inlined copy would
 * make a sanitized build several times slower. */
#ifdef ORR_SANITIZED
#define ORR_INLINE_LARGE static inline
#else
#define ORR_INLINE_LARGE ORR_INLINE
#endif
#define ORR_NOINLINE __attribute__((noinline))
/* A function that writes nothing and is seldom called, so a hot loop need not reload around it. */
#define ORR_RARE_LOOK_UP __attribute__((pure, cold))
#define ORR_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* A few words of thread-local state are read on every call. This model reads them with one load,
 * where the default for a shared library calls into the dynamic loader. But dlopen() must then find
 * room in a reserve that is small in glibc, and that musl does not have. */
#ifdef ORR_DYNAMIC_TLS
#define ORR_HOT_THREAD_LOCAL _Thread_local
#else
#define ORR_HOT_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#endif

/* For an atomic that one thread at a time writes, and that orders nothing else. */
#define ORR_PEEK(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define ORR_POST(atomic, value) atomic_store_explicit(&(atomic), (value), memory_order_relaxed)

#define ORR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ORR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ORR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define ORR_ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))

enum { ORR_CACHE_LINE = 64 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
               "Orrery needs a 64-bit little-endian machine");

#endif

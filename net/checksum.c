#include "net/checksum.h"

#include "base/cpu.h"

#include <string.h>

/* The remainders of each four bits. */
#define SHIFTED(crc) ((crc) >> 1 ^ ((crc)&1 ? 0x82f63b78u : 0))
#define OF(bits) SHIFTED(SHIFTED(SHIFTED(SHIFTED(bits##u))))
static const uint32_t remainders[] = {OF(0), OF(1), OF(2),  OF(3),  OF(4),  OF(5),  OF(6),  OF(7),
                                      OF(8), OF(9), OF(10), OF(11), OF(12), OF(13), OF(14), OF(15)};

#if defined(__x86_64__)
/* For 8 bytes or more. The odd ones go first, behind zeros, which saves a loop of varying length.
 * Zeros leave a remainder of 0 as it is, and starting from ones instead inverts the first 32 bits.
 */
ORR_TARGET_AVX2 static uint32_t by_instruction(const uint8_t *bytes, size_t size)
{
    uint64_t word;
    const size_t odd = (size - 1) % sizeof word + 1;
    memcpy(&word, bytes, sizeof word);
    uint64_t crc = __builtin_ia32_crc32di(0, (word ^ UINT32_MAX) << (64 - 8 * odd)) ^
                   (uint64_t)UINT32_MAX >> 8 * ORR_MIN(odd, sizeof(uint32_t));
    for (size_t at = odd; at < size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        crc = __builtin_ia32_crc32di(crc, word);
    }
    return ~(uint32_t)crc;
}
#elif defined(__aarch64__)
/* In assembly, since gcc and clang enable the intrinsics for one function in different ways. */
static uint32_t by_instruction(const uint8_t *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %1" : "+r"(crc) : "r"(word));
    }
    for (; at < size; at++) {
        __asm__(".arch_extension crc\n\tcrc32cb %w0, %w0, %w1" : "+r"(crc) : "r"(bytes[at]));
    }
    return ~crc;
}
#endif

uint32_t orr_crc32c(uint32_t vector_path, const uint8_t *bytes, size_t size)
{
#if defined(__x86_64__) || defined(__aarch64__)
    if (vector_path != ORR_VECTOR_PORTABLE && size >= sizeof(uint64_t)) {
        return by_instruction(bytes, size);
    }
#endif
    (void)vector_path;
    uint32_t crc = UINT32_MAX;
    for (size_t at = 0; at < size; at++) {
        crc ^= bytes[at];
        crc = crc >> 4 ^ remainders[crc & 15];
        crc = crc >> 4 ^ remainders[crc & 15];
    }
    return ~crc;
}

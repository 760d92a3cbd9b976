/* The check that ends every message: CRC-32C. */
#ifndef ORR_NET_CHECKSUM_H
#define ORR_NET_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

enum { ORR_CHECK_BYTES = 4 };

/* `vector_path` is an ORR_VECTOR_* that can run. All give the same. */
uint32_t orr_crc32c(uint32_t vector_path, const uint8_t *bytes, size_t size);

#endif

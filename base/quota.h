/* The process's CPU quota, from its control groups of version 1 or 2. */
#ifndef ORR_BASE_QUOTA_H
#define ORR_BASE_QUOTA_H

#include <stdint.h>

#define ORR_NO_QUOTA UINT32_MAX

/* The tightest quota of its groups and their ancestors, in cores, rounded up. A file that is
 * missing or malformed sets none. `root` goes before every path, and is "" but in tests. */
uint32_t orr_quota_cores(const char *root);

#endif

/* The cores that the process may use, whichever of its threads asks. */
#ifndef ORR_BASE_CORES_H
#define ORR_BASE_CORES_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* The cores that any of its threads may run on. False if the system does not say. */
bool orr_cores_allowed(cpu_set_t *cores);

/* How many of those it can keep busy within its CPU quota; at least 1. `root` is as for
 * orr_quota_cores(). */
uint32_t orr_cores_usable(const char *root);

#endif

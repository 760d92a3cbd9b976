/* Jobs on look-ups, queries and the hierarchy. */
#include "jobs.h"

const job key_jobs[] = {{0}};

/* Jobs on many archetypes, and on worlds that shrink. */
#include "jobs.h"

const job table_jobs[] = {{0}};

/* Jobs on spatial searches and joins. */
#include "jobs.h"

const job space_jobs[] = {{0}};

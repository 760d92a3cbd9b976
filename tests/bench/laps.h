/* When a contest may stop running a slow peer. */
#ifndef BENCH_LAPS_H
#define BENCH_LAPS_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the median of `laps` must end above that of `rival`, whatever the rest of the `rounds`
 * bring. It must if some time divides the two: most of all the rival's laps are within it, and most
 * of all these are beyond it. Each side has run `done` laps. */
static inline bool laps_are_beaten(const double *laps, const double *rival, size_t done,
                                   size_t rounds)
{
    for (size_t divide = 0; divide < done; divide++) {
        size_t within = 0;
        size_t beyond = 0;
        for (size_t at = 0; at < done; at++) {
            within += rival[at] <= rival[divide];
            beyond += laps[at] > rival[divide];
        }
        if (within > rounds / 2 && beyond > rounds / 2) {
            return true;
        }
    }
    return false;
}

#endif

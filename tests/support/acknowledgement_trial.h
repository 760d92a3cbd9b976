/* What must hold when one client of a ticking server acknowledges anything at all, beside an honest
 * one. It needs no test framework, so the fuzz target shares it.
 *
 * Any bytes are a script. Each step of it changes the world, runs a tick, loses some packets and
 * makes up one acknowledgement. Then the world goes still. */
#ifndef ORR_TESTS_ACKNOWLEDGEMENT_TRIAL_H
#define ORR_TESTS_ACKNOWLEDGEMENT_TRIAL_H

#include <stddef.h>
#include <stdint.h>

/* These add up over runs, to show that the scripts reach what they are meant to. */
typedef struct acknowledgement_counts {
    size_t taken, refused; /* Of those that were made up. */
    size_t spoilt;         /* Packets that the lying client's own decoder refused. */
    size_t secrets;        /* Packets of the honest client in which its secret was found. */
} acknowledgement_counts;

/* Gives the promise that was broken, or NULL. */
const char *acknowledgements_try(const uint8_t *script, size_t size,
                                 acknowledgement_counts *counts);

#endif

/* systems: a frame of many light systems over many small archetypes. */
#ifndef BENCH_CASE_SYSTEMS_H
#define BENCH_CASE_SYSTEMS_H

void bench_systems(void);

#endif

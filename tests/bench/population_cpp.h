/* The loop of population_integrate(), as a lambda for each row through orrery.hpp. */
#ifndef BENCH_POPULATION_CPP_H
#define BENCH_POPULATION_CPP_H

#include <orrery/orrery.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes so many passes over a population's database. */
orr_status population_integrate_cpp(orr_db *db, size_t passes);

#ifdef __cplusplus
}
#endif

#endif

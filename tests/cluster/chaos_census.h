/* The end of a season of the chaos test: what PostgreSQL alone has kept of the zones. */
#ifndef ORR_TESTS_CHAOS_CENSUS_H
#define ORR_TESTS_CHAOS_CENSUS_H

#include "tests/cluster/chaos_fleet.h"

/* For a fleet that has halted. It takes each zone over in an empty folder, lets the last parcels
 * arrive, and fails unless each player is in exactly one zone. `session` is in the fleet's schema.
 */
void chaos_take_census(chaos_fleet *fleet, PGconn *session, chaos_sighting players[CHAOS_PLAYERS]);

#endif

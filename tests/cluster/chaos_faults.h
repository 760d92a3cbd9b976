/* The faults of the chaos test. The seed chooses them all. What each one meets depends on timing
 * too, so a seed repeats a run's faults, but not its every step. */
#ifndef ORR_TESTS_CHAOS_FAULTS_H
#define ORR_TESTS_CHAOS_FAULTS_H

#include "tests/cluster/chaos_fleet.h"

typedef enum chaos_fault_kind {
    FAULT_KILL,
    FAULT_LOST_FOLDER,
    FAULT_BRIEF_FREEZE,
    FAULT_LONG_FREEZE,
    FAULT_CUT,
    FAULT_BLACK_HOLE,
    FAULT_SLOW_NETWORK,
    FAULT_DROP_BEFORE,
    FAULT_DROP_AFTER,
    FAULT_LATE_REQUEST,
    FAULT_OPEN_TRANSACTION,
    FAULT_KILL_OPENING,
    FAULT_KILL_CHECKPOINT,
    FAULT_KILL_SETTLEMENT,
    FAULT_KILL_ARRIVAL,
    FAULT_STEP_DOWN,
    FAULT_LONG_COMMIT,
    FAULT_MIGRATION,
    FAULT_POSTGRES_STOP,
    FAULT_POSTGRES_CRASH,
    FAULT_POSTGRES_FREEZE,
    CHAOS_FAULT_KINDS
} chaos_fault_kind;

const char *chaos_fault_name(chaos_fault_kind kind);

/* Brings about a fault in `zone`, which lasts until the fleet is healed. `rng` chooses the rest.
 * False if there was nothing to strike, or its moment did not come. */
bool chaos_inflict(chaos_fleet *fleet, chaos_fault_kind kind, uint32_t zone, test_rng rng);

#endif

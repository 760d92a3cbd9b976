/* PostgreSQL's own account of who wrote what. A trigger copies each write to a zone's row, since
 * the log is pruned. It knows the author by a setting that the library never reads. */
#ifndef ORR_TESTS_CHAOS_AUDIT_H
#define ORR_TESTS_CHAOS_AUDIT_H

#include "tests/cluster/chaos_ledger.h"
#include "tests/cluster/sql.h"

typedef struct chaos_identity {
    char connection[320];
} chaos_identity;

/* A connection string for one opening of a zone, in the folder of the machine `node`. */
chaos_identity chaos_audit_identify(const test_address *address, uint32_t node, test_rng *rng);

/* Makes the library's tables, with no zone, and the trigger. */
void chaos_audit_install(const test_address *server, const char *schema);

/* Fails if any write was out of turn, and counts the events that only PostgreSQL sees. */
void chaos_audit_check(PGconn *session, chaos_ledger *ledger);

#endif

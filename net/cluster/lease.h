/* A zone's row in PostgreSQL, and the lease in it.
 *
 * The epoch rises with each writer. The turn rises with each of a writer's connections too, because
 * a request on a connection that was given up may yet be run. Every write is one statement that
 * updates the row only where both are its own, so that of any other writer or connection does
 * nothing. Only PostgreSQL's clock ends a lease, and no promise rests on it.
 *
 * Statuses: those of postgres.h, and ORR_CONFLICT for a write that is out of turn. */
#ifndef ORR_NET_CLUSTER_LEASE_H
#define ORR_NET_CLUSTER_LEASE_H

#include "net/cluster/postgres.h"

#include <orrery/log.h>

typedef struct orr_zone_row {
    uint64_t identity; /* Tells it from a zone of the same name in another cluster. */
    uint64_t epoch;
    uint64_t turn;
    uint64_t holder; /* Names one orr_zone_open(). */
    orr_name process;
    bool is_released;
    double lease;
    double lease_left;
    /* It rises when a checkpoint takes the place of records. 0 until there is a checkpoint. */
    uint64_t lineage;
    orr_position head; /* The last record that is shipped. */
    int64_t shelf;     /* That records go to. If it is not the checkpoint's, one is unfinished. */
    uint64_t shelf_bytes; /* The weights of its log's rows. */
    int64_t checkpoint_shelf;
    uint64_t checkpoint_number;
    uint64_t checkpoint_record;
    uint64_t checkpoint_parts;
    uint64_t checkpoint_bytes;
} orr_zone_row;

/* Who asks. */
typedef struct orr_claimant {
    uint64_t holder;
    orr_name process;
    double lease;
} orr_claimant;

/* For a writer's statement: `UPDATE zones SET` ORR_RENEWED ... ORR_IN_TURN. Its first two
 * parameters are ORR_TURN_OF() the row. */
#define ORR_RENEWED " heard = clock_timestamp()"
#define ORR_IN_TURN " WHERE id = # AND epoch = $1 AND turn = $2"
#define ORR_TURN_OF(row) orr_pg_number((row)->epoch), orr_pg_number((row)->turn)

/* Follows such a statement, which gave `status`, and which gives a row only if it was in turn. */
orr_status orr_lease_check(const orr_pg *pg, orr_status status);

static inline bool orr_lease_is_free(const orr_zone_row *row)
{
    return row->is_released || row->lease_left <= 0;
}

static inline bool orr_is_same_position(const orr_position *a, const orr_position *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* Makes `name` the connection's zone. Statuses: ORR_NOT_FOUND. */
orr_status orr_lease_find_zone(orr_pg *pg, const char *name);

/* Statuses: ORR_NOT_FOUND if the zone has been dropped. */
orr_status orr_lease_look(orr_pg *pg, orr_zone_row *row);

/* Starts the next epoch, if the epoch and the head are still those of `row`, and the lease is free
 * or is that of `forerunner`. Then it updates `row`. */
orr_status orr_lease_claim(orr_pg *pg, const orr_claimant *claimant, uint64_t forerunner,
                           orr_zone_row *row);

/* Takes a new turn, even if the lease has ended. That waits for any earlier request, and is a real
 * write, so what `row` then says is replicated. Statuses: ORR_LEASE_LOST, ORR_NOT_FOUND. */
orr_status orr_lease_resume(orr_pg *pg, const orr_claimant *claimant, orr_zone_row *row);

/* `written` is the writer's last record, for operators. */
orr_status orr_lease_renew(orr_pg *pg, const orr_zone_row *row, uint64_t written);
/* It `is_settled` if PostgreSQL has heard of every receipt in the world. */
orr_status orr_lease_release(orr_pg *pg, const orr_zone_row *row, bool is_settled);

/* The last commit that was shipped in `epoch`, or 0 if that is no longer known. */
orr_status orr_lease_last_sequence(orr_pg *pg, uint64_t epoch, uint64_t *sequence);

/* These say that a standby is there, and that it no longer is. */
orr_status orr_lease_report(orr_pg *pg, const orr_claimant *standby, bool may_take_over,
                            uint64_t records_behind);
orr_status orr_lease_withdraw(orr_pg *pg, const orr_claimant *standby);

/* Whether a standby that may take over has been heard lately. */
orr_status orr_lease_has_heir(orr_pg *pg, bool *has_heir);

#endif

/* Moving a read-only database on to the newest durable state. */
#include "engine/database.h"
#include "engine/recovery.h"

/* With NULL, it only tells whether a state could be swapped in. */
static orr_status swap_in(orr_db *db, const orr_recovered *recovered)
{
    orr_gate_request request;
    ORR_TRY(orr_locks_enter(&db->locks, &request));
    const orr_status status = orr_db_check_replaceable(db, "refresh");
    if (status == ORR_OK && recovered != NULL) {
        orr_db_install(db, recovered->state, recovered->report.sequence, recovered->time);
        db->recovery = recovered->report;
    }
    orr_locks_leave(&db->locks, &request);
    return status;
}

static orr_status refresh(orr_db *db)
{
    ORR_TRY(swap_in(db, NULL));
    if (!db->is_behind && !orr_store_changed(db->durability.store)) {
        return ORR_OK;
    }
    orr_recovered recovered;
    db->is_behind = true;
    ORR_TRY(orr_recover(&db->durability, &db->schemas, orr_db_schema(db), db->options.vector_path,
                        &recovered));
    const orr_status status = swap_in(db, &recovered);
    db->is_behind = status != ORR_OK;
    if (status != ORR_OK) {
        orr_state_destroy(recovered.state);
    }
    return status;
}

orr_status orr_refresh(orr_db *db)
{
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    ORR_TRY(orr_schemas_lock(&db->schemas, &db->locks.gate));
    const orr_status status = db->durability.read_only ? refresh(db) : ORR_OK;
    orr_schemas_unlock(&db->schemas);
    return status;
}

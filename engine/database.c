#include "engine/database.h"

orr_status orr_db_check_replaceable(orr_db *db, const char *action)
{
    if (db->versions.history.snapshot_count + orr_command_queue_open(&db->commands) > 0) {
        return ORR_FAIL(ORR_BUSY, "cannot %s while a transaction or a command buffer is open",
                        action);
    }
    return ORR_OK;
}

void orr_db_install(orr_db *db, orr_state *state, uint64_t sequence, orr_timeline time)
{
    orr_fence_forget(&db->fence);
    orr_versions_install(&db->versions, state, sequence, time);
}

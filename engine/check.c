/* The integrity check, of memory and of the folder. */
#include "engine/database.h"

typedef struct checker {
    orr_db *db;
    orr_problem_fn *callback;
    void *context;
    size_t problems;
    orr_failure first;
    orr_row_ranges rows;
} checker;

/* The thread's message describes it. */
static void report(void *context, uint32_t kind, orr_entity entity)
{
    checker *check = context;
    check->problems++;
    orr_failure_keep(&check->first, ORR_CORRUPT);
    if (check->callback != NULL) {
        /* A copy, since a call that is refused sets the thread's own. */
        orr_failure problem = {0};
        orr_failure_keep(&problem, ORR_CORRUPT);
        orr_callback_scope scope = {.heap = &check->db->heap,
                                    .name = "the callback of orr_check()"};
        orr_callback_enter(&scope);
        check->callback(check->context, &ORR_INIT(orr_problem, .kind = kind, .entity = entity,
                                                  .message = problem.message));
        orr_callback_leave(&scope);
    }
}

/* Reports damage and goes on. Any other failure ends the check. */
static orr_status note(checker *check, orr_status status)
{
    if (status != ORR_CORRUPT) {
        return status;
    }
    report(check, ORR_PROBLEM_DAMAGE, ORR_NONE);
    return ORR_OK;
}

static orr_status check_world(checker *check, orr_world *world)
{
    const orr_problem_sink problems = {report, check};
    ORR_TRY(note(check, orr_world_validate(world)));
    for (size_t id = 0; id < ORR_COUNT_OF(world->components); id++) {
        ORR_EACH_INDEX_AND_TWIN (index, world->components[id]) {
            ORR_TRY(orr_index_rows(world->heap, world->components[id], index, 0, &check->rows));
            ORR_TRY(note(check, index->kind->validate(index, &check->rows, &problems)));
        }
    }
    return ORR_OK;
}

static orr_status check_files(checker *check)
{
    orr_db *db = check->db;
    if (db->durability.store != NULL) {
        ORR_TRY(note(check, orr_verify_folder(&db->heap, db->durability.store->folder.text)));
    }
    ORR_TRY(orr_schemas_lock(&db->schemas, &db->locks.gate));
    const orr_status status = orr_catalog_check(db->schemas.catalog, orr_db_schema(db));
    orr_schemas_unlock(&db->schemas);
    return note(check, status);
}

orr_status orr_check(orr_db *db, orr_problem_fn *callback, void *context)
{
    checker check = {.db = db, .callback = callback, .context = context};
    orr_gate_request request;
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_locks_enter_sole(&db->locks, &request));
    const orr_status status = check_world(&check, &db->versions.state->world);
    orr_locks_leave_sole(&db->locks, &request);
    ORR_VEC_FREE(&check.rows);
    ORR_TRY(status);
    ORR_TRY(check_files(&check));
    if (check.problems > 1) {
        return ORR_FAIL(ORR_CORRUPT, "%s (and %zu more)", check.first.message, check.problems - 1);
    }
    return orr_failure_raise(&check.first);
}

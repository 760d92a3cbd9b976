/* The integrity check, of memory and of both files. */
#include "engine/database.h"

#include <inttypes.h>

typedef struct checker {
    orr_db *db;
    orr_problem_fn *callback;
    void *context;
    size_t problems;
    orr_failure first;
} checker;

/* The thread's message describes it. */
static void report(checker *check, uint32_t kind, orr_entity entity)
{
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

static void check_row(checker *check, const orr_spatial_index *index, uint32_t key,
                      orr_entity entity)
{
    const orr_record *record = index->component->record;
    const orr_row_state state = orr_rtree_row_state(index->tree, key);
    if (state == ORR_ROW_INVALID) {
        orr_set_message("%s.%s of entity %" PRIu64 " is NaN, infinite or inverted", record->name,
                        record->spatial->name, entity);
        report(check, ORR_PROBLEM_INVALID_BOUNDS, entity);
    } else if (state != ORR_ROW_CURRENT && !orr_spatial_follows_fences(index)) {
        const bool is_dynamic = index->config.is_dynamic;
        orr_set_message("%s.%s of entity %" PRIu64
                        " has changed since it was placed in its %s tree; "
                        "reindex %s to place it again",
                        record->name, record->spatial->name, entity,
                        is_dynamic ? "dynamic" : "static", record->name);
        report(check, is_dynamic ? ORR_PROBLEM_DAMAGE : ORR_PROBLEM_MOVED, entity);
    }
}

static orr_status check_tree(checker *check, const orr_spatial_index *index)
{
    orr_db *db = check->db;
    const char *name = index->component->record->name;
    orr_key_ranges *rows = &db->changed_rows;
    size_t count = 0;
    const orr_status status = orr_rtree_validate(index->tree);
    if (status != ORR_OK) {
        return note(check, ORR_FAIL(status, "%s: %s", name, orr_error_message()));
    }
    ORR_TRY(orr_spatial_index_rows(&db->heap, index, 0, rows));
    for (size_t at = 0; at < rows->count; at++) {
        const orr_key_range range = rows->items[at];
        const orr_entity *ids = orr_world_ids_at(&db->core.state->world, range.first);
        for (uint32_t row = 0; row < range.count; row++, count++) {
            check_row(check, index, range.first + row, ids[row]);
        }
    }
    if (count != orr_rtree_rows(index->tree)) {
        return note(check, ORR_FAIL(ORR_CORRUPT, "the tree of %s has %zu rows for %zu entities",
                                    name, orr_rtree_rows(index->tree), count));
    }
    return ORR_OK;
}

static orr_status check_state(checker *check, orr_state *state)
{
    ORR_TRY(note(check, orr_world_validate(&state->world)));
    for (size_t id = 0; id < ORR_COUNT_OF(state->trees); id++) {
        if (state->trees[id] != NULL) {
            ORR_TRY(check_tree(check, state->trees[id]));
        }
    }
    return ORR_OK;
}

static orr_status check_files(checker *check)
{
    orr_db *db = check->db;
    if (db->core.store != NULL) {
        ORR_TRY(note(check, orr_store_verify(db->core.store)));
    }
    pthread_mutex_lock(&db->schema_mutex);
    const orr_status status = orr_catalog_check(db->catalog, orr_db_schema(db));
    pthread_mutex_unlock(&db->schema_mutex);
    return note(check, status);
}

orr_status orr_check(orr_db *db, orr_problem_fn *callback, void *context)
{
    checker check = {.db = db, .callback = callback, .context = context};
    orr_turn turn;
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_core_enter(&db->core, &turn));
    const orr_status status = check_state(&check, db->core.state);
    orr_core_leave(&db->core, &turn);
    ORR_TRY(status);
    ORR_TRY(check_files(&check));
    if (check.problems > 1) {
        return ORR_FAIL(ORR_CORRUPT, "%s (and %zu more)", check.first.message, check.problems - 1);
    }
    return orr_failure_raise(&check.first);
}

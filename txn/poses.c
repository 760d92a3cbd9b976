#include "txn/poses.h"

#include "spatial/pose/pose.h"

/* What a climb of so many steps has found is worth keeping for the next commit. */
#ifdef ORR_CHECKED
enum { LONG_CLIMB = 2 };
#else
enum { LONG_CLIMB = 32 };
#endif

/* In the corner of a spawn's matrix, until that is worked out. No real one has this there. */
#define UNKNOWN_CORNER (-1.0f)

typedef struct step {
    orr_entity entity;
    orr_transform local;
    orr_matrix *cell; /* Where a spawn keeps its matrix, or NULL. */
} step;

typedef struct climber {
    orr_transaction *txn;
    ORR_VEC(step) steps; /* From an entity upwards. */
    size_t longest;
    bool trusts_stored; /* The LocalToWorld of every existing entity is fresh. */
    /* Spawns remember their matrices in their own rows. No older entity is below one, so the known
     * still have all their ancestors among them. */
    bool uses_cells;
    orr_known_matrices *known; /* NULL if it remembers nothing. */
} climber;

static orr_status finish(climber *climb, orr_status status)
{
    ORR_VEC_FREE(&climb->steps);
    return status;
}

/* Lists the transforms from `entity` up to the origin, or to a matrix that is known already. */
static orr_status climb_from(climber *climb, orr_entity entity, const orr_matrix **above)
{
    orr_transaction *txn = climb->txn;
    orr_known_matrices *known = climb->known;
    climb->steps.count = 0;
    *above = NULL;
    while (entity != ORR_NONE) {
        const uint64_t *position = known != NULL ? orr_map_find(&known->positions, entity) : NULL;
        if (position != NULL) {
            *above = *position != ORR_AT_ORIGIN ? &known->matrices.items[*position] : NULL;
            break;
        }
        orr_entity_ref ref;
        ORR_TRY(orr_txn_note_learned(txn, entity, ORR_LOCAL_TRANSFORM));
        ORR_TRY(orr_view_look(txn, entity, &ref));
        if (!orr_ref_has(&ref, ORR_LOCAL_TRANSFORM)) {
            return known != NULL && climb->steps.count > 0
                       ? orr_map_set(txn->heap, &known->positions, entity, ORR_AT_ORIGIN)
                       : ORR_OK;
        }
        if (climb->trusts_stored && ref.spawned == NULL) {
            *above = orr_view_value(txn, &ref, ORR_LOCAL_TO_WORLD);
            break;
        }
        orr_matrix *cell = climb->uses_cells && ref.spawned != NULL
                               ? orr_write_set_value(&txn->writes, &ref, ORR_LOCAL_TO_WORLD)
                               : NULL;
        if (cell != NULL && orr_ref_has(&ref, ORR_PARENT) && cell->m[15] != UNKNOWN_CORNER) {
            *above = cell;
            break;
        }
        const orr_transform *local = orr_view_value(txn, &ref, ORR_LOCAL_TRANSFORM);
        ORR_TRY(ORR_VEC_APPEND(txn->heap, &climb->steps, (step){entity, *local, cell}));
        ORR_TRY(orr_txn_note_learned(txn, entity, ORR_PARENT));
        entity = orr_view_parent(txn, &ref);
    }
    return ORR_OK;
}

/* Gives `matrix`, or NULL where the entity stands for the origin. */
static orr_status matrix_of(climber *climb, orr_entity entity, orr_matrix *matrix,
                            const orr_matrix **result)
{
    orr_heap *heap = climb->txn->heap;
    orr_known_matrices *known = climb->known;
    ORR_TRY(climb_from(climb, entity, result));
    climb->longest = ORR_MAX(climb->longest, climb->steps.count);
    if (*result != NULL) {
        *matrix = **result;
        *result = matrix;
    }
    while (climb->steps.count > 0) {
        const step *next = &climb->steps.items[--climb->steps.count];
        orr_pose_matrix(*result, &next->local, matrix);
        *result = matrix;
        if (next->cell != NULL) {
            *next->cell = *matrix;
        } else if (known != NULL) {
            ORR_TRY(orr_map_set(heap, &known->positions, next->entity, known->matrices.count));
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has items or no room. */
            ORR_TRY(ORR_VEC_APPEND(heap, &known->matrices, *matrix));
        }
    }
    return ORR_OK;
}

orr_status orr_view_matrix(orr_transaction *txn, orr_entity entity, orr_matrix *matrix)
{
    climber climb = {.txn = txn};
    const orr_matrix *result;
    orr_pose_matrix(NULL, &ORR_TRANSFORM_AT(0, 0, 0), matrix);
    return finish(&climb, matrix_of(&climb, entity, matrix, &result));
}

orr_status orr_view_pose(orr_transaction *txn, orr_entity entity, orr_transform *pose)
{
    climber climb = {.txn = txn};
    const orr_matrix *none;
    const orr_status status = climb_from(&climb, entity, &none);
    const step *steps = climb.steps.items;
    size_t left = climb.steps.count;
    *pose = left > 0 ? steps[--left].local : ORR_TRANSFORM_AT(0, 0, 0);
    while (left > 0) {
        *pose = orr_pose_combine(pose, &steps[--left].local);
    }
    return finish(&climb, status);
}

static orr_status stage_spawned_matrices(climber *climb, const orr_spawn_group *spawned)
{
    const orr_transform *locals = orr_spawned_values(spawned, ORR_LOCAL_TRANSFORM);
    orr_matrix *matrices = orr_spawned_values(spawned, ORR_LOCAL_TO_WORLD);
    const orr_entity *parents =
        orr_table_has(spawned->table, ORR_PARENT) ? orr_spawned_values(spawned, ORR_PARENT) : NULL;
    orr_matrix matrix;
    const orr_matrix *above = NULL;
    for (size_t row = 0; row < spawned->count; row++) {
        if (parents != NULL && (row == 0 || parents[row] != parents[row - 1])) {
            ORR_TRY(matrix_of(climb, parents[row], &matrix, &above));
        }
        orr_pose_matrix(above, &locals[row], &matrices[row]);
    }
    return ORR_OK;
}

/* Roots are left alone, since theirs are worked out whenever they are needed. */
static void mark_unknown(const orr_spawn_group *spawned)
{
    if (orr_table_has(spawned->table, ORR_LOCAL_TRANSFORM) &&
        orr_table_has(spawned->table, ORR_PARENT)) {
        orr_matrix *matrices = orr_spawned_values(spawned, ORR_LOCAL_TO_WORLD);
        for (size_t row = 0; row < spawned->count; row++) {
            matrices[row].m[15] = UNKNOWN_CORNER;
        }
    }
}

static orr_status stage_all_matrices(climber *climb)
{
    const orr_write_set *set = &climb->txn->writes;
    for (size_t group = 0; climb->uses_cells && group < set->spawned.count; group++) {
        if (set->spawned.items[group].count > 0) {
            mark_unknown(&set->spawned.items[group]);
        }
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        if (spawned->count > 0 && orr_table_has(spawned->table, ORR_LOCAL_TRANSFORM)) {
            ORR_TRY(stage_spawned_matrices(climb, spawned));
        }
    }
    for (size_t at = 0; (set->effects & ORR_WRITES_POSES) && at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        orr_staged *staged = orr_change_staged(set, change, ORR_LOCAL_TO_WORLD);
        const orr_matrix *result;
        if (staged != NULL) {
            ORR_TRY(matrix_of(climb, change->entity, (orr_matrix *)(staged + 1), &result));
        }
    }
    return ORR_OK;
}

static uint64_t newest_pose_stamp(const orr_world *world)
{
    return ORR_MAX(world->components[ORR_LOCAL_TRANSFORM]->values.newest,
                   world->components[ORR_PARENT]->values.newest);
}

static bool changes_pose(const orr_write_set *set, const orr_change *change)
{
    return orr_change_staged(set, change, ORR_LOCAL_TRANSFORM) != NULL ||
           orr_change_staged(set, change, ORR_PARENT) != NULL ||
           orr_change_drops(set, change, ORR_LOCAL_TRANSFORM) ||
           orr_change_drops(set, change, ORR_PARENT);
}

/* Whether what earlier commits found will be right after this one. */
static bool still_holds(const orr_known_matrices *known, const orr_transaction *txn)
{
    const orr_write_set *set = &txn->writes;
    if (known->positions.count == 0 || known->stamp == 0 ||
        known->stamp < newest_pose_stamp(&txn->state->world)) {
        return false;
    }
    for (size_t at = 0; at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        if (orr_map_find(&known->positions, change->entity) != NULL && changes_pose(set, change)) {
            return false;
        }
    }
    return true;
}

orr_status orr_stage_new_matrices(orr_transaction *txn)
{
    orr_known_matrices *known = &txn->state->known_matrices;
    climber climb = {.txn = txn,
                     .known = known,
                     .uses_cells = !(txn->writes.effects & ORR_WRITES_POSES),
                     .trusts_stored = !txn->state->world.poses_stale &&
                                      !(txn->writes.effects & ORR_WRITES_POSES)};
    const bool inherits = !climb.trusts_stored && still_holds(known, txn);
    if (!inherits) {
        orr_known_matrices_free(known);
    }
    known->stamp = 0;
    const orr_status status = finish(&climb, stage_all_matrices(&climb));
    /* A climb that ended at a stored matrix has not listed the ancestors above that. */
    if (status != ORR_OK || climb.trusts_stored || !(inherits || climb.longest >= LONG_CLIMB)) {
        orr_known_matrices_free(known);
    }
    return status;
}

void orr_keep_new_matrices(const orr_transaction *txn)
{
    orr_state *state = txn->state;
    if (txn->writes.effects & ORR_WRITES_ROWS) {
        state->known_matrices.stamp = newest_pose_stamp(&state->world);
    }
}

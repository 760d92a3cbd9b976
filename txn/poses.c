#include "txn/poses.h"

#include "spatial/pose/pose.h"

typedef struct step {
    orr_entity entity;
    orr_transform local;
} step;

typedef struct climber {
    orr_transaction *txn;
    ORR_VEC(step) steps; /* From an entity upwards. */
    bool remembers;
    bool trusts_stored; /* The LocalToWorld of every existing entity is fresh. */
    orr_map known;      /* From an entity to its place in `matrices`. */
    ORR_VEC(orr_matrix) matrices;
} climber;

static orr_status finish(climber *climb, orr_status status)
{
    ORR_VEC_FREE(&climb->steps);
    ORR_VEC_FREE(&climb->matrices);
    orr_map_free(&climb->known);
    return status;
}

/* Lists the transforms from `entity` up to the origin, or to a matrix that is known already. */
static orr_status climb_from(climber *climb, orr_entity entity, const orr_matrix **known)
{
    orr_transaction *txn = climb->txn;
    climb->steps.count = 0;
    *known = NULL;
    while (entity != ORR_NONE) {
        const uint64_t *position = orr_map_find(&climb->known, entity);
        if (position != NULL) {
            *known = &climb->matrices.items[*position];
            break;
        }
        orr_entity_ref ref;
        ORR_TRY(orr_txn_note_learned(txn, entity, ORR_LOCAL_TRANSFORM));
        ORR_TRY(orr_view_look(txn, entity, &ref));
        if (!orr_ref_has(&ref, ORR_LOCAL_TRANSFORM)) {
            break;
        }
        if (climb->trusts_stored && ref.spawned == NULL) {
            *known = orr_view_value(txn, &ref, ORR_LOCAL_TO_WORLD);
            break;
        }
        const orr_transform *local = orr_view_value(txn, &ref, ORR_LOCAL_TRANSFORM);
        ORR_TRY(ORR_VEC_APPEND(txn->heap, &climb->steps, (step){entity, *local}));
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
    ORR_TRY(climb_from(climb, entity, result));
    if (*result != NULL) {
        *matrix = **result;
        *result = matrix;
    }
    while (climb->steps.count > 0) {
        const step *next = &climb->steps.items[--climb->steps.count];
        orr_pose_matrix(*result, &next->local, matrix);
        *result = matrix;
        if (climb->remembers) {
            ORR_TRY(orr_map_set(heap, &climb->known, next->entity, climb->matrices.count));
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has items or no room. */
            ORR_TRY(ORR_VEC_APPEND(heap, &climb->matrices, *matrix));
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

static orr_status stage_all_matrices(climber *climb)
{
    const orr_write_set *set = &climb->txn->writes;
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

orr_status orr_stage_new_matrices(orr_transaction *txn)
{
    climber climb = {.txn = txn,
                     .remembers = true,
                     .trusts_stored = !txn->state->world.poses_stale &&
                                      !(txn->writes.effects & ORR_WRITES_POSES)};
    return finish(&climb, stage_all_matrices(&climb));
}

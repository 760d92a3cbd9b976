#include <orrery/orrery.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Position {
    float at[2];
} Position;

static const orr_field_desc position_fields[] = {
    ORR_FIELD(Position, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1)};

static void must(orr_status status)
{
    if (status != ORR_OK) {
        fprintf(stderr, "%s\n", orr_error_message());
        _Exit(1);
    }
}

static void drift(orr_batch *batch, void *context)
{
    Position *position = orr_batch_write(batch, 0);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        position[row].at[0] += *(float *)context * orr_batch_dt(batch);
    }
}

int main(void)
{
    orr_db *db;
    orr_txn *txn;
    orr_entity ship;
    orr_component position;
    const uint32_t flags = ORR_OPEN_CREATE | ORR_OPEN_SKIP_INVALID;
    must(orr_open("world", &ORR_INIT(orr_options, .flags = flags), &db));
    const orr_component_desc record =
        ORR_COMPONENT(Position, position_fields, .storage = ORR_SINGLE_VERSION, .id = &position);
    must(orr_register(db, &ORR_INIT(orr_schema_desc, .components = &record, .component_count = 1)));

    must(orr_txn_begin(db, NULL, &txn));
    must(orr_spawn(txn, 0, &ship));
    must(orr_add(txn, ship, position, &(Position){{0, 5}}, sizeof(Position)));
    must(orr_txn_commit(txn, NULL)); /* On disk when it returns. */

    float speed = 30;
    must(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "drift", .chunk = drift,
                                      .terms = &(orr_term){position, ORR_WRITE}, .term_count = 1,
                                      .context = &speed)));
    must(orr_frame(db, 0.1, NULL)); /* Three ticks. */

    orr_results near = ORR_INIT(orr_results);
    must(orr_txn_begin(db, NULL, &txn));
    must(orr_search_radius(txn, position, (double[]){0, 0}, 10, NULL, &near));
    printf("tick %d: %zu within 10 of the origin\n", (int)orr_current_tick(db), near.count);
    orr_txn_rollback(txn);
    orr_results_free(&near);
    must(orr_close(db));
}

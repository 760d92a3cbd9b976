/* Statistics and the state hash. */
#include "base/sized.h"
#include "engine/database.h"
#include "storage/disk/folder.h"

static void count_world(orr_world *world, orr_stats *stats)
{
    stats->entities = world->entity_count;
    stats->parent_links = world->links.count;
    stats->hierarchy_depth = orr_links_max_depth(world->heap, &world->links);
    stats->archetypes = world->occupied_tables;
    stats->chunks = world->occupied_chunks;
}

orr_status orr_get_stats(orr_db *db, orr_stats *stats)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(stats);
    orr_stats ours = ORR_INIT(
        orr_stats, .format_version = db->format_version, .vector_path = db->options.vector_path,
        .workers = db->options.workers, .durable_sequence = orr_durable_sequence(db));
    memcpy(ours.uuid, db->uuid, sizeof ours.uuid);
    const orr_history *history = &db->versions.history;
    orr_latch_share(&db->locks.latch);
    ours.is_read_only = db->durability.read_only;
    while (!orr_links_settle(&db->heap, &db->versions.state->world.links)) {
        if (orr_latch_is_awaited(&db->locks.latch)) {
            orr_latch_yield(&db->locks.latch);
        }
    }
    const orr_snapshot_census snapshots = orr_snapshots_census(&history->snapshots);
    count_world(&db->versions.state->world, &ours);
    ours.tick = db->versions.tick;
    ours.sequence = db->versions.sequence;
    ours.history_bytes = orr_history_bytes_from(history, snapshots.position);
    ours.snapshots = snapshots.count;
    ours.commits = db->transactions.commits;
    ours.conflicts = db->transactions.conflicts;
    ours.journal_bytes = db->durability.commit_bytes;
    ours.record_time = db->durability.record_time;
    orr_latch_unshare(&db->locks.latch);
    ours.memory_bytes = sizeof *db + atomic_load_explicit(&db->heap.bytes, memory_order_relaxed);
    orr_store *store = db->durability.store;
    ours.file_bytes = store != NULL ? orr_folder_bytes(store->folder.text) : 0;
    if (orr_durability_writes(&db->durability)) {
        const orr_writer_state writer = orr_writer_get_state(&store->writer);
        ours.disk_commits = writer.flushes;
        ours.queued_bytes = writer.queued_bytes;
        ours.logged_bytes = writer.logged_bytes;
        ours.checkpoints = store->checkpointer.count;
    }
    return ORR_SIZED_WRITE(orr_stats, stats, &ours);
}

orr_status orr_get_recovery(orr_db *db, orr_recovery *recovery)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(recovery);
    orr_latch_share(&db->locks.latch);
    const orr_recovery ours = db->recovery;
    orr_latch_unshare(&db->locks.latch);
    return ORR_SIZED_WRITE(orr_recovery, recovery, &ours);
}

static orr_archetype_stats describe_table(const orr_schema *schema, const orr_table *table)
{
    const orr_named_archetype *named = orr_schema_archetype_of(schema, &table->set, table->lasting);
    const size_t chunks = orr_table_chunk_count(table);
    orr_archetype_stats stats =
        ORR_INIT(orr_archetype_stats, .named = named != NULL ? named->id : 0,
                 .component_count = table->component_count, .entities = table->count,
                 .chunks = chunks, .disabled = table->disabled,
                 .capacity = ORR_MIN(table->capacity, chunks << table->chunk_shift));
    for (size_t group = 0; group < table->groups.count; group++) {
        stats.memory_bytes += table->groups.items[group].bytes;
    }
    return stats;
}

/* Copies, so that the callback keeps no fence waiting. */
typedef struct archetype_list {
    ORR_VEC(orr_archetype_stats) stats;
    orr_vec32 components; /* Of each in turn. */
} archetype_list;

static orr_status describe_tables(const orr_world *world, const orr_table_list *tables,
                                  archetype_list *list)
{
    for (size_t at = 0; at < tables->count; at++) {
        const orr_table *table = tables->items[at];
        ORR_TRY(ORR_VEC_APPEND(world->heap, &list->stats,
                               describe_table(orr_world_schema(world), table)));
        ORR_TRY(ORR_VEC_RESERVE(world->heap, &list->components, table->component_count + 1u));
        for (uint32_t own = 0; own < table->component_count; own++) {
            ORR_VEC_PUSH(&list->components, table->components[own]);
        }
    }
    return ORR_OK;
}

orr_status orr_visit_archetypes(orr_db *db, orr_archetype_stats_fn *callback, void *context)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(callback);
    orr_table_list tables = {0};
    archetype_list list = {0};
    orr_latch_share(&db->locks.latch);
    const orr_world *world = &db->versions.state->world;
    orr_status status = orr_world_list_tables(world, &tables);
    status = status == ORR_OK ? describe_tables(world, &tables, &list) : status;
    orr_latch_unshare(&db->locks.latch);
    orr_callback_scope scope = {.heap = &db->heap,
                                .name = "the callback of orr_visit_archetypes()"};
    orr_callback_enter(&scope);
    for (size_t at = 0, first = 0; status == ORR_OK && at < list.stats.count; at++) {
        list.stats.items[at].components = list.components.items + first;
        first += list.stats.items[at].component_count;
        callback(context, &list.stats.items[at]);
    }
    orr_callback_leave(&scope);
    ORR_VEC_FREE(&list.components);
    ORR_VEC_FREE(&list.stats);
    ORR_VEC_FREE(&tables);
    return status;
}

orr_status orr_count_passed_over(orr_db *db, orr_archetype archetype, uint64_t *count)
{
    const orr_named_archetype *named;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(count);
    *count = 0;
    orr_latch_share(&db->locks.latch);
    const orr_world *world = &db->versions.state->world;
    const orr_status status = orr_find_named(orr_world_schema(world), archetype, &named);
    for (size_t at = 0; status == ORR_OK && at < world->tables.count; at++) {
        const orr_table *table = world->tables.items[at];
        if (table->count > 0 &&
            orr_schema_passes_over(orr_world_schema(world), named, &table->set, table->lasting)) {
            *count += table->count;
        }
    }
    orr_latch_unshare(&db->locks.latch);
    return status;
}

orr_status orr_hash(orr_db *db, uint64_t *hash)
{
    orr_gate_request request;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(hash);
    ORR_TRY(orr_locks_enter_sole(&db->locks, &request));
    const orr_status status = orr_world_hash(&db->versions.state->world, hash);
    orr_locks_leave_sole(&db->locks, &request);
    return status;
}

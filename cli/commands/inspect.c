/* The commands about the database as a whole. */
#include "cli/commands/commands.h"

#include "cli/session/search.h"

#include <inttypes.h>
#include <math.h>

static void put_ratio(output *out, double ratio)
{
    put_real(out, round(ratio * 1000) / 1000);
}

static void put_uuid(output *out, const uint8_t *uuid)
{
    buffer text = {0};
    for (size_t at = 0; at < 16; at++) {
        buffer_format(&text, "%s%02x", at >= 4 && at <= 10 && at % 2 == 0 ? "-" : "", uuid[at]);
    }
    put_text(out, text.bytes);
    buffer_free(&text);
}

bool run_info(session *shell, const arguments *given)
{
    (void)given;
    static const char *const vector_paths[] = {"best", "portable", "avx2", "avx512", "neon"};
    orr_stats stats = ORR_INIT(orr_stats);
    orr_recovery recovery = ORR_INIT(orr_recovery);
    TRY(succeeded(orr_get_stats(shell->db, &stats)) &&
        succeeded(orr_get_recovery(shell->db, &recovery)));
    output *out = &shell->out;
    add_columns(out, "path writable tick sequence entities components named_archetypes chunks "
                     "parent_links hierarchy_depth memory_bytes file_bytes journal_bytes "
                     "was_closed uuid format_version library_version vector_path");
    put_text(out, shell->path);
    put_bool(out, shell->is_writable);
    put_count(out, stats.tick);
    put_count(out, stats.sequence);
    put_count(out, stats.entities);
    put_count(out, shell->schema.components.count);
    put_count(out, shell->schema.subjects.count - shell->schema.components.count);
    put_count(out, stats.chunks);
    put_count(out, stats.parent_links);
    put_count(out, stats.hierarchy_depth);
    put_size(out, stats.memory_bytes);
    put_size(out, stats.file_bytes);
    put_size(out, stats.journal_bytes);
    put_bool(out, recovery.was_clean != 0);
    put_uuid(out, stats.uuid);
    put_count(out, stats.format_version);
    put_text(out, orr_version());
    put_text(out,
             stats.vector_path < COUNT_OF(vector_paths) ? vector_paths[stats.vector_path] : "");
    return end_row(out);
}

/* Rows that a callback of the library gives, which cannot stop it. */
typedef struct visited_rows {
    session *shell;
    bool ok;
} visited_rows;

static void put_archetype(void *context, const orr_archetype_stats *stats)
{
    visited_rows *rows = context;
    const catalog *schema = &rows->shell->schema;
    output *out = &rows->shell->out;
    const subject *named = catalog_archetype(schema, stats->named);
    buffer members = {0};
    for (size_t at = 0; at < stats->component_count; at++) {
        buffer_join(&members, ", ", catalog_component(schema, stats->components[at])->desc.name);
    }
    put_text(out, named != NULL ? named->name : NULL);
    put_count(out, stats->entities);
    put_count(out, stats->chunks);
    put_ratio(out, stats->capacity > 0 ? (double)stats->entities / (double)stats->capacity : 0);
    put_size(out, stats->memory_bytes);
    put_text(out, buffer_text(&members));
    if (out->cell < out->columns.count) {
        put_bool(out, named != NULL && named->is_lasting);
        put_text(out, disabled_name(stats->disabled));
    }
    rows->ok &= end_row(out);
    buffer_free(&members);
}

static void note_disabled(void *context, const orr_archetype_stats *stats)
{
    *(bool *)context |= stats->disabled != 0;
}

bool run_archetypes(session *shell, const arguments *given)
{
    (void)given;
    visited_rows rows = {shell, true};
    add_columns(&shell->out, "name entities chunks fill memory_bytes components");
    /* Only these can give two rows the same components. */
    bool has_kinds = false;
    TRY(succeeded(orr_visit_archetypes(shell->db, note_disabled, &has_kinds)));
    for (size_t at = 0; at < shell->schema.subjects.count; at++) {
        has_kinds |= shell->schema.subjects.items[at].is_lasting;
    }
    add_columns(&shell->out, has_kinds ? "lasting disabled" : "");
    return succeeded(orr_visit_archetypes(shell->db, put_archetype, &rows)) && rows.ok;
}

static void count_by_component(void *context, const orr_archetype_stats *stats)
{
    uint64_t *counts = context;
    for (size_t at = 0; at < stats->component_count; at++) {
        counts[stats->components[at]] += stats->entities;
    }
}

static bool put_tree(session *shell, const component *of)
{
    output *out = &shell->out;
    orr_tree_stats tree = ORR_INIT(orr_tree_stats);
    TRY(succeeded(orr_get_tree_stats(shell->db, of->id, &tree)));
    put_text(out, MODE_NAMES[of->spatial->desc.spatial - 1]);
    put_count(out, tree.entries);
    put_count(out, tree.height);
    put_count(out, tree.nodes);
    put_ratio(out, tree.fill);
    put_ratio(out, tree.overlap);
    put_size(out, tree.memory_bytes);
    return true;
}

bool run_stats(session *shell, const arguments *given)
{
    (void)given;
    const component_list *components = &shell->schema.components;
    uint64_t *counts =
        session_scratch(shell, components->items[components->count - 1]->id + 1u, sizeof *counts);
    TRY(succeeded(orr_visit_archetypes(shell->db, count_by_component, counts)));
    output *out = &shell->out;
    add_columns(out, "component entities tree entries height nodes fill overlap tree_bytes");
    for (size_t at = 0; at < components->count; at++) {
        const component *each = components->items[at];
        put_text(out, each->desc.name);
        put_count(out, counts[each->id]);
        TRY(each->spatial == NULL || put_tree(shell, each));
        put_absent(out, out->columns.count - out->cell);
        TRY(end_row(out));
    }
    return true;
}

bool run_hash(session *shell, const arguments *given)
{
    (void)given;
    uint64_t hash;
    TRY(succeeded(orr_hash(shell->db, &hash)));
    char text[17];
    snprintf(text, sizeof text, "%016" PRIx64, hash);
    add_columns(&shell->out, "hash");
    put_text(&shell->out, text);
    return end_row(&shell->out);
}

static void put_problem(void *context, const orr_problem *problem)
{
    visited_rows *rows = context;
    output *out = &rows->shell->out;
    if (out->rows == 0) {
        add_columns(out, "entity problem");
    }
    put_entity(out, problem->entity);
    put_text(out, problem->message);
    rows->ok &= end_row(out);
}

bool run_check(session *shell, const arguments *given)
{
    (void)given;
    visited_rows rows = {shell, true};
    const bool is_sound = succeeded(orr_check(shell->db, put_problem, &rows));
    if (shell->out.rows > 0) {
        /* The problems are the answer, so they are printed although the command fails. */
        output_finish(&shell->out, true);
    } else if (is_sound) {
        output_note(&shell->out, "no problems found");
    }
    return is_sound && rows.ok;
}

bool run_reindex(session *shell, const arguments *given)
{
    const component *packed = find_spatial(&shell->schema, given->words.items[0]);
    return packed != NULL && succeeded(orr_reindex(shell->db, packed->id));
}

bool run_backup(session *shell, const arguments *given)
{
    const char *path = session_text(shell, given->words.items[0]);
    orr_position saved, shown;
    orr_stats stats = ORR_INIT(orr_stats);
    TRY(path != NULL && succeeded(orr_get_stats(shell->db, &stats)));
    /* Format 1 has no log, and so no position. */
    if (stats.format_version == 1) {
        TRY(succeeded(orr_backup(shell->db, path)));
        print_remark("copied the database to %s", path);
        return true;
    }
    TRY(succeeded(orr_seed_follower(shell->db, path, &saved)));
    print_remark("copied the database to %s, as of sequence %" PRIu64, path, saved.sequence);
    if (!shell->is_writable && orr_get_position(shell->db, &shown) == ORR_OK &&
        shown.record < saved.record) {
        print_remark("the copy is newer than what this shell shows, which is sequence %" PRIu64
                     " at tick %" PRIu64 "; `refresh` catches up",
                     shown.sequence, orr_current_tick(shell->db));
    }
    return true;
}

bool run_refresh(session *shell, const arguments *given)
{
    (void)given;
    return session_refresh(shell);
}

bool run_timer(session *shell, const arguments *given)
{
    size_t position;
    TRY(choose_word("setting", given->words.items[0], (const char *const[]){"on", "off", NULL},
                    &position));
    shell->shows_times = position == 0;
    return true;
}

bool run_quit(session *shell, const arguments *given)
{
    (void)given;
    shell->wants_to_quit = true;
    return true;
}

/* Where the world and its server are now: what the page asks for again and again. */
#include "cli/explore/request.h"

#include <string.h>
#include <xxhash.h>

static void mix(uint64_t *hash, const char *name, uint64_t number)
{
    *hash = XXH3_64bits_withSeed(name, strlen(name), *hash + number);
}

/* Differs after a migration, so that the page knows to ask for the schema again. */
static uint64_t fingerprint_of(const catalog *schema, const orr_stats *stats)
{
    uint64_t hash = XXH3_64bits(stats->uuid, sizeof stats->uuid);
    for (size_t at = 0; at < schema->components.count; at++) {
        const component *each = schema->components.items[at];
        mix(&hash, each->desc.name, each->desc.revision);
        for (size_t member = 0; member < each->record->desc.field_count; member++) {
            mix(&hash, each->record->fields[member].key, each->record->fields[member].desc.type);
        }
    }
    for (size_t at = schema->components.count; at < schema->subjects.count; at++) {
        const subject *each = &schema->subjects.items[at];
        mix(&hash, each->name, each->revision);
        for (size_t member = 0; member < each->components.count; member++) {
            mix(&hash, each->components.items[member]->desc.name, 0);
        }
    }
    for (size_t at = 0; at < schema->send_rule_count; at++) {
        const orr_send_rule *rule = &schema->send_rules[at];
        hash = XXH3_64bits_withSeed(&rule->step, sizeof rule->step, hash);
        mix(&hash, rule->field != NULL ? rule->field : rule->component, rule->to);
    }
    return hash;
}

/* History that cannot be read does not stop the rest of the page. */
static void add_history(buffer *json, orr_db *db)
{
    orr_retained kept = ORR_INIT(orr_retained);
    const bool is_read = orr_get_retained(db, &kept) == ORR_OK;
    text_member(json, "historyError", is_read ? NULL : orr_error_message());
    flag_member(json, "keepsHistory", is_read && (kept.seconds > 0 || kept.bytes > 0));
    number_member(json, "oldestTime", (double)kept.oldest_time);
}

bool answer_state(request *asking)
{
    const session *shell = &asking->shell;
    buffer *json = asking->json;
    orr_stats stats = ORR_INIT(orr_stats);
    orr_recovery found = ORR_INIT(orr_recovery);
    orr_position position = {0};
    TRY(succeeded(orr_get_stats(shell->db, &stats)) &&
        succeeded(orr_get_recovery(shell->db, &found)));
    TRY(stats.format_version == 1 || succeeded(orr_get_position(shell->db, &position)));
    text_member(json, "name", shell->name);
    text_member(json, "path", shell->path);
    text_member(json, "server", samples_server(asking->health));
    whole_member(json, "tick", stats.tick);
    whole_member(json, "sequence", stats.sequence);
    number_member(json, "time", (double)stats.record_time);
    number_member(json, "entities", (double)stats.entities);
    whole_member(json, "schema", fingerprint_of(&shell->schema, &stats));
    /* Format 1 has no log to say that nothing has changed. */
    whole_member(json, "version", position.checksum + stats.sequence + found.in_place_tick);
    add_history(json, shell->db);
    return true;
}

bool answer_figures(request *asking)
{
    uint64_t after = 0;
    TRY(request_count(asking, "after", INT64_MAX, &after));
    open_member(asking->json, "samples", '[');
    samples_add(asking->health, after, asking->moment != 0 ? asking->moment : UINT64_MAX,
                asking->json);
    buffer_add_char(asking->json, ']');
    return true;
}

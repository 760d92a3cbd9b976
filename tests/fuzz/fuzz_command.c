/* Scripts, run on a database in memory and carried on after each failure as at a terminal. The
 * first byte chooses the output format. SQL and watch, which may run for ever, and commands that
 * name files or would make many copies are parsed and completed but not run. */
#include "cli/commands/commands.h"
#include "cli/commands/watch.h"
#include "cli/console/console.h"
#include "cli/console/gather.h"
#include "cli/text/sql_tokens.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

typedef struct Body {
    float at[3];
    int32_t rank;
} Body;

typedef struct Item {
    char name[6];
    double box[4];
    orr_entity owner;
} Item;

typedef struct Bag {
    orr_entity giver;
    float at[2];
    char note[8];
} Bag;

enum { MOST_COPIED = 64 };

static void register_schema(session *shell)
{
    const orr_field_desc body[] = {ORR_FIELD(Body, at, ORR_VEC3F, .spatial = ORR_SPATIAL_DYNAMIC),
                                   ORR_FIELD(Body, rank, ORR_I32, .index = ORR_INDEX_ORDERED)};
    const orr_field_desc item[] = {
        ORR_FIELD(Item, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
        ORR_FIELD(Item, box, ORR_AABB2D, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1),
        ORR_FIELD(Item, owner, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_DESTROY)};
    const orr_index_desc by_owner = ORR_INDEX("by_owner", ORR_INDEX_ORDERED, "owner", "name");
    const orr_field_desc bag[] = {
        ORR_FIELD(Bag, giver, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_CLEAR),
        ORR_FIELD(Bag, at, ORR_VEC2F), ORR_FIELD(Bag, note, ORR_STRING)};
    const orr_component_desc components[] = {
        ORR_COMPONENT(Body, body, .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Item, item, .indexes = &by_owner, .index_count = 1),
        ORR_COMPONENT(Bag, bag, .list_max = 4), ORR_TEXT("Bio", 12),
        ORR_BYTES("Icon", 6, .storage = ORR_SINGLE_VERSION)};
    const orr_archetype_desc archetypes[] = {ORR_ARCHETYPE("Unit", NULL, "Body", "LocalTransform"),
                                             ORR_ARCHETYPE("Loot", NULL, "Item"),
                                             ORR_LASTING("Hero", 1, NULL, "Bag", "Bio", "Icon")};
    REQUIRE(orr_register(shell->db, &ORR_INIT(orr_schema_desc, .components = components,
                                              .component_count = COUNT_OF(components),
                                              .archetypes = archetypes,
                                              .archetype_count = COUNT_OF(archetypes))) == ORR_OK);
    REQUIRE(session_reload(shell));
}

/* `copied` is the most by which the copies so far can have multiplied the world. */
static bool parses_and_is_safe(const char *line, size_t *copied)
{
    line = command_start(line);
    if (is_sql(line) || watched_in(line) != NULL) {
        REQUIRE(sql_length(line) <= strlen(line));
        return false;
    }
    word_list words = {0};
    size_t taken;
    const command *found = split_command(line, &words) && words.count > 0
                               ? find_command(words.items, words.count, &taken)
                               : NULL;
    bool is_safe = found == NULL || !(found->flags & USES_FILE);
    if (found != NULL && (!is_safe || found->run == run_copy)) {
        /* A final ';' may be dropped, from a count too. */
        char *last = words.items[words.count - 1];
        last[strlen(last) - (last[strlen(last) - 1] == ';')] = '\0';
        arguments given = {0};
        size_t count = 1;
        arguments_parse(words.items + taken, words.count - taken, found->usage, &given);
        option_count(&given, "--count", &count);
        arguments_free(&given);
        is_safe &= count < MOST_COPIED && *copied < MOST_COPIED;
        *copied *= is_safe ? count + 1 : 1;
    }
    words_free(&words);
    return is_safe;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return 0;
    }
    char *printed;
    size_t length;
    FILE *sink = allocated(open_memstream(&printed, &length));
    session shell;
    REQUIRE(session_open(&shell, NULL, 0, sink, data[0] % 3u));
    register_schema(&shell);
    size_t copied = 1;
    char *script = allocated(strndup((const char *)data + 1, size - 1)), *rest = script;
    gatherer lines = {.shell = &shell, .looks_ahead = data[0] & 4};
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
        if (!gatherer_takes(&lines, line)) {
            gatherer_reset(&lines);
        }
        if (!gatherer_add(&lines, line) || !gatherer_waits(&lines)) {
            gatherer_reset(&lines);
        }
        word_list choices = {0};
        REQUIRE(complete_line(&shell, line, &choices) <= strlen(line));
        words_free(&choices);
        if (parses_and_is_safe(line, &copied)) {
            run_line(&shell, line);
        }
    }
    gatherer_reset(&lines);
    session_rollback(&shell);
    REQUIRE(orr_fence(shell.db, NULL) == ORR_OK && orr_check(shell.db, NULL, NULL) == ORR_OK);
    REQUIRE(session_close(&shell));
    fclose(sink);
    REQUIRE(shell.format == OUTPUT_CSV || memchr(printed, '\033', length) == NULL);
    free(printed);
    free(script);
    return 0;
}

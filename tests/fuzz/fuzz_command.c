/* Scripts, run on a database in memory and carried on after each failure as at a terminal. The
 * first byte chooses the output format. SQL, which may run for ever, and commands that name files
 * are parsed and completed but not run. */
#include "cli/commands/commands.h"
#include "cli/console/console.h"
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

static void register_schema(session *shell)
{
    const orr_field_desc body[] = {ORR_FIELD(Body, at, ORR_VEC3F, .spatial = ORR_SPATIAL_DYNAMIC),
                                   ORR_FIELD(Body, rank, ORR_I32, .index = ORR_INDEX_ORDERED)};
    const orr_field_desc item[] = {
        ORR_FIELD(Item, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
        ORR_FIELD(Item, box, ORR_AABB2D, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1),
        ORR_FIELD(Item, owner, ORR_ENTITY)};
    const orr_component_desc components[] = {
        ORR_COMPONENT(Body, body, .storage = ORR_SINGLE_VERSION), ORR_COMPONENT(Item, item)};
    const orr_archetype_desc archetypes[] = {ORR_ARCHETYPE("Unit", NULL, "Body", "LocalTransform"),
                                             ORR_ARCHETYPE("Loot", NULL, "Item")};
    REQUIRE(orr_register(shell->db,
                         &ORR_INIT(orr_schema_desc, .components = components, .component_count = 2,
                                   .archetypes = archetypes, .archetype_count = 2)) == ORR_OK);
    REQUIRE(session_reload(shell));
}

static bool parses_and_is_safe(const char *line)
{
    if (is_sql(line)) {
        REQUIRE(sql_length(line) <= strlen(line));
        return false;
    }
    word_list words = {0};
    size_t taken;
    const command *found = split_words(line, &words) && words.count > 0
                               ? find_command(words.items, words.count, &taken)
                               : NULL;
    const bool uses_file = found != NULL && (found->flags & USES_FILE);
    if (uses_file) {
        arguments given = {0};
        arguments_parse(words.items + taken, words.count - taken, found->usage, &given);
        arguments_free(&given);
    }
    words_free(&words);
    return !uses_file;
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
    char *script = allocated(strndup((const char *)data + 1, size - 1)), *rest = script;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
        word_list choices = {0};
        REQUIRE(complete_line(&shell, line, &choices) <= strlen(line));
        words_free(&choices);
        if (parses_and_is_safe(line)) {
            run_line(&shell, line);
        }
    }
    session_rollback(&shell);
    REQUIRE(orr_fence(shell.db, NULL) == ORR_OK && orr_check(shell.db, NULL, NULL) == ORR_OK);
    REQUIRE(session_close(&shell));
    fclose(sink);
    REQUIRE(shell.format == OUTPUT_CSV || memchr(printed, '\033', length) == NULL);
    free(printed);
    free(script);
    return 0;
}

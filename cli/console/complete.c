/* Completion. What a word can be is read from its place in the command's usage. */
#include "cli/console/console.h"

#include "cli/commands/commands.h"
#include "cli/commands/watch.h"
#include "cli/session/search.h"
#include "cli/sql/sql.h"

#include <glob.h>
#include <string.h>
#include <strings.h>

typedef struct completion {
    const session *shell;
    const char *start; /* Of the word being typed. */
    word_list *choices;
} completion;

static void offer(const completion *word, const char *name, const char *ending)
{
    if (strncasecmp(name, word->start, strlen(word->start)) == 0) {
        buffer choice = {0};
        buffer_format(&choice, "%s%s", name, ending);
        LIST_ADD(word->choices, choice.bytes);
    }
}

static void offer_subjects(const completion *word, bool components, bool archetypes)
{
    const catalog *schema = &word->shell->schema;
    for (size_t at = 0; at < schema->subjects.count; at++) {
        if (schema->subjects.items[at].archetype != 0 ? archetypes : components) {
            offer(word, schema->subjects.items[at].name, " ");
        }
    }
}

static void offer_fields(const completion *word, const component_list *owners, const char *ending)
{
    for (size_t at = 0; at < owners->count; at++) {
        for (size_t each = 0; each < owners->items[at]->desc.field_count; each++) {
            offer(word, owners->items[at]->fields[each].key, ending);
        }
    }
}

static void offer_files(const completion *word)
{
    buffer pattern = {0};
    buffer_format(&pattern, "%s*", word->start);
    glob_t found = {0};
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): only this thread completes. */
    if (glob(pattern.bytes, GLOB_MARK, NULL, &found) == 0) {
        for (size_t at = 0; at < found.gl_pathc; at++) {
            const char *path = found.gl_pathv[at];
            if (strpbrk(path, " \"") == NULL) {
                offer(word, path, path[strlen(path) - 1] == '/' ? "" : " ");
            }
        }
    }
    globfree(&found);
    buffer_free(&pattern);
}

/* Offers the first words of the commands, or the second words that follow `first`. */
static void offer_commands(const completion *word, const char *first)
{
    for (const command *each = COMMANDS; each->name != NULL; each++) {
        const char *space = strchr(each->name, ' ');
        if (first == NULL && space == NULL) {
            offer(word, each->name, " ");
        } else if (first != NULL && space != NULL &&
                   strncmp(each->name, first, strlen(first)) == 0) {
            offer(word, space + 1, " ");
        }
    }
}

static void offer_sql_names(const completion *word, const char *line)
{
    const catalog *schema = &word->shell->schema;
    arena memory = {0};
    offer(word, "entity", "");
    offer(word, DISABLED_COLUMN, "");
    for (size_t at = 0; at < SEARCH_KINDS; at++) {
        char name[32];
        snprintf(name, sizeof name, "search_%s", SEARCHES[at].name);
        offer(word, name, "(");
    }
    for (size_t at = 0; at < schema->subjects.count; at++) {
        const subject *each = &schema->subjects.items[at];
        offer(word, each->name, " ");
        if (each->archetype == 0 || strcasestr(line, each->name) != NULL) {
            const sql_column_list columns = sql_columns(each, &memory);
            for (size_t column = 0; column < columns.count; column++) {
                offer(word, columns.items[column].name, "");
            }
        }
    }
    arena_free(&memory);
}

/* The placeholder for a word, counted from 0. One that ends in "..." stands for all later words. */
static const char *placeholder_at(const char *usage, size_t position)
{
    for (; position > 0 && *usage != '\0'; position--) {
        const size_t length = strcspn(usage, " ");
        if (length > 3 && strncmp(usage + length - 3, "...", 3) == 0) {
            break;
        }
        usage += length + (usage[length] == ' ');
    }
    return usage + (*usage == '[');
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The components of an archetype or a component named earlier in the line, or else all. */
static const component_list *components_in_reach(const catalog *schema, const word_list *before)
{
    size_t position;
    for (size_t at = 0; at < before->count; at++) {
        if (map_get(&schema->positions, before->items[at], &position)) {
            return &schema->subjects.items[position].components;
        }
    }
    return &schema->components;
}

/* For a placeholder that only some components, or some parts of one, can fill. */
static void offer_parts(const completion *word, const component *of, const char *wanted)
{
    if ((starts_with(wanted, "COMPONENT") && of->spatial != NULL) ||
        (starts_with(wanted, "LIST") && is_list(of))) {
        offer(word, of->desc.name, " ");
    }
    for (size_t at = 0; starts_with(wanted, "INDEX") && at < of->index_count; at++) {
        offer(word, of->indexes[at].key, " ");
    }
    for (size_t at = 0; starts_with(wanted, "FIELD") && at < of->record->desc.field_count; at++) {
        if (of->record->fields[at].desc.on_destroy != 0) {
            offer(word, of->record->fields[at].key, " ");
        }
    }
}

static void offer_argument(const completion *word, const command *found, const word_list *before,
                           size_t position)
{
    const catalog *schema = &word->shell->schema;
    const char *wanted = placeholder_at(found->usage, position);
    if (starts_with(wanted, "Component.field")) {
        offer_fields(word, components_in_reach(schema, before), "=");
    } else if (starts_with(wanted, "FILE") || starts_with(wanted, "FOLDER")) {
        offer_files(word);
    } else if (starts_with(wanted, "COMMAND")) {
        offer_commands(word, NULL);
    } else if (starts_with(wanted, "NAME") || starts_with(wanted, "ARCHETYPE")) {
        offer_subjects(word, starts_with(wanted, "NAME"), true);
    } else if (starts_with(wanted, "COMPONENT") && (found->flags & WRITES)) {
        offer_subjects(word, true, false);
    } else {
        for (size_t at = 0; at < schema->components.count; at++) {
            offer_parts(word, schema->components.items[at], wanted);
        }
    }
}

static void offer_in_command(completion *word, const word_list *before)
{
    size_t taken;
    const command *found = find_command(before->items, before->count, &taken);
    if (found == NULL) {
        return;
    }
    if (strcmp(before->items[before->count - 1], "--show") == 0) {
        const char *comma = strrchr(word->start, ',');
        word->start = comma != NULL ? comma + 1 : word->start;
        offer_fields(word, &word->shell->schema.components, "");
    } else if (word->start[0] == '-') {
        word_list options = {0};
        usage_options(found->usage, &options);
        for (size_t at = 0; at < options.count; at++) {
            offer(word, options.items[at], " ");
        }
        words_free(&options);
    } else {
        if (before->count == 1) {
            offer_commands(word, found->name);
        }
        offer_argument(word, found, before, before->count - taken);
    }
}

static int compare_choices(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort_without_repeats(word_list *choices)
{
    size_t kept = 0;
    if (choices->count > 0) {
        qsort(choices->items, choices->count, sizeof(char *), compare_choices);
    }
    for (size_t at = 0; at < choices->count; at++) {
        if (kept > 0 && strcmp(choices->items[kept - 1], choices->items[at]) == 0) {
            free(choices->items[at]);
        } else {
            choices->items[kept++] = choices->items[at];
        }
    }
    choices->count = kept;
}

size_t complete_line(const session *shell, const char *line, word_list *choices)
{
    const char *watched = watched_in(line);
    line = watched != NULL && watched[-1] == ' ' ? watched : line;
    const bool in_sql = is_sql(line) && strchr(line, ' ') != NULL;
    completion word = {shell, line + strlen(line), choices};
    while (word.start > line && strchr(in_sql ? " (,.'\"=<>" : " ", word.start[-1]) == NULL) {
        word.start--;
    }
    char *head = allocated(strndup(line, (size_t)(word.start - line)));
    word_list before = {0};
    if (in_sql) {
        offer_sql_names(&word, line);
    } else if (split_command(head, &before)) {
        if (before.count == 0) {
            offer_commands(&word, NULL);
        } else {
            offer_in_command(&word, &before);
        }
    }
    words_free(&before);
    free(head);
    sort_without_repeats(choices);
    return strlen(word.start);
}

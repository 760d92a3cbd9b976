#include "cli/commands/commands.h"

#include <string.h>
#include <strings.h>

enum { INDENT = 4, SUMMARY_COLUMN = 16, WIDEST_LINE = 96 };

/* Adds `label`, padded to `column`, and then `text`, whose later lines start at `indent`. Breaks at
 * spaces, but not inside the brackets of an option. */
static void add_wrapped(buffer *to, const char *label, size_t column, const char *text,
                        size_t indent, size_t room)
{
    buffer_format(to, "%-*s", (int)column, label);
    for (const char *word = text; *word != '\0';) {
        size_t length = 0;
        for (int depth = 0; word[length] != '\0' && (depth > 0 || word[length] != ' '); length++) {
            depth += (word[length] == '[') - (word[length] == ']');
        }
        if (word != text && column + 1 + length > room) {
            buffer_format(to, "\n%*s", (int)indent, "");
            column = indent;
        } else if (word != text) {
            buffer_add_char(to, ' ');
            column++;
        }
        buffer_add(to, word, length);
        column += length;
        word += length + (word[length] == ' ');
    }
    buffer_add_char(to, '\n');
}

static void describe_one(buffer *to, const command *described, const char *usage, size_t room)
{
    add_wrapped(to, "", 0, usage, INDENT, room);
    buffer about = {0};
    buffer_format(&about, "%s. %s", described->summary,
                  described->details != NULL ? described->details : "");
    buffer_add_char(to, '\n');
    add_wrapped(to, "", INDENT, about.bytes, INDENT, room);
    buffer_free(&about);
    /* The example stays on one line, to be pasted. */
    buffer_format(to, "\nExample:\n%*s%s\n", INDENT, "", described->example);
}

static void describe_all(buffer *to, size_t room)
{
    for (const command *each = COMMANDS; each->name != NULL; each++) {
        add_wrapped(to, each->name, SUMMARY_COLUMN, each->summary, SUMMARY_COLUMN, room);
    }
    buffer_add_char(to, '\n');
    add_wrapped(to, "", 0,
                "`help COMMAND` gives the usage and an example. E is an entity id or a $name. "
                "Values look like 7, true, 1.5,2 or \"text\". Tab completes names.",
                0, room);
}

static const char *usage_of(session *shell, const command *described)
{
    buffer_cut(&shell->word, 0);
    buffer_format(&shell->word, "%s%s%s", described->name, described->usage[0] != '\0' ? " " : "",
                  described->usage);
    return shell->word.bytes;
}

static bool put_commands(session *shell, const command *only)
{
    add_columns(&shell->out, "command usage summary example");
    for (const command *each = COMMANDS; each->name != NULL; each++) {
        if (only == NULL || each == only) {
            put_text(&shell->out, each->name);
            put_text(&shell->out, usage_of(shell, each));
            put_text(&shell->out, each->summary);
            put_text(&shell->out, each->example);
            TRY(end_row(&shell->out));
        }
    }
    return true;
}

static const command *find_topic(const arguments *given)
{
    char sql[] = "SELECT";
    char *first = given->words.items[0];
    size_t taken;
    if (is_sql(first) || strcasecmp(first, "sql") == 0) {
        return find_command((char *[]){sql}, 1, &taken);
    }
    const command *found = find_command(given->words.items, given->words.count, &taken);
    if (found == NULL) {
        fail_unknown_command(first);
    }
    return found;
}

bool run_help(session *shell, const arguments *given)
{
    const command *topic = given->words.count > 0 ? find_topic(given) : NULL;
    TRY(topic != NULL || given->words.count == 0);
    if (shell->format != OUTPUT_TABLE) {
        return put_commands(shell, topic);
    }
    buffer text = {0};
    const size_t width = shell->out.page.room;
    const size_t room = width > 0 ? least(width, WIDEST_LINE) : WIDEST_LINE;
    if (topic != NULL) {
        describe_one(&text, topic, usage_of(shell, topic), room);
    } else {
        describe_all(&text, room);
    }
    return put_document(&shell->out, "help", arena_keep(&shell->scratch, text.bytes));
}

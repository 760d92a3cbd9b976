#include "schema/name.h"

#include <orrery/schema.h>
#include <string.h>

/* These do not use <ctype.h>, whose answers depend on the program's locale. */
static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool is_capital(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

static int fold(char letter)
{
    return is_capital(letter) ? letter - 'A' + 'a' : letter == '.' ? '_' : letter;
}

static bool starts_like(const char *name, const char *prefix)
{
    while (*prefix != '\0' && fold(*name) == fold(*prefix)) {
        name++;
        prefix++;
    }
    return *prefix == '\0';
}

bool orr_names_collide(const char *a, const char *b)
{
    return starts_like(a, b) && strlen(a) == strlen(b);
}

static bool is_well_formed(const char *name, bool allows_dots)
{
    bool starts_part = true;
    for (; *name != '\0'; name++) {
        const bool is_letter = is_capital(*name) || (*name >= 'a' && *name <= 'z') || *name == '_';
        const bool follows = is_digit(*name) || (*name == '.' && allows_dots);
        if (!is_letter && (starts_part || !follows)) {
            return false;
        }
        starts_part = *name == '.';
    }
    return !starts_part;
}

static bool is_reserved_by_c(const char *name)
{
    static const char *const words[] = {
        "NULL",    "auto",  "bool",     "break",  "case",     "char",   "const",    "continue",
        "default", "do",    "double",   "else",   "enum",     "extern", "false",    "float",
        "for",     "goto",  "if",       "inline", "int",      "long",   "register", "restrict",
        "return",  "short", "signed",   "sizeof", "static",   "struct", "switch",   "true",
        "typedef", "union", "unsigned", "void",   "volatile", "while"};
    for (size_t word = 0; word < ORR_COUNT_OF(words); word++) {
        if (strcmp(name, words[word]) == 0) {
            return true;
        }
    }
    return name[0] == '_' && (name[1] == '_' || is_capital(name[1]));
}

orr_status orr_name_check(orr_name_kind kind, const char *name)
{
    const bool is_field = kind == ORR_NAME_FIELD;
    const char *what = is_field ? "field" : kind == ORR_NAME_COMPONENT ? "component" : "archetype";
    if (name == NULL || name[0] == '\0') {
        return ORR_FAIL(ORR_INVALID, "the %s has no name", what);
    }
    /* The message may reach a terminal or a log. */
    char shown[ORR_MAX_NAME + 1] = {0};
    for (size_t at = 0; at < ORR_MAX_NAME && name[at] != '\0'; at++) {
        shown[at] = (char)(name[at] >= ' ' && name[at] <= '~' ? name[at] : '?');
    }
    if (strnlen(name, ORR_MAX_NAME + 1) > ORR_MAX_NAME) {
        return ORR_FAIL(ORR_LIMIT, "the %s name \"%s...\" is longer than %d bytes", what, shown,
                        ORR_MAX_NAME);
    }
    if (!is_well_formed(name, !is_field)) {
        return ORR_FAIL(ORR_INVALID,
                        "the %s name \"%s\" must be letters, digits and underscores, not starting "
                        "with a digit%s",
                        what, shown, is_field ? "" : ", with dots allowed between such parts");
    }
    if (is_reserved_by_c(name)) {
        return ORR_FAIL(ORR_INVALID, "the %s name \"%s\" is reserved in C", what, name);
    }
    if (strncmp(name, "ORR_", 4) == 0 ||
        (!is_field && (starts_like(name, "orr_") || starts_like(name, "sqlite_")))) {
        return ORR_FAIL(ORR_INVALID, "the %s name \"%s\" has a prefix reserved by Orrery or SQLite",
                        what, name);
    }
    return ORR_OK;
}

void orr_name_copy(char *to, const char *name)
{
    if (name != NULL) {
        memcpy(to, name, strlen(name) + 1);
    }
}

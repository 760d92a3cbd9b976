#include "cli/import/matcher.h"

#include "cli/text/failure.h"
#include "cli/text/unicode.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* A rank plus RANKS_SPELT is the same rank in any spelling. */
enum { RANK_EXACT, RANK_QUALIFIED, RANK_FIELD, RANK_PART, RANKS_SPELT = RANK_PART };

/* The forms of one name, from the strictest. */
enum { FORM_EXACT, FORM_PLAIN, FORM_SPELT, FORMS };

typedef struct name_forms {
    char *texts[FORMS];
} name_forms;

bool is_world_position(const field *of)
{
    return of->desc.spatial != 0 && of->desc.space == ORR_SPACE_WORLD;
}

bool field_takes(const field *of, size_t count)
{
    const bool is_scale = of->owner->id == ORR_LOCAL_TRANSFORM && of->type.scalars == 1;
    return count == of->type.scalars || (is_scale && count > 1 && count <= MAX_AXES);
}

/* Lower case, with one underscore for each inner run of punctuation. The caller frees it. */
static char *plain_name(const char *name)
{
    buffer plain = {0};
    buffer_cut(&plain, 0);
    bool after_gap = false;
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; at++) {
        const bool is_no_break_space = at[0] == 0xc2 && at[1] == 0xa0;
        /* 0xc3 leads the letters of Latin-1, whose cases differ by the same bit as ASCII's. */
        const bool is_upper =
            (*at >= 'A' && *at <= 'Z') || (*at >= 0x80 && *at <= 0x9e && plain.length > 0 &&
                                           plain.bytes[plain.length - 1] == '\xc3');
        const bool is_kept =
            is_upper || (*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9') || *at >= 0x80;
        if (is_no_break_space || !is_kept) {
            after_gap = plain.length > 0;
            at += is_no_break_space;
            continue;
        }
        if (after_gap) {
            buffer_add_char(&plain, '_');
            after_gap = false;
        }
        buffer_add_char(&plain, (char)(is_upper ? *at | 0x20 : *at));
    }
    if (plain.length == 0) {
        buffer_add_text(&plain, name);
    }
    return plain.bytes;
}

/* The letters and digits alone. Two numbers stay apart, or m_1_2 would be m_12. */
static char *spelt_name(const char *plain)
{
    char *spelt = utf8_fold(plain), *end = spelt;
    for (const char *at = spelt; *at != '\0'; at++) {
        if (*at != '_' || end == spelt ||
            (isdigit((unsigned char)end[-1]) && isdigit((unsigned char)at[1]))) {
            *end++ = *at;
        }
    }
    *end = '\0';
    return spelt;
}

static name_forms forms_of(const char *name)
{
    char *plain = plain_name(name);
    return (name_forms){{copy_text(name), plain, spelt_name(plain)}};
}

static void forms_free(name_forms *forms)
{
    for (int form = 0; form < FORMS; form++) {
        free(forms->texts[form]);
    }
}

static const char *form_for(const name_forms *forms, int rank)
{
    return forms->texts[rank == RANK_EXACT  ? FORM_EXACT
                        : rank <= RANK_PART ? FORM_PLAIN
                                            : FORM_SPELT];
}

static void add_named(matcher *names, use named)
{
    named.rival = named.field;
    LIST_ADD(&names->named, named);
}

static void add_ranked(matcher *names, int rank, const name_forms *forms, use automatic)
{
    size_t earlier;
    if (map_get(&names->ranks[rank], form_for(forms, rank), &earlier)) {
        names->automatic.items[earlier].rival = automatic.field;
    } else {
        map_put(&names->ranks[rank], form_for(forms, rank), names->automatic.count);
        LIST_ADD(&names->automatic, automatic);
    }
}

static void add_automatic(matcher *names, int rank, const char *name, size_t position, size_t part)
{
    const use automatic = {.field = position, .part = part, .rival = position};
    name_forms forms = forms_of(name);
    add_ranked(names, rank, &forms, automatic);
    if (rank != RANK_EXACT) {
        add_ranked(names, rank + RANKS_SPELT, &forms, automatic);
    }
    forms_free(&forms);
}

static void add_names(matcher *names, size_t position, size_t part)
{
    const field *target = names->fields->items[position];
    buffer name = {0};
    buffer_add_text(&name, target->key);
    if (part != WHOLE_VALUE) {
        add_part_name(&name, &target->type, part, '.');
    }
    add_automatic(names, RANK_EXACT, name.bytes, position, part);
    add_automatic(names, RANK_QUALIFIED, name.bytes, position, part);
    if (!is_list(target->owner)) {
        add_automatic(names, RANK_FIELD, name.bytes + strlen(target->owner->desc.name) + 1,
                      position, part);
    }
    const bool is_position = is_world_position(target) ||
                             (target->owner->id == ORR_LOCAL_TRANSFORM && target->desc.offset == 0);
    if (part != WHOLE_VALUE && is_position) {
        add_automatic(names, RANK_PART, name.bytes + strlen(target->key) + 1, position, part);
    }
    buffer_free(&name);
}

static void add_field(matcher *names, size_t position, const import_options *options)
{
    const field *target = names->fields->items[position];
    for (size_t at = 0; at < options->mappings.count; at++) {
        const word_list *columns = &options->mappings.items[at].columns;
        if (options->mappings.items[at].target != target) {
            continue;
        }
        for (size_t part = 0; part < columns->count; part++) {
            add_named(names, (use){.field = position,
                                   .part = columns->count == 1 ? WHOLE_VALUE : part,
                                   .wanted = columns->items[part]});
        }
        return;
    }
    add_names(names, position, WHOLE_VALUE);
    for (size_t part = 0; target->type.scalars > 1 && part < target->type.scalars; part++) {
        add_names(names, position, part);
    }
}

void matcher_start(matcher *names, const field_list *fields, const import_options *options)
{
    *names = (matcher){.fields = fields};
    for (size_t position = 0; position < fields->count; position++) {
        add_field(names, position, options);
    }
    if (options->key.length > 0) {
        add_named(names, (use){.kind = USE_KEY, .wanted = options->key.bytes});
    }
    if (options->parent.length > 0) {
        add_named(names, (use){.kind = USE_PARENT, .wanted = options->parent.bytes});
    }
}

void matcher_free(matcher *names)
{
    free(names->named.items);
    free(names->automatic.items);
    for (int rank = 0; rank < MATCH_RANKS; rank++) {
        map_free(&names->ranks[rank]);
    }
}

/* To every column that has the name in the strictest form that any has. */
static void bind_named(const use *named, column_list *columns, const name_forms *forms)
{
    name_forms wanted = forms_of(named->wanted);
    bool is_found = false;
    for (int form = 0; !is_found && form < FORMS; form++) {
        for (size_t at = 0; at < columns->count; at++) {
            if (strcmp(forms[at].texts[form], wanted.texts[form]) == 0) {
                LIST_ADD(&columns->items[at].uses, *named);
                is_found = true;
            }
        }
    }
    forms_free(&wanted);
}

/* Gives the rank at which a column that is still free is found, or MATCH_RANKS. */
static int find_automatic(const matcher *names, const bound_column *column, const name_forms *forms,
                          size_t *found)
{
    for (size_t at = 0; at < column->uses.count; at++) {
        if (column->uses.items[at].kind == USE_FIELD ||
            column->uses.items[at].kind == USE_DISABLED) {
            return MATCH_RANKS;
        }
    }
    int rank = 0;
    while (rank < MATCH_RANKS && !map_get(&names->ranks[rank], form_for(forms, rank), found)) {
        rank++;
    }
    return rank;
}

/* Another spelling counts only if nothing else gives its field, and no other column is spelt so. */
static void bind_automatic(const matcher *names, column_list *columns, const name_forms *forms)
{
    bool *is_given = allocate(names->fields->count, sizeof *is_given);
    size_t *claims = allocate(names->automatic.count, sizeof *claims);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t at = 0, found; at < columns->count; at++) {
            const int rank = find_automatic(names, &columns->items[at], &forms[at], &found);
            if (rank == MATCH_RANKS) {
                continue;
            }
            const use *match = &names->automatic.items[found];
            claims[found] += pass == 0;
            is_given[match->field] |= rank <= RANK_PART;
            if (rank <= RANK_PART || (pass == 1 && claims[found] == 1 && !is_given[match->field] &&
                                      match->rival == match->field)) {
                LIST_ADD(&columns->items[at].uses, *match);
            }
        }
    }
    free(is_given);
    free(claims);
}

static bool is_mapped(const bound_column *column)
{
    /* The fields come first among the named. */
    return column->uses.count > 0 && column->uses.items[0].kind == USE_FIELD;
}

void matcher_bind(const matcher *names, column_list *columns)
{
    name_forms *forms = allocate(columns->count, sizeof *forms);
    for (size_t at = 0; at < columns->count; at++) {
        forms[at] = forms_of(columns->items[at].name);
    }
    for (size_t at = 0; at < names->named.count; at++) {
        bind_named(&names->named.items[at], columns, forms);
    }
    for (size_t at = 0; at < columns->count; at++) {
        bound_column *column = &columns->items[at];
        if (!is_mapped(column) && strcasecmp(column->name, DISABLED_COLUMN) == 0) {
            LIST_ADD(&column->uses, (use){.kind = USE_DISABLED});
        }
    }
    bind_automatic(names, columns, forms);
    for (size_t at = 0; at < columns->count; at++) {
        forms_free(&forms[at]);
    }
    free(forms);
}

void columns_free(column_list *columns)
{
    for (size_t at = 0; at < columns->count; at++) {
        free(columns->items[at].name);
        free(columns->items[at].uses.items);
    }
    free(columns->items);
    *columns = (column_list){0};
}

void hint_at_columns(const column_list *columns)
{
    enum { LONGEST_LISTING = 300 };
    buffer listing = {0};
    for (size_t at = 0; at < columns->count && listing.length < LONGEST_LISTING; at++) {
        buffer_join(&listing, ", ", QUOTED(columns->items[at].name));
        buffer_add_text(&listing, listing.length >= LONGEST_LISTING ? ", ..." : "");
    }
    failure_append("%s", buffer_text(&listing));
    buffer_free(&listing);
}

bool matcher_check(const matcher *names, const char *column, const use *found)
{
    if (found->rival == found->field) {
        return true;
    }
    const char *first = names->fields->items[found->field]->key;
    return FAIL("column %s could be %s or %s; choose with a mapping such as %s=COLUMN",
                QUOTED(column), first, names->fields->items[found->rival]->key, first);
}

#include "schema/changes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "schema/keys.h"

enum { SUBJECT_SIZE = 2 * (ORR_MAX_NAME + 1), CHANGE_SIZE = 160, TYPE_SIZE = 40, TAIL_SIZE = 32 };

static const char *const verbs[] = {
    [ORR_FIT_WIDER] = "widen", [ORR_FIT_NARROWER] = "narrow", [ORR_FIT_UNRELATED] = "reset"};

void orr_changes_tell(const orr_changes *changes, const char *subject, bool loses_data,
                      const char *format, ...)
{
    char change[CHANGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(change, sizeof change, format, arguments);
    va_end(arguments);
    const orr_plan_step step = ORR_INIT(orr_plan_step, .loses_data = loses_data, .subject = subject,
                                        .change = change, .entities = changes->entities);
    changes->callback(changes->context, &step);
}

/* "i32", "string(16)" or "f32[4]". */
static const char *spell_type(const orr_field *field, char text[TYPE_SIZE])
{
    int length = field->type == ORR_STRING
                     ? snprintf(text, TYPE_SIZE, "string(%u)", field->length)
                     : snprintf(text, TYPE_SIZE, "%s", orr_type_of(field->type)->name);
    if (field->count > 1) {
        snprintf(text + length, (size_t)(TYPE_SIZE - length), "[%u]", field->count);
    }
    return text;
}

static void tell_choice(const orr_changes *changes, const char *subject, const char *what,
                        orr_choice choice, uint32_t before, uint32_t after)
{
    if (before != after) {
        const bool stops_storing = choice == ORR_CHOICE_STORAGE && after == ORR_TRANSIENT;
        orr_changes_tell(changes, subject, stops_storing, "change the %s from %s to %s", what,
                         orr_choice_word(choice, before), orr_choice_word(choice, after));
    }
}

static void tell_indexing(const orr_changes *changes, const char *subject, const orr_field *from,
                          const orr_field *to)
{
    tell_choice(changes, subject, "index", ORR_CHOICE_INDEX, from->index, to->index);
    tell_choice(changes, subject, "on_destroy rule", ORR_CHOICE_RULE, from->on_destroy,
                to->on_destroy);
    tell_choice(changes, subject, "tree", ORR_CHOICE_SPATIAL, from->spatial, to->spatial);
    tell_choice(changes, subject, "space", ORR_CHOICE_SPACE, from->space, to->space);
    if (from->margin != to->margin) {
        orr_changes_tell(changes, subject, false, "change the margin from %g to %g", from->margin,
                         to->margin);
    }
    if (strcmp(from->category, to->category) != 0) {
        orr_changes_tell(changes, subject, false, "change the category to %s",
                         to->category[0] != '\0' ? to->category : "none");
    }
}

static void tell_contents(const orr_changes *changes, const char *subject,
                          const orr_field_source *source, const orr_field *to)
{

    const orr_field *from = source->field;
    char before[TYPE_SIZE];
    char after[TYPE_SIZE];
    if (strcmp(from->name, to->name) != 0) {
        orr_changes_tell(changes, subject, false, "rename from %s", from->name);
    }
    if (source->fit != ORR_FIT_SAME) {
        orr_changes_tell(changes, subject, source->fit != ORR_FIT_WIDER, "%s from %s to %s",
                         verbs[source->fit], spell_type(from, before), spell_type(to, after));
    } else if (memcmp(from->default_value, to->default_value, to->size) != 0) {
        orr_changes_tell(changes, subject, false, "change the default");
    }
}

static const char *spell_shape(const orr_record *record, char text[TYPE_SIZE])
{
    snprintf(text, TYPE_SIZE, "a list of %s(%u)", orr_choice_word(ORR_CHOICE_LIST, record->list),
             record->list_max);
    return record->item != NULL ? text : "one value";
}

static void tell_shape(const orr_changes *changes, const orr_converter *converter)
{
    char before[TYPE_SIZE];
    char after[TYPE_SIZE];
    if (converter->fit != ORR_FIT_SAME) {
        orr_changes_tell(changes, converter->to->name,
                         converter->fit != ORR_FIT_WIDER && converter->from->size > 0,
                         "%s from %s to %s", verbs[converter->fit],
                         spell_shape(converter->from, before), spell_shape(converter->to, after));
    }
}

static bool is_declared_alike(const orr_key_spec *key, const orr_record *other)
{
    const orr_key_spec *namesake = orr_record_key(other, key->name);
    bool is_alike = namesake != NULL && namesake->is_declared && namesake->kind == key->kind &&
                    namesake->field_count == key->field_count;
    for (uint32_t at = 0; is_alike && at < key->field_count; at++) {
        is_alike = strcmp(key->fields[at]->name, namesake->fields[at]->name) == 0;
    }
    return is_alike;
}

/* Tells of the declared indexes that are in `record` and not in `other`. */
static void tell_indexes(const orr_changes *changes, const orr_record *record,
                         const orr_record *other, const char *verb)
{
    ORR_EACH_KEY (key, record) {
        if (key->is_declared && !is_declared_alike(key, other)) {
            orr_changes_tell(changes, record->name, false, "%s the index %s", verb, key->name);
        }
    }
}

void orr_changes_of_record(const orr_changes *changes, const orr_converter *converter)
{
    static const orr_field unindexed;
    const orr_record *from = orr_record_layout(converter->from);
    const orr_record *to = orr_record_layout(converter->to);
    char subject[SUBJECT_SIZE];
    char type[TYPE_SIZE];
    if (strcmp(from->name, to->name) != 0) {
        orr_changes_tell(changes, to->name, false, "rename from %s", from->name);
    }
    tell_shape(changes, converter);
    tell_indexes(changes, from, to, "drop");
    tell_indexes(changes, to, from, "add");
    tell_choice(changes, to->name, "storage", ORR_CHOICE_STORAGE, from->storage, to->storage);
    const orr_field *furthest = from->fields;
    for (uint32_t position = 0; position < to->field_count; position++) {
        const orr_field *field = &to->fields[position];
        const orr_field_source *source = &converter->sources[position];
        snprintf(subject, sizeof subject, "%s.%s", to->name, field->name);
        if (source->field == NULL) {
            orr_changes_tell(changes, subject, false, "add as %s", spell_type(field, type));
            tell_indexing(changes, subject, &unindexed, field);
            continue;
        }
        if (source->field < furthest) {
            orr_changes_tell(changes, subject, false, "move after %s", field[-1].name);
        }
        furthest = ORR_MAX(furthest, source->field);
        tell_contents(changes, subject, source, field);
        tell_indexing(changes, subject, source->field, field);
    }
    for (const orr_field *old = from->fields; old < from->fields + from->field_count; old++) {
        if (!orr_converter_keeps(converter, old)) {
            snprintf(subject, sizeof subject, "%s.%s", from->name, old->name);
            orr_changes_tell(changes, subject, true, "drop the field");
        }
    }
}

void orr_step_list_add(void *list, const orr_plan_step *step)
{
    orr_step_list *steps = list;
    char *end = steps->text + steps->length;
    const size_t room = sizeof steps->text - steps->length;
    const char *separator = steps->count++ > 0 ? ", " : "";
    const size_t length =
        (size_t)snprintf(end, room, "%s%s (%s)", separator, step->subject, step->change);
    if (steps->left_out == 0 && length + TAIL_SIZE < room) {
        steps->length += length;
    } else {
        snprintf(end, room, " and %zu more", ++steps->left_out);
    }
}

void orr_step_list_add_loss(void *list, const orr_plan_step *step)
{
    if (step->loses_data) {
        orr_step_list_add(list, step);
    }
}

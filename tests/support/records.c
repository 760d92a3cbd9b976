#include "tests/support/records.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void note(test_steps *steps, const char *format, ...)
{
    const size_t used = strlen(steps->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(steps->text + used, sizeof steps->text - used, format, arguments);
    va_end(arguments);
}

void test_note_step(void *steps, const orr_plan_step *step)
{
    note(steps, "%s: %s, %llu%s\n", step->subject, step->change, (unsigned long long)step->entities,
         step->loses_data ? "!" : "");
}

void test_note_revision(void *steps, const orr_revision *revision)
{
    const orr_component_desc *component = revision->component;
    note(steps, "%s %u:", component->name, component->revision);
    for (size_t position = 0; position < component->field_count; position++) {
        note(steps, " %s", component->fields[position].name);
    }
    note(steps, "%s\n", revision->is_live ? "*" : "");
}

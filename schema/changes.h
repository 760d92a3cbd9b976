/* The differences between two records, in words. */
#ifndef ORR_SCHEMA_CHANGES_H
#define ORR_SCHEMA_CHANGES_H

#include "schema/convert.h"

/* Where steps go. The owner sets `entities` before each run of steps. */
typedef struct orr_changes {
    orr_plan_fn *callback;
    void *context;
    uint64_t entities;
} orr_changes;

void orr_changes_tell(const orr_changes *changes, const char *subject, bool loses_data,
                      const char *format, ...) ORR_PRINTF(4, 5);

/* Tells of everything that differs between the converter's records, but for their revisions. */
void orr_changes_of_record(const orr_changes *changes, const orr_converter *converter);

/* Steps gathered for a message: as many as fit, and then how many more. A zeroed one is empty. */
typedef struct orr_step_list {
    size_t count;
    size_t left_out;
    size_t length;
    char text[320];
} orr_step_list;

/* An orr_plan_fn whose context is the list. */
void orr_step_list_add(void *list, const orr_plan_step *step);

/* The same for only the steps that lose data. */
void orr_step_list_add_loss(void *list, const orr_plan_step *step);

#endif

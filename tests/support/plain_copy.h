/* A plain copy of a world, kept from a subscriber's events. It fails the test on any event that
 * does not follow from the ones before, or that is out of order or changes nothing. */
#ifndef ORR_TESTS_PLAIN_COPY_H
#define ORR_TESTS_PLAIN_COPY_H

#include "tests/support/test.h"

enum { PLAIN_COMPONENTS = 24, PLAIN_KINDS = ORR_CHANGE_ENABLE + 1 };

typedef struct plain_copy {
    orr_db *db;
    orr_subscriber *subscriber;
    orr_subscriber_desc desc;
    orr_component components[PLAIN_COMPONENTS];
    struct plain_row *rows; /* By slot. */
    size_t row_count;
    size_t restarts;
    size_t counts[PLAIN_KINDS]; /* Of events so far, by kind. */
    uint64_t digest;            /* Of them all, in order. */
} plain_copy;

void plain_copy_start(plain_copy *copy, orr_db *db, orr_subscriber_desc desc);
void plain_copy_end(plain_copy *copy);

/* Polls, and applies what that gives. */
orr_status plain_copy_try_poll(plain_copy *copy, orr_change_events *events);
orr_change_events plain_copy_poll(plain_copy *copy);

/* It has what the database has now. */
void plain_copy_expect(const plain_copy *copy);

#endif

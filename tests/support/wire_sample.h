/* A description with every kind of component and scalar, and packets under it, in the words of
 * wire_writer.h. */
#ifndef ORR_TESTS_WIRE_SAMPLE_H
#define ORR_TESTS_WIRE_SAMPLE_H

#include "tests/support/wire_writer.h"

#include <stdbool.h>

typedef struct wire_all {
    bool flag;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    char words[2][6];
    double f64;
    uint64_t entity;
} wire_all;

typedef struct wire_item {
    uint16_t kind;
    uint16_t unsent;
    float weight; /* In steps of 1/4. */
} wire_item;

typedef struct wire_body {
    float at[3]; /* In steps of 1/128. */
    int32_t unsent;
    double height; /* In steps of 2. */
} wire_body;

typedef struct wire_health {
    int32_t points, most;
} wire_health;

/* The decoder's numbers. Bag is a list of up to 1,000 items, Blob of up to 16 MiB, and Name text of
 * up to 70,000 bytes. */
enum { WIRE_DISABLED = 1, WIRE_ALL, WIRE_BAG, WIRE_BLOB, WIRE_BODY, WIRE_HEALTH, WIRE_NAME };

/* The start of a part about each. */
#define OF_DISABLED " 1 u3:0 "
#define OF_ALL " 1 u3:1 "
#define OF_BAG " 1 u3:2 "
#define OF_BLOB " 1 u3:3 "
#define OF_BODY " 1 u3:4 "
#define OF_HEALTH " 1 u3:5 "
#define OF_NAME " 1 u3:6 "

enum { WIRE_SESSION = 77 };

/* Each starts `out` afresh, and leaves it to be sealed. */
void wire_sample_description(wire_writer *out);
void wire_start_packet(wire_writer *out, uint32_t schema_hash, uint64_t tick);

/* What follows the tick in each of a run of packets, which between them use all of the format. It
 * is NULL past the last. */
const char *wire_sample_packet(size_t position);

#endif

/* Runs the built shell as a user would, in the test's folder, on the database `world`.
 *
 * In scripts, files and expected answers a backquote stands for a double quote. Every text that
 * comes back lasts until the test ends. */
#ifndef ORR_TESTS_CLI_DRIVER_H
#define ORR_TESTS_CLI_DRIVER_H

#include "tests/support/test.h"

#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct outcome {
    int code;
    const char *out, *err;
} outcome;

/* `words` starts with the program and ends with NULL. */
outcome run_program(const char *input, const char *const *words);
#define SHELL(input, ...) run_program(input, (const char *const[]){SHELL_PATH, __VA_ARGS__, NULL})

const char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
void write_bytes(const char *name, const void *bytes, size_t size);
void write_file(const char *name, const char *text);
FILE *create_file(const char *name);
const char *read_file(const char *name);

/* Makes `world` from a schema, or with NULL from the one that most tests share. */
void create_world(const char *schema);

/* A schema with lists, rules, indexes over several fields, a pin and lasting archetypes. */
extern const char GAME[];

/* Runs a script with --write that must succeed, and gives its last line of JSON. */
const char *answer(const char *script);

/* Runs a script as answer() does, and gives the first id in its last line. */
const char *id_from(const char *script);

/* The answer with the value of every "entity" key left out. */
const char *without_ids(const char *json);

void expect_same(const char *got, const char *wanted, const char *file, int line);
void expect_has(const char *got, const char *wanted, const char *file, int line);
void expect_fails(const char *script, const char *words, const char *file, int line);

#define EXPECT_SAME(got, wanted) expect_same(got, wanted, __FILE__, __LINE__)
#define EXPECT_HAS(got, wanted) expect_has(got, wanted, __FILE__, __LINE__)
#define EXPECT_ANSWER(script, wanted) EXPECT_SAME(without_ids(answer(script)), wanted)

/* The script exits 1 with `words` in its message, and the world's hash stays the same. */
#define EXPECT_FAILS(script, words) expect_fails(script, words, __FILE__, __LINE__)

#endif

/* Reads a JSON schema file into records for orr_register(). It checks the file's form; whether the
 * records make sense is the library's to say. Needs no open database. */
#ifndef CLI_MODEL_SCHEMA_FILE_H
#define CLI_MODEL_SCHEMA_FILE_H

#include "cli/text/json.h"

#include <orrery/schema.h>
#include <stdio.h>

#define MAX_SCHEMA_FILE ((size_t)64 << 20)

typedef struct schema_file {
    orr_schema_desc desc; /* Points into the two below. */
    json_value document;
    arena memory;
} schema_file;

/* Free the schema also after a failure. */
bool schema_file_read(FILE *file, schema_file *schema);
void schema_file_free(schema_file *schema);

#endif

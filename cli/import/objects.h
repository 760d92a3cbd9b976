/* Makes a row of a JSON object, or of a GeoJSON feature. The keys of an inner object are columns
 * too, as "outer.inner". */
#ifndef CLI_IMPORT_OBJECTS_H
#define CLI_IMPORT_OBJECTS_H

#include "cli/import/geometry.h"

typedef struct object_reader {
    row_builder *rows;
    geometry shape; /* Of the feature to come. Its positions may be added ahead of it. */

    buffer names;                    /* Of the row's cells, one after another with their NULs. */
    LIST(const json_value *) values; /* NULL for the geometry. */
    buffer bound_names;              /* Those that `columns` were matched for. */
    column_list columns;
    buffer path, text;
    bool has_parents; /* Some row had the --parent column. */
} object_reader;

/* `place` is the line on which the row starts, or its number. */
bool read_object(object_reader *reader, const json_value *object, size_t place);

/* The columns are the properties, GEOMETRY_COLUMN, and the feature's other members, such as its
 * id. */
bool read_feature(object_reader *reader, const json_value *feature, size_t place);

bool objects_finish(const object_reader *reader);
void objects_free(object_reader *reader);

#endif

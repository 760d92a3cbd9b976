/* A GeoJSON geometry, as far as a field can hold it: a point, or the bounds of any shape. */
#ifndef CLI_IMPORT_GEOMETRY_H
#define CLI_IMPORT_GEOMETRY_H

#include "cli/import/rows.h"

#define GEOMETRY_COLUMN "geometry"

enum { MAX_POSITIONS = 10000000 };

/* Zeroed, it is empty. */
typedef struct geometry {
    size_t positions;
    size_t heights; /* Positions that have one. The rest are at 0. */
    double low[3], high[3];
    bool is_point;
    excerpt type;
} geometry;

bool has_geojson_type(const json_value *object, const char *type);

/* Takes in a position, or an array of them to any depth. */
bool geometry_add_coordinates(geometry *shape, const json_value *coordinates);

/* Takes in a geometry's type, and whatever coordinates it still has. It may be NULL. */
bool geometry_add(geometry *shape, const json_value *object);

/* An empty geometry is a missing value. */
bool put_geometry(row_builder *rows, const use *target, const geometry *shape);

#endif

#include "cli/explore/places.h"

#include "cli/explore/sweep.h"

static void add_place(buffer *json, const component *layer, const bounds *place)
{
    open_member(json, NULL, '{');
    text_member(json, "layer", layer->desc.name);
    for (int corner = 0; corner < 2; corner++) {
        open_member(json, corner == 0 ? "min" : "max", '[');
        for (int axis = 0; axis < 3; axis++) {
            number_member(json, NULL, corner == 0 ? place->min[axis] : place->max[axis]);
        }
        buffer_add_char(json, ']');
    }
    buffer_add_char(json, '}');
}

bool add_places(request *asking, orr_entity entity, size_t plane, bounds *shown)
{
    const session *shell = &asking->shell;
    open_member(asking->json, "places", '[');
    for (size_t at = 0; at < shell->schema.components.count; at++) {
        const component *layer = shell->schema.components.items[at];
        solid body;
        if (!is_layer(layer) || orr_get(shell->txn, entity, layer->id, NULL, 0) != ORR_OK) {
            continue;
        }
        TRY(read_solid(shell->txn, layer, entity, &body));
        const bounds place = bounds_of(&body);
        if (is_drawable(&place)) {
            add_place(asking->json, layer, &place);
            *shown = is_on_plane(layer, plane) ? place : *shown;
        }
    }
    buffer_add_char(asking->json, ']');
    return true;
}

/* How far each layer reaches, for the page to show all of it. */

static void widen(bounds *extent, const bounds *shape)
{
    for (int axis = 0; axis < 3; axis++) {
        extent->min[axis] =
            shape->min[axis] < extent->min[axis] ? shape->min[axis] : extent->min[axis];
        extent->max[axis] =
            shape->max[axis] > extent->max[axis] ? shape->max[axis] : extent->max[axis];
    }
}

static bool take_rows(void *context, const sweep_rows *rows)
{
    for (size_t row = 0; row < rows->count; row++) {
        bounds shape;
        for (int axis = 0; axis < 3; axis++) {
            shape.min[axis] = rows->shapes->centres[axis][row] - rows->shapes->reaches[axis][row];
            shape.max[axis] = rows->shapes->centres[axis][row] + rows->shapes->reaches[axis][row];
        }
        if (is_drawable(&shape)) {
            widen(context, &shape);
        }
    }
    return true;
}

bool answer_extent(request *asking)
{
    const session *shell = &asking->shell;
    const uint32_t flags = request_flag(asking, "disabled") ? ORR_WITH_DISABLED : 0;
    const bounds nothing = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    bounds whole = nothing;
    bool has_flat_layer = false;
    open_member(asking->json, "places", '[');
    for (size_t at = 0; at < shell->schema.components.count; at++) {
        const component *layer = shell->schema.components.items[at];
        bounds extent = nothing;
        TRY(!is_layer(layer) || (sweep_layer(shell->db, layer, NULL, flags, take_rows, &extent) &&
                                 request_go_on(asking)));
        if (is_drawable(&extent)) {
            add_place(asking->json, layer, &extent);
            widen(&whole, &extent);
            has_flat_layer |= !is_on_plane(layer, PLANE_XZ);
        }
    }
    buffer_add_char(asking->json, ']');
    const size_t from_above =
        plane_from_above(whole.max[1] - whole.min[1], whole.max[2] - whole.min[2]);
    text_member(asking->json, "plane", PLANES[has_flat_layer ? PLANE_XY : from_above]);
    return true;
}

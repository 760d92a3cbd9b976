/* Where things are, as a member `places`: for each layer its name, and bounds in 3D. */
#ifndef CLI_EXPLORE_PLACES_H
#define CLI_EXPLORE_PLACES_H

#include "cli/explore/request.h"
#include "cli/session/solid.h"

/* A 2D layer is not seen from the side. */
static inline bool is_on_plane(const component *layer, size_t plane)
{
    return plane == PLANE_XY || layer->spatial == NULL || layer->spatial->type.dimensions == 3;
}

/* Those of one entity, which may be dead. It needs the session's transaction. If one lies on
 * `plane`, `shown` becomes its bounds. */
bool add_places(request *asking, orr_entity entity, size_t plane, bounds *shown);

#endif

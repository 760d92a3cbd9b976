#include "population_cpp.h"

#include "peers.h"

#include <orrery/orrery.hpp>

static orr_status leave_open(orr_db *)
{
    return ORR_OK;
}

orr_status population_integrate_cpp(orr_db *raw, size_t passes)
{
    orr::database db;
    orr::component<vector3> position, velocity;
    orr::query<vector3, const vector3> moving;
    orr_status status = db.adopt<leave_open>(raw, raw);
    status = status == ORR_OK ? db.find("Position", position) : status;
    status = status == ORR_OK ? db.find("Velocity", velocity) : status;
    status = status == ORR_OK ? moving.create(db, {position, velocity}) : status;
    for (size_t pass = 0; pass < passes && status == ORR_OK; pass++) {
        status = moving.each([](orr::row row, vector3 &at, const vector3 &by) {
            at.x += by.x * row.dt();
            at.y += by.y * row.dt();
            at.z += by.z * row.dt();
        });
    }
    return status;
}

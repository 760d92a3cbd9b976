#include <cstdio>
#include <cstdlib>
#include <orrery/orrery.hpp>

struct Position {
    float at[2];
};

static const orr_field_desc position_fields[] = {
    ORR_FIELD(Position, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1)};

static void must(orr_status status)
{
    if (status != ORR_OK) {
        std::fprintf(stderr, "%s\n", orr_error_message());
        std::_Exit(1);
    }
}

int main()
{
    orr::database db;
    orr::component<Position> position;
    must(db.open("world", ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE | ORR_OPEN_SKIP_INVALID)));
    must(db.register_schema({ORR_COMPONENT(Position, position_fields, .storage = ORR_SINGLE_VERSION,
                                           .id = &position.id)}));

    orr::unique_txn txn; // It rolls back unless it is committed.
    orr_entity ship;
    must(txn.begin(db));
    must(txn.spawn(0, ship));
    must(txn.add(ship, position, {{0, 5}}));
    must(txn.commit()); // On disk when it returns.

    const float speed = 30;
    must(db.add_system("drift", orr::terms<Position>(position),
                       [=](orr::row row, Position &where) { where.at[0] += speed * row.dt(); }));
    must(db.frame(0.1)); // Three ticks.

    orr::results near;
    must(txn.begin(db));
    must(txn.search_radius(position, {0, 0}, 10, near));
    for (const orr_entity found : near) {
        Position where;
        must(txn.get(found, position, where));
        std::printf("a ship at %g, %g\n", where.at[0], where.at[1]);
    }
    must(db.close());
}

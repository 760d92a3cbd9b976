#include "tests/cluster/chaos_census.h"

#include "tests/cluster/chaos_audit.h"
#include "tests/cluster/chaos_game.h"
#include "tests/cluster/patience.h"

static void open_game(chaos_fleet *fleet, chaos_game *game, uint32_t zone)
{
    *game = (chaos_game){fleet->ledger, zone, .rng = {test_random(&fleet->rng)}};
    const chaos_identity identity =
        chaos_audit_identify(&fleet->postgres.address, CHAOS_NODES, &game->rng);
    chaos_fleet_wipe(fleet, &fleet->machines[zone]);
    EXPECT_OK(chaos_game_open(game, ORR_INIT(orr_zone_desc, .connection = identity.connection,
                                             .schema = fleet->schema.name,
                                             .folder = fleet->machines[zone].node->folder,
                                             .options = &ORR_INIT(orr_options, .workers = 1),
                                             .lease_seconds = CHAOS_LEASE)));
}

/* Whether each is the writer, and has posted all its parcels. */
static bool poll_games(chaos_game *games)
{
    bool have_posted = true;
    for (chaos_game *game = games; game < games + CHAOS_ZONES; game++) {
        orr_zone_state state = ORR_INIT(orr_zone_state);
        EXPECT_OK(orr_zone_get_state(game->zone, &state));
        if (state.role == ORR_ZONE_WRITER && game->tenure == NULL) {
            chaos_game_begin(game, state.epoch);
        }
        EXPECT_OK(orr_zone_poll(game->zone, 0, NULL));
        have_posted &= game->tenure != NULL && chaos_game_outgoing(game) == 0;
    }
    return have_posted;
}

void chaos_take_census(chaos_fleet *fleet, PGconn *session, chaos_sighting players[CHAOS_PLAYERS])
{
    chaos_game games[CHAOS_ZONES];
    for (uint32_t zone = 0; zone < CHAOS_ZONES; zone++) {
        open_game(fleet, &games[zone], zone);
    }
    AWAIT(poll_games(games) &&
          sql_number(session, "SELECT NOT EXISTS (SELECT FROM parcels UNION SELECT FROM posted)"));
    memset(players, 0, CHAOS_PLAYERS * sizeof *players);
    for (uint32_t zone = 0; zone < CHAOS_ZONES; zone++) {
        chaos_game_sight(&games[zone], players);
        EXPECT_OK(orr_zone_step_down(games[zone].zone, PATIENCE));
        EXPECT_OK(orr_zone_close(games[zone].zone));
    }
    for (uint32_t player = 0; player < CHAOS_PLAYERS; player++) {
        EXPECT_MSG(players[player].deed != 0, "player %u is in no zone", player);
    }
}

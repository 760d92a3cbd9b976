#include "net/flights.h"

#include "base/bytes.h"
#include "net/bits.h"
#include "net/checksum.h"

#include <inttypes.h>

enum { WINDOW = 64 }; /* An acknowledgement tells of so many ticks before its own. */
enum { MADE = 1, IS_REPAIR = 2, ARRIVED = 4 };

/* With a tick of one byte, and of ten. */
enum { SHORTEST_ACKNOWLEDGEMENT = 23, LONGEST_ACKNOWLEDGEMENT = 32 };

void orr_flights_init(orr_flights *flights, const orr_flight_plan *plan, uint32_t session)
{
    *flights = (orr_flights){session, .needs_repair = true, .resolved = plan->round};
}

static void resolve_next(orr_flights *flights, bool has_arrived)
{
    const uint64_t round = ++flights->resolved;
    uint8_t *state = &flights->states[round % ORR_FLIGHTS];
    if (has_arrived && (*state & MADE)) {
        *state |= ARRIVED;
        flights->keeps_repairing &= !(*state & IS_REPAIR);
        flights->known =
            (*state & IS_REPAIR) || flights->known == round - 1 ? round : flights->known;
    } else {
        flights->lost += (*state & MADE) != 0;
        /* A later repair that is under way makes up for this one too. */
        flights->needs_repair |= round >= flights->repaired;
        flights->keeps_repairing |= round == flights->repaired;
    }
}

static uint64_t age_of(const orr_flight_plan *plan, uint64_t tick)
{
    return plan->ticks[plan->round % ORR_FLIGHTS] - tick;
}

/* Whether the oldest packet is nearly too old for the next acknowledgement to tell of. To wait for
 * that would starve a client that sends few. The wait varies, so that what is sent again cannot
 * fall into step with them, and be just too old or too new each time. */
static bool is_overdue(const orr_flights *flights, const orr_flight_plan *plan)
{
    const uint64_t wait = WINDOW - (flights->acknowledged_tick * 0x9e3779b97f4a7c15u >> 59);
    return flights->acknowledged_tick != 0 && flights->resolved < plan->round &&
           age_of(plan, plan->ticks[(flights->resolved + 1) % ORR_FLIGHTS]) >
               wait + flights->round_trip;
}

void orr_flights_begin(orr_flights *flights, const orr_flight_plan *plan)
{
    const uint64_t round = plan->round + 1;
    while (round - flights->resolved >= ORR_FLIGHTS || is_overdue(flights, plan)) {
        resolve_next(flights, false);
    }
    flights->needs_repair |=
        flights->keeps_repairing || !(flights->states[(round - 1) % ORR_FLIGHTS] & MADE);
    flights->states[round % ORR_FLIGHTS] = 0;
}

void orr_flights_send(orr_flights *flights, uint64_t round, bool is_repair)
{
    flights->states[round % ORR_FLIGHTS] = is_repair ? MADE | IS_REPAIR : MADE;
    flights->repaired = is_repair ? round : flights->repaired;
    flights->needs_repair = false;
}

bool orr_flight_has_arrived(const orr_flights *flights, uint64_t round, uint64_t now)
{
    ORR_ASSERT(round <= flights->resolved);
    return now - round < ORR_FLIGHTS && (flights->states[round % ORR_FLIGHTS] & ARRIVED);
}

typedef struct acknowledgement {
    uint32_t schema_hash;
    uint32_t session;
    uint64_t tick;
    uint64_t earlier;
} acknowledgement;

static orr_status parse(const orr_flight_plan *plan, const uint8_t *bytes, size_t size,
                        acknowledgement *parsed)
{
    if (size < 2 || bytes[0] != 'A' || bytes[1] == 0) {
        return ORR_FAIL(ORR_CORRUPT, "these %zu bytes are not an acknowledgement", size);
    }
    if (bytes[1] > ORR_WIRE_VERSION) {
        return ORR_FAIL(ORR_NEWER_FORMAT,
                        "the acknowledgement has wire format %u, and this release has %d", bytes[1],
                        ORR_WIRE_VERSION);
    }
    if (size < SHORTEST_ACKNOWLEDGEMENT || size > LONGEST_ACKNOWLEDGEMENT) {
        return ORR_FAIL(ORR_CORRUPT, "an acknowledgement has %d to %d bytes, not %zu",
                        SHORTEST_ACKNOWLEDGEMENT, LONGEST_ACKNOWLEDGEMENT, size);
    }
    orr_byte_reader in = {bytes + 2, size - 2, false};
    parsed->schema_hash = orr_take_u32(&in);
    parsed->session = orr_take_u32(&in);
    parsed->tick = orr_take_varint_of(&in, 64);
    parsed->earlier = orr_take_u64(&in);
    const uint32_t check = orr_take_u32(&in);
    if (in.overrun || in.left > 0 ||
        check != orr_crc32c(plan->vector_path, bytes, size - ORR_CHECK_BYTES)) {
        return ORR_FAIL(ORR_CORRUPT, "the acknowledgement is cut or damaged");
    }
    return ORR_OK;
}

static orr_status check_origin(const orr_flights *flights, const orr_flight_plan *plan,
                               const acknowledgement *parsed)
{
    if (parsed->session != flights->session) {
        return ORR_FAIL(ORR_DIVERGED, "the acknowledgement is of session %u, and the client has %u",
                        parsed->session, flights->session);
    }
    if (parsed->schema_hash != plan->schema_hash) {
        return ORR_FAIL(ORR_SCHEMA, "the client has another schema: its hash is %08x, not %08x",
                        parsed->schema_hash, plan->schema_hash);
    }
    return ORR_OK;
}

static orr_status resolve_up_to(orr_flights *flights, const orr_flight_plan *plan,
                                const acknowledgement *parsed)
{
    uint64_t newest = flights->resolved + 1;
    while (newest <= plan->round && plan->ticks[newest % ORR_FLIGHTS] != parsed->tick) {
        newest++;
    }
    if (newest > plan->round || !(flights->states[newest % ORR_FLIGHTS] & MADE)) {
        return ORR_FAIL(ORR_CORRUPT,
                        "the acknowledgement names tick %" PRIu64 ", which had no packet",
                        parsed->tick);
    }
    while (flights->resolved < newest) {
        const uint64_t age = parsed->tick - plan->ticks[(flights->resolved + 1) % ORR_FLIGHTS];
        resolve_next(flights, age == 0 || (age <= WINDOW && (parsed->earlier >> (age - 1) & 1)));
    }
    return ORR_OK;
}

orr_status orr_flights_acknowledge(orr_flights *flights, const orr_flight_plan *plan,
                                   const void *bytes, size_t size)
{
    acknowledgement parsed;
    ORR_TRY(parse(plan, bytes, size, &parsed));
    ORR_TRY(check_origin(flights, plan, &parsed));
    if (parsed.tick <= flights->acknowledged_tick) {
        return ORR_OK;
    }
    ORR_TRY(parsed.tick > plan->ticks[flights->resolved % ORR_FLIGHTS]
                ? resolve_up_to(flights, plan, &parsed)
                : ORR_OK);
    flights->acknowledged_tick = parsed.tick;
    flights->round_trip = age_of(plan, parsed.tick);
    return ORR_OK;
}

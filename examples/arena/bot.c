#include "bot.h"

#include "fail.h"

#include <math.h>
#include <string.h>

#define FULL_TURN 6.2831853F

bot bot_start(uint16_t server_port, weather conditions, uint64_t seed)
{
    bot self = {.link = link_open(conditions, ~seed), .server_port = server_port, .random = seed};
    self.heading = FULL_TURN * random_unit(&self.random);
    return self;
}

void bot_stop(bot *self)
{
    orr_decoder_destroy(self->decoder);
    link_close(&self->link);
}

/* Finding each component checks its size, so the copy's values are safe to read as our structs. */
static void take_welcome(bot *self, const uint8_t *bytes, size_t size)
{
    memcpy(&self->joined, bytes, sizeof(welcome));
    const orr_decoder_options options = ORR_DECODER_INIT(
        orr_decoder_options, .session = self->joined.session, .max_bytes = 4 << 20);
    orr_decoder_error error;
    if (orr_decoder_create(bytes + sizeof(welcome), size - sizeof(welcome), &options,
                           &self->decoder, &error) ||
        orr_decoder_find_component(self->decoder, "Body", sizeof(Body), &self->body, &error) ||
        orr_decoder_find_component(self->decoder, "Fighter", sizeof(Fighter), &self->fighter,
                                   &error) ||
        orr_decoder_find_component(self->decoder, "Crate", 0, &self->crate, &error)) {
        fail(error.message);
    }
}

/* This is where a game would make and remove sprites, and play sounds. A bot swerves when it is
 * hurt. */
static void react_to_changes(bot *self)
{
    size_t count;
    const orr_decoder_change *changes = orr_decoder_changes(self->decoder, &count);
    for (size_t at = 0; at < count; at++) {
        const orr_decoder_change *change = &changes[at];
        if (change->kind == ORR_DECODER_CHANGED && change->component == self->fighter &&
            change->entity == self->joined.fighter) {
            const Fighter *before = change->before, *after = change->after;
            self->heading += after->health < before->health ? FULL_TURN / 4 : 0;
        }
    }
}

/* A packet that is not applied needs nothing done: the server makes up for it. */
static void take_packet(bot *self, const uint8_t *bytes, size_t size)
{
    orr_decoder_error error;
    const orr_decoder_status status = orr_decoder_apply(self->decoder, bytes, size, &error);
    if (status == ORR_DECODER_OK) {
        self->applied++;
        react_to_changes(self);
    } else if (status == ORR_DECODER_IGNORED) {
        self->ignored++;
    } else {
        self->refused++;
        fprintf(stderr, "arena: %s\n", error.message);
    }
}

static void receive(bot *self)
{
    for (datagram message; link_receive(&self->link, &message);) {
        if (message.port != self->server_port) {
            continue;
        }
        if (message.bytes[0] == WELCOME && self->decoder == NULL &&
            message.size > sizeof(welcome)) {
            take_welcome(self, message.bytes + 1, message.size - 1);
        } else if (message.bytes[0] == PACKET && self->decoder != NULL) {
            take_packet(self, message.bytes + 1, message.size - 1);
        }
    }
}

/* Where the nearest other entity with the component is, or NULL if none is within `range`. */
static const float *nearest(const bot *self, const float *from, orr_decoder_component component,
                            float range)
{
    const float *found = NULL;
    size_t count;
    const orr_decoder_entity *entities = orr_decoder_entities(self->decoder, &count);
    for (size_t at = 0; at < count; at++) {
        const Body *body = orr_decoder_get(self->decoder, entities[at], self->body);
        if (body == NULL || entities[at] == self->joined.fighter ||
            !orr_decoder_has(self->decoder, entities[at], component)) {
            continue;
        }
        const float distance = hypotf(body->circle[0] - from[0], body->circle[1] - from[1]);
        if (distance < range) {
            range = distance;
            found = body->circle;
        }
    }
    return found;
}

/* It wanders, but turns back from the walls, and runs for a crate when its gun is empty. */
static void steer(bot *self, const float *here, bool is_empty)
{
    const float side = self->joined.side, middle[2] = {side / 2, side / 2};
    const float *goal = is_empty ? nearest(self, here, self->crate, INFINITY) : NULL;
    if (goal == NULL && (fminf(here[0], here[1]) < 2 || fmaxf(here[0], here[1]) > side - 2)) {
        goal = middle;
    }
    self->heading = goal != NULL ? atan2f(goal[1] - here[1], goal[0] - here[0])
                                 : self->heading + (random_unit(&self->random) - 0.5F) / 2;
}

/* It aims straight at what it sees, which by now is somewhere else on the server. */
static input decide(bot *self)
{
    input wish = {.sequence = ++self->sequence};
    const Body *body = orr_decoder_get(self->decoder, self->joined.fighter, self->body);
    const Fighter *me = orr_decoder_get(self->decoder, self->joined.fighter, self->fighter);
    if (body == NULL || me == NULL) {
        return wish;
    }
    steer(self, body->circle, me->ammunition == 0);
    wish.run[0] = cosf(self->heading);
    wish.run[1] = sinf(self->heading);

    const bool can_shoot = me->ammunition > 0 && self->sequence >= self->next_shot;
    const float *target = can_shoot ? nearest(self, body->circle, self->fighter, GUN_RANGE) : NULL;
    if (target != NULL) {
        wish.seen_tick = orr_decoder_tick(self->decoder);
        memcpy(wish.aim, target, sizeof wish.aim);
        self->next_shot =
            self->sequence + (uint64_t)(RELOAD_TICKS * (2 + random_unit(&self->random)));
    }
    return wish;
}

void bot_tick(bot *self)
{
    receive(self);
    datagram message;
    datagram_start(&message, self->server_port, self->decoder != NULL ? INPUT : JOIN);
    if (self->decoder != NULL) {
        const input wish = decide(self);
        uint8_t acknowledgement[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
        const size_t size = orr_decoder_acknowledge(self->decoder, acknowledgement);
        datagram_add(&message, &wish, sizeof wish);
        datagram_add(&message, acknowledgement, size);
    }
    link_send(&self->link, &message);
}

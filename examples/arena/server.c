#include "server.h"

#include <string.h>

/* When a packet is full, a player's own fighter counts this much more than another. */
enum { OWN_WEIGHT = 16 };

void server_start(server *host, size_t seats, uint32_t budget, weather conditions, uint64_t seed)
{
    *host = (server){.link = link_open(conditions, ~seed),
                     .budget = budget,
                     .seats = seats,
                     .players = allocated(calloc(seats, sizeof(player)))};
    world_open(&host->arena, seats, seed);
    must(orr_clients_create(host->arena.db, NULL, &host->clients));
}

void server_stop(server *host)
{
    orr_clients_destroy(host->clients);
    world_close(&host->arena);
    link_close(&host->link);
    free(host->players);
}

player *server_find(const server *host, uint16_t port)
{
    for (size_t at = 0; at < host->player_count; at++) {
        if (host->players[at].port == port) {
            return &host->players[at];
        }
    }
    return NULL;
}

static player *seat(server *host, uint16_t port)
{
    player *joiner = &host->players[host->player_count++];
    joiner->port = port;
    joiner->session = (uint32_t)host->player_count;
    joiner->fighter = world_add_fighter(&host->arena);
    const orr_observer_desc view =
        ORR_INIT(orr_observer_desc, .component = host->arena.body, .follow = joiner->fighter,
                 .enter_radius = ENTER_RADIUS, .leave_radius = LEAVE_RADIUS);
    const orr_client_desc desc = ORR_INIT(orr_client_desc, .view = &view, .budget = host->budget,
                                          .session = joiner->session);
    must(orr_client_create(host->clients, &desc, &joiner->client));
    must(orr_client_relate(joiner->client, joiner->fighter, ORR_OWNED, OWN_WEIGHT));
    return joiner;
}

/* It may be lost, so every JOIN gets one. */
static void send_welcome(server *host, const player *joiner)
{
    uint8_t description[MAX_DATAGRAM];
    size_t size;
    must(orr_describe_wire(host->arena.db, description, sizeof description, &size));
    datagram message;
    datagram_start(&message, joiner->port, WELCOME);
    datagram_add(&message, &(welcome){joiner->fighter, joiner->session, host->arena.side},
                 sizeof(welcome));
    datagram_add(&message, description, size);
    link_send(&host->link, &message);
}

static void take_input(player *sender, const uint8_t *bytes, size_t size)
{
    input wish;
    memcpy(&wish, bytes, sizeof wish);
    /* A bad acknowledgement is the client's fault, and can harm only that client. */
    if (size > sizeof wish &&
        orr_client_acknowledge(sender->client, bytes + sizeof wish, size - sizeof wish) != ORR_OK) {
        fprintf(stderr, "arena: player %u: %s\n", sender->session, orr_error_message());
    }
    if (wish.sequence > sender->wish.sequence) {
        sender->wish.sequence = wish.sequence;
        memcpy(sender->wish.run, wish.run, sizeof wish.run);
    }
    if (wish.seen_tick != 0) {
        sender->wish.seen_tick = wish.seen_tick;
        memcpy(sender->wish.aim, wish.aim, sizeof wish.aim);
    }
}

void server_receive(server *host)
{
    for (datagram message; link_receive(&host->link, &message);) {
        player *sender = server_find(host, message.port);
        if (message.bytes[0] == JOIN && (sender != NULL || host->player_count < host->seats)) {
            send_welcome(host, sender != NULL ? sender : seat(host, message.port));
        } else if (message.bytes[0] == INPUT && sender != NULL && message.size > sizeof(input)) {
            take_input(sender, message.bytes + 1, message.size - 1);
        }
    }
}

/* A player runs on until another input comes, but each shot is fired once. */
void server_simulate(server *host)
{
    const input stand_still = {0};
    orr_txn *txn;
    must(orr_txn_begin(host->arena.db, NULL, &txn));
    for (player *one = host->players; one < host->players + host->player_count; one++) {
        world_obey(&host->arena, txn, one->fighter, host->is_over ? &stand_still : &one->wish);
        one->wish.seen_tick = 0;
    }
    must(orr_txn_commit(txn, NULL));
    must(orr_frame(host->arena.db, 1.0 / TICKS_A_SECOND, NULL));
}

void server_make_packets(server *host)
{
    must(orr_clients_update(host->clients));
}

void server_send(server *host)
{
    for (player *one = host->players; one < host->players + host->player_count; one++) {
        one->packet = ORR_INIT(orr_packet);
        must(orr_client_packet(one->client, &one->packet));
        if (one->packet.size == 0) {
            continue;
        }
        datagram message;
        datagram_start(&message, one->port, PACKET);
        datagram_add(&message, one->packet.bytes, one->packet.size);
        link_send(&host->link, &message);
        one->packets++;
        one->bytes += one->packet.size;
        one->largest = one->packet.size > one->largest ? one->packet.size : one->largest;
    }
}

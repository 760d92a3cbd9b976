#include "link.h"

#include "fail.h"
#include "game.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct held {
    double due;
    datagram message;
};

void datagram_start(datagram *message, uint16_t port, uint8_t kind)
{
    message->port = port;
    message->bytes[0] = kind;
    message->size = 1;
}

void datagram_add(datagram *message, const void *bytes, size_t size)
{
    if (size > MAX_DATAGRAM - message->size) {
        fail("a message does not fit a datagram");
    }
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

udp_link link_open(weather conditions, uint64_t seed)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    const int made = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    if (made < 0 || bind(made, (struct sockaddr *)&address, size) != 0 ||
        getsockname(made, (struct sockaddr *)&address, &size) != 0) {
        fail_with_errno("arena: cannot open a socket, and each bot needs one");
    }
    return (udp_link){
        .socket = made, .port = ntohs(address.sin_port), .weather = conditions, .random = seed};
}

void link_close(udp_link *link)
{
    close(link->socket);
    free(link->held);
}

/* What the system has no room for is one more loss. */
static void transmit(const udp_link *link, const datagram *message)
{
    const struct sockaddr_in to = loopback(message->port);
    if (sendto(link->socket, message->bytes, message->size, 0, (const struct sockaddr *)&to,
               sizeof to) < 0 &&
        errno != EAGAIN && errno != ENOBUFS) {
        fail_with_errno("arena: cannot send");
    }
}

void link_send(udp_link *link, const datagram *message)
{
    if (random_unit(&link->random) < link->weather.loss) {
        return;
    }
    const double delay = link->weather.delay + link->weather.jitter * random_unit(&link->random);
    if (delay == 0) {
        transmit(link, message);
        return;
    }
    if (link->held_count == link->held_capacity) {
        link->held_capacity = 2 * link->held_capacity + 4;
        link->held = allocated(realloc(link->held, link->held_capacity * sizeof *link->held));
    }
    link->held[link->held_count++] = (struct held){link->now + delay, *message};
}

void link_advance(udp_link *link, double now)
{
    size_t kept = 0;
    for (size_t at = 0; at < link->held_count; at++) {
        if (link->held[at].due <= now) {
            transmit(link, &link->held[at].message);
        } else {
            link->held[kept++] = link->held[at];
        }
    }
    link->held_count = kept;
    link->now = now;
}

bool link_receive(udp_link *link, datagram *message)
{
    for (;;) {
        struct sockaddr_in from = {0};
        const ssize_t size = recvfrom(link->socket, message->bytes, sizeof message->bytes, 0,
                                      (struct sockaddr *)&from, &(socklen_t){sizeof from});
        if (size < 0 && errno != EAGAIN) {
            fail_with_errno("arena: cannot receive");
        }
        if (size != 0) {
            message->port = ntohs(from.sin_port);
            message->size = size > 0 ? (size_t)size : 0;
            return size > 0;
        }
    }
}

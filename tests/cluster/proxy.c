#include "tests/cluster/proxy.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_LINKS = 128, MAX_STATEMENTS = 128, READ_BYTES = 65536, HEADER_BYTES = 5 };

/* One end of a connection, and what it has said. sent <= passed <= size. */
typedef struct end {
    int socket;
    bool has_closed;
    char *bytes;
    size_t capacity;
    size_t size;
    size_t passed; /* Whole messages that may go to the other end. */
    size_t sent;
} end;

typedef struct link_state {
    end client, server;
    bool has_started; /* The first message has no type. */
    bool is_dead;     /* The thread is to close it. */
    bool is_held;
    proxy_fault fault; /* That the request under way is to meet. */
    size_t unanswered; /* Requests for which ReadyForQuery has not come. */
    size_t statement_count;
    char *statements[MAX_STATEMENTS]; /* Each is a name and then its SQL. */
} link_state;

struct test_proxy {
    test_address address, server;
    int listener, bell;
    pthread_t thread;
    pthread_mutex_t mutex; /* For all that follows. */
    bool is_stopping;
    proxy_mode mode, then;
    proxy_fault fault;
    bool has_struck;
    char words[128];
    size_t skip;
    size_t link_count;
    link_state *links[MAX_LINKS];
};

static void kill_link(link_state *link)
{
    link->is_dead = true;
    shutdown(link->client.socket, SHUT_RDWR);
    shutdown(link->server.socket, SHUT_RDWR);
}

static void free_link(link_state *link)
{
    kill_link(link); /* A forked child may have the sockets too. */
    close(link->client.socket);
    close(link->server.socket);
    free(link->client.bytes);
    free(link->server.bytes);
    for (size_t at = 0; at < link->statement_count; at++) {
        free(link->statements[at]);
    }
    free(link);
}

static void set_mode(test_proxy *proxy, proxy_mode mode)
{
    if (mode == PROXY_CUT || (proxy->mode == PROXY_BLACK_HOLE && mode != PROXY_BLACK_HOLE)) {
        for (size_t at = 0; at < proxy->link_count; at++) {
            if (!proxy->links[at]->is_held) {
                kill_link(proxy->links[at]);
            } else {
                shutdown(proxy->links[at]->client.socket, SHUT_RDWR);
            }
        }
    }
    proxy->mode = mode;
}

static void strike(test_proxy *proxy, link_state *link)
{
    if (link->fault == PROXY_DROP_BEFORE || link->fault == PROXY_DROP_AFTER) {
        kill_link(link);
    } else {
        link->is_held = true;
    }
    link->fault = PROXY_NO_FAULT;
    proxy->has_struck = true;
    set_mode(proxy, proxy->then);
}

/* The protocol */

/* Of the next message that has not been passed, or 0 if not all of it has come. */
static size_t message_size(const end *from, bool has_type)
{
    const size_t have = from->size - from->passed;
    if (have < HEADER_BYTES) {
        return 0;
    }
    uint32_t length;
    memcpy(&length, from->bytes + from->passed + has_type, sizeof length);
    const size_t size = be32toh(length) + (size_t)has_type;
    return size <= have ? size : 0;
}

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static char **statement_named(link_state *link, const char *name)
{
    size_t at = 0;
    while (at < link->statement_count && strcmp(link->statements[at], name) != 0) {
        at++;
    }
    EXPECT(at < MAX_STATEMENTS);
    return &link->statements[at];
}

static void note_parse(link_state *link, const char *body)
{
    char **statement = statement_named(link, body);
    link->statement_count += *statement == NULL;
    const size_t size = (size_t)(after(after(body)) - body);
    free(*statement);
    *statement = malloc(size);
    EXPECT(*statement != NULL);
    memcpy(*statement, body, size);
}

/* The SQL that a Query or a Bind runs. NULL for any other message. */
static const char *sql_of(link_state *link, char type, const char *body)
{
    if (type != 'B') {
        return type == 'Q' ? body : NULL;
    }
    const char *statement = *statement_named(link, after(body));
    return statement != NULL ? after(statement) : NULL;
}

/* Gives whether the message may pass. */
static bool judge_request(test_proxy *proxy, link_state *link, char type, const char *body)
{
    if (type == 'P') {
        note_parse(link, body);
    }
    const char *sql = sql_of(link, type, body);
    const bool can_strike = proxy->fault != PROXY_NO_FAULT && link->fault == PROXY_NO_FAULT &&
                            (type == 'B' || proxy->fault != PROXY_HOLD_SYNC);
    if (can_strike && sql != NULL && strstr(sql, proxy->words) != NULL && proxy->skip-- == 0) {
        link->fault = proxy->fault;
        proxy->fault = PROXY_NO_FAULT;
    }
    if (link->fault == PROXY_DROP_BEFORE || link->fault == PROXY_HOLD_BEFORE ||
        (link->fault == PROXY_HOLD_SYNC && type == 'S')) {
        strike(proxy, link);
        return false;
    }
    link->unanswered += type == 'S' || type == 'Q';
    return true;
}

static void pass_requests(test_proxy *proxy, link_state *link)
{
    end *client = &link->client;
    for (size_t size; !link->is_held && (size = message_size(client, link->has_started)) > 0;) {
        const char *message = client->bytes + client->passed;
        if (!link->has_started) {
            link->has_started = true;
            link->unanswered = 1;
        } else if (!judge_request(proxy, link, message[0], message + HEADER_BYTES)) {
            return;
        }
        client->passed += size;
    }
}

static void pass_answers(test_proxy *proxy, link_state *link)
{
    end *server = &link->server;
    for (size_t size; (size = message_size(server, true)) > 0;) {
        const bool is_ready = server->bytes[server->passed] == 'Z';
        server->passed += size;
        link->unanswered -= is_ready;
        if (link->fault == PROXY_DROP_AFTER) {
            server->sent = server->passed;
            if (is_ready && link->unanswered == 0) {
                strike(proxy, link);
            }
        }
    }
}

/* Sockets */

static void receive(end *from)
{
    while (!from->has_closed) {
        if (from->capacity - from->size < READ_BYTES) {
            from->capacity = 2 * from->capacity + READ_BYTES;
            char *larger = realloc(from->bytes, from->capacity);
            EXPECT(larger != NULL);
            from->bytes = larger;
        }
        const ssize_t got = recv(from->socket, from->bytes + from->size, READ_BYTES, MSG_DONTWAIT);
        if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
            return;
        }
        from->has_closed = got <= 0;
        from->size += got > 0 ? (size_t)got : 0;
    }
}

static void forward(end *from, const end *to)
{
    if (from->sent < from->passed) {
        const ssize_t put = send(to->socket, from->bytes + from->sent, from->passed - from->sent,
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
        if (put >= 0) {
            from->sent += (size_t)put;
        } else if (errno != EAGAIN && errno != EINTR) {
            from->sent = from->passed;
        }
    }
    if (from->sent == from->size) {
        from->sent = from->passed = from->size = 0;
    }
}

static void serve_link(test_proxy *proxy, link_state *link)
{
    receive(&link->client);
    receive(&link->server);
    if (proxy->mode != PROXY_OPEN || link->is_dead) {
        return;
    }
    pass_requests(proxy, link);
    pass_answers(proxy, link);
    forward(&link->client, &link->server);
    forward(&link->server, &link->client);
    /* The server is left to finish what it has been sent, and then closes its own end. */
    if (link->client.has_closed && !link->is_held && link->client.sent == link->client.passed) {
        shutdown(link->server.socket, SHUT_WR);
    }
    if (link->server.has_closed && link->server.sent == link->server.passed) {
        kill_link(link);
    }
}

static struct sockaddr_un socket_name(const test_address *address)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    EXPECT(snprintf(name.sun_path, sizeof name.sun_path, "%s/.s.PGSQL.%d", address->folder,
                    POSTGRES_PORT) < (int)sizeof name.sun_path);
    return name;
}

static int new_socket(void)
{
    const int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    EXPECT(made >= 0);
    return made;
}

static void accept_link(test_proxy *proxy)
{
    const int client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0) {
        return;
    }
    link_state *link = calloc(1, sizeof *link);
    EXPECT(link != NULL);
    link->client.socket = client;
    link->server.socket = new_socket();
    const struct sockaddr_un name = socket_name(&proxy->server);
    if (proxy->mode == PROXY_CUT || proxy->link_count == MAX_LINKS ||
        connect(link->server.socket, (const struct sockaddr *)&name, sizeof name) != 0) {
        free_link(link);
        return;
    }
    proxy->links[proxy->link_count++] = link;
}

static struct pollfd watch(const test_proxy *proxy, const end *own, const end *other)
{
    const bool has_output = proxy->mode == PROXY_OPEN && other->sent < other->passed;
    const short events = (short)((own->has_closed ? 0 : POLLIN) | (has_output ? POLLOUT : 0));
    return (struct pollfd){.fd = events != 0 ? own->socket : -1, .events = events};
}

static void *serve(void *argument)
{
    test_proxy *proxy = argument;
    pthread_mutex_lock(&proxy->mutex);
    while (!proxy->is_stopping) {
        struct pollfd watched[2 + 2 * MAX_LINKS] = {{.fd = proxy->listener, .events = POLLIN},
                                                    {.fd = proxy->bell, .events = POLLIN}};
        size_t count = 2;
        accept_link(proxy);
        for (size_t at = proxy->link_count; at-- > 0;) {
            link_state *link = proxy->links[at];
            serve_link(proxy, link);
            if (link->is_dead) {
                free_link(link);
                proxy->links[at] = proxy->links[--proxy->link_count];
            } else {
                watched[count++] = watch(proxy, &link->client, &link->server);
                watched[count++] = watch(proxy, &link->server, &link->client);
            }
        }
        pthread_mutex_unlock(&proxy->mutex);
        poll(watched, count, -1);
        eventfd_t rings;
        eventfd_read(proxy->bell, &rings);
        pthread_mutex_lock(&proxy->mutex);
    }
    pthread_mutex_unlock(&proxy->mutex);
    return NULL;
}

/* The test's side */

static void unlock_and_ring(test_proxy *proxy)
{
    pthread_mutex_unlock(&proxy->mutex);
    eventfd_write(proxy->bell, 1);
}

test_proxy *proxy_start(const test_address *server)
{
    test_proxy *proxy = calloc(1, sizeof *proxy);
    EXPECT(proxy != NULL);
    proxy->server = *server;
    proxy->address = postgres_new_address();
    proxy->listener = new_socket();
    proxy->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    const struct sockaddr_un name = socket_name(&proxy->address);
    EXPECT(bind(proxy->listener, (const struct sockaddr *)&name, sizeof name) == 0);
    EXPECT(proxy->bell >= 0 && listen(proxy->listener, MAX_LINKS) == 0);
    pthread_mutex_init(&proxy->mutex, NULL);
    EXPECT(pthread_create(&proxy->thread, NULL, serve, proxy) == 0);
    return proxy;
}

void proxy_stop(test_proxy *proxy)
{
    pthread_mutex_lock(&proxy->mutex);
    proxy->is_stopping = true;
    unlock_and_ring(proxy);
    pthread_join(proxy->thread, NULL);
    for (size_t at = 0; at < proxy->link_count; at++) {
        free_link(proxy->links[at]);
    }
    close(proxy->listener);
    close(proxy->bell);
    pthread_mutex_destroy(&proxy->mutex);
    test_remove(proxy->address.folder);
    free(proxy);
}

const test_address *proxy_address(const test_proxy *proxy)
{
    return &proxy->address;
}

void proxy_set(test_proxy *proxy, proxy_mode mode)
{
    pthread_mutex_lock(&proxy->mutex);
    set_mode(proxy, mode);
    unlock_and_ring(proxy);
}

void proxy_plan(test_proxy *proxy, proxy_fault fault, const char *words, size_t skip,
                proxy_mode then)
{
    pthread_mutex_lock(&proxy->mutex);
    proxy->fault = fault;
    snprintf(proxy->words, sizeof proxy->words, "%s", words);
    proxy->skip = skip;
    proxy->then = then;
    proxy->has_struck = false;
    pthread_mutex_unlock(&proxy->mutex);
}

bool proxy_struck(test_proxy *proxy)
{
    pthread_mutex_lock(&proxy->mutex);
    const bool has_struck = proxy->has_struck;
    pthread_mutex_unlock(&proxy->mutex);
    return has_struck;
}

void proxy_release(test_proxy *proxy)
{
    pthread_mutex_lock(&proxy->mutex);
    for (size_t at = 0; at < proxy->link_count; at++) {
        proxy->links[at]->is_held = false;
    }
    unlock_and_ring(proxy);
}

size_t proxy_connections(test_proxy *proxy)
{
    pthread_mutex_lock(&proxy->mutex);
    const size_t count = proxy->link_count;
    pthread_mutex_unlock(&proxy->mutex);
    return count;
}

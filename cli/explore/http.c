#include "cli/explore/http.h"

#include "cli/text/failure.h"
#include "cli/text/unicode.h"

#include <errno.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 256,
    IDLE_SECONDS = 15,
    MOST_REQUEST_BYTES = 512 << 10, /* The address and the headers. */
    STACK_BYTES = 8 << 20           /* SQLite recurses over an expression. */
};

static const char *const HEADERS[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"}};

const char *exchange_word(const exchange *asked, const char *name)
{
    return MHD_lookup_connection_value(asked->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool exchange_is_abandoned(const exchange *asked)
{
    struct pollfd socket = {
        MHD_get_connection_info(asked->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        POLLRDHUP, 0};
    return poll(&socket, 1, 0) > 0;
}

void exchange_fail(exchange *asked, unsigned status)
{
    asked->status = status;
    asked->content_type = "text/plain; charset=utf-8";
    buffer_cut(&asked->body, 0);
    buffer_add_text(&asked->body, failure_message());
}

/* Letting in */

static const char *header_of(const exchange *asked, const char *name)
{
    return MHD_lookup_connection_value(asked->connection, MHD_HEADER_KIND, name);
}

/* A page elsewhere can make a browser call here, even under that page's own name, but cannot choose
 * these headers. */
static bool is_ours(const http_server *server, const char *scheme, const char *given)
{
    static const char *const hosts[] = {"127.0.0.1", "localhost"};
    for (size_t at = 0; given != NULL && at < COUNT_OF(hosts); at++) {
        char own[32];
        snprintf(own, sizeof own, "%s%s:%u", scheme, hosts[at], server->port);
        /* A browser leaves out the usual port. */
        if (server->port == 80) {
            *strrchr(own, ':') = '\0';
        }
        if (strcasecmp(given, own) == 0) {
            return true;
        }
    }
    return false;
}

/* Takes as long however much of the token is right. Gives what follows it, or NULL. */
static const char *after_token(const http_server *server, const char *path)
{
    const size_t length = strlen(server->root);
    unsigned differences = strlen(path) < length;
    for (size_t at = 0; at < length && path[at] != '\0'; at++) {
        differences |= (unsigned char)(path[at] ^ server->root[at]);
    }
    return differences == 0 && (path[length] == '/' || path[length] == '\0') ? path + length : NULL;
}

static enum MHD_Result check_word(void *context, enum MHD_ValueKind kind, const char *name,
                                  size_t name_size, const char *word, size_t size)
{
    (void)kind, (void)name, (void)name_size;
    *(bool *)context &= word == NULL || (strlen(word) == size && utf8_is_valid(word, size));
    return MHD_YES;
}

/* Gives the status of the refusal, or 0. */
static unsigned refusal_of(const http_server *server, const exchange *asked, const char *method,
                           const char *rest)
{
    const char *origin = header_of(asked, "Origin"), *length = header_of(asked, "Content-Length");
    bool is_text = true;
    if (!is_ours(server, "", header_of(asked, "Host")) ||
        (origin != NULL && !is_ours(server, "http://", origin))) {
        failure_set("the explorer answers only its own page, at 127.0.0.1:%u", server->port);
        return MHD_HTTP_FORBIDDEN;
    }
    if (rest == NULL) {
        failure_set("this address lacks the explorer's token; open the one that it printed when it "
                    "last started");
        return MHD_HTTP_FORBIDDEN;
    }
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        failure_set("the explorer only reads");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (header_of(asked, "Transfer-Encoding") != NULL ||
        (length != NULL && strcmp(length, "0") != 0)) {
        failure_set("a request has no body");
        return MHD_HTTP_CONTENT_TOO_LARGE;
    }
    MHD_get_connection_values_n(asked->connection, MHD_GET_ARGUMENT_KIND, check_word, &is_text);
    if (!is_text) {
        failure_set("a parameter is not UTF-8 text");
        return MHD_HTTP_BAD_REQUEST;
    }
    return 0;
}

/* Answering */

static enum MHD_Result send_answer(const http_server *server, exchange *asked)
{
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
        asked->body.length, asked->body.bytes, free);
    if (response == NULL) {
        buffer_free(&asked->body);
        return MHD_NO;
    }
    bool ok = MHD_add_response_header(response, "Content-Type", asked->content_type) == MHD_YES;
    for (size_t at = 0; at < COUNT_OF(HEADERS); at++) {
        ok &= MHD_add_response_header(response, HEADERS[at][0], HEADERS[at][1]) == MHD_YES;
    }
    if (asked->status == MHD_HTTP_FOUND) {
        ok &= MHD_add_response_header(response, "Location", server->address) == MHD_YES;
    }
    ok = ok && MHD_queue_response(asked->connection, asked->status, response) == MHD_YES;
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

static enum MHD_Result take_request(void *context, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *upload, size_t *upload_size, void **has_begun)
{
    (void)version, (void)upload, (void)upload_size;
    const http_server *server = context;
    exchange asked = {connection, .status = HTTP_OK, .content_type = "application/json"};
    const char *rest = after_token(server, path);
    const unsigned refusal = refusal_of(server, &asked, method, rest);
    /* An answer to the first call reads no body and closes the connection. */
    if (refusal != 0) {
        exchange_fail(&asked, refusal);
    } else if (*has_begun == NULL) {
        *has_begun = connection;
        return MHD_YES;
    } else if (rest[0] != '/') {
        /* The page's own addresses are relative to that slash. */
        asked.status = MHD_HTTP_FOUND;
    } else {
        asked.name = rest + 1;
        server->handle(server->context, &asked);
    }
    return send_answer(server, &asked);
}

/* Listening */

static bool make_token(http_server *server)
{
    unsigned char bytes[TOKEN_BYTES];
    TRY(getrandom(bytes, sizeof bytes, 0) == sizeof bytes || FAIL_SYSTEM("make", "a token"));
    server->root[0] = '/';
    for (size_t at = 0; at < sizeof bytes; at++) {
        snprintf(server->root + 1 + 2 * at, 3, "%02x", bytes[at]);
    }
    return true;
}

/* The library could do this, but would not say why it failed. */
static bool listen_on(int listener, uint16_t *port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        return errno == EADDRINUSE
                   ? FAIL("port %u is taken; name another, or none for a free one", *port)
                   : FAIL_SYSTEM("listen on", "127.0.0.1") || FAIL_IN("port %u", *port);
    }
    *port = ntohs(address.sin_port);
    return true;
}

bool http_start(http_server *server, uint16_t port, http_handler *handle, void *context)
{
    *server = (http_server){.handle = handle, .context = context, .port = port};
    TRY(make_token(server));
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!listen_on(listener, &server->port)) {
        close(listener);
        return false;
    }
    snprintf(server->address, sizeof server->address, "http://127.0.0.1:%u%s/", server->port,
             server->root);
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, take_request, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MOST_REQUEST_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
        MHD_OPTION_END);
    /* clang-format on */
    return server->daemon != NULL || FAIL("libmicrohttpd could not start");
}

void http_stop(http_server *server)
{
    MHD_stop_daemon(server->daemon);
}

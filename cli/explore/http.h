/* An HTTP server on loopback that lets in only those who have its token. Knows nothing of worlds.
 *
 * Each connection has a thread, so a slow answer or a stalled client holds up no other. */
#ifndef CLI_EXPLORE_HTTP_H
#define CLI_EXPLORE_HTTP_H

#include "cli/text/memory.h"

#include <stdint.h>

enum { HTTP_OK = 200, HTTP_BAD_REQUEST = 400, HTTP_NOT_FOUND = 404, HTTP_UNAVAILABLE = 503 };

/* A GET that has been let in, and its answer. */
typedef struct exchange {
    struct MHD_Connection *connection;
    const char *name; /* Its path, after the token and a slash. */
    unsigned status;  /* This and the next start as HTTP_OK and JSON. */
    const char *content_type;
    buffer body;
} exchange;

/* A parameter, which is UTF-8, or NULL if it was not given. */
const char *exchange_word(const exchange *asked, const char *name);

/* Whether the client has closed the connection, as a browser does to cancel. */
bool exchange_is_abandoned(const exchange *asked);

/* Replaces the answer with the thread's failure. */
void exchange_fail(exchange *asked, unsigned status);

typedef void http_handler(void *context, exchange *asked);

enum { TOKEN_BYTES = 16 };

typedef struct http_server {
    struct MHD_Daemon *daemon;
    http_handler *handle;
    void *context;
    uint16_t port;
    char root[2 * TOKEN_BYTES + 2]; /* A slash, and the token. */
    char address[80];
} http_server;

/* The server must not move. After a failure there is nothing to stop. */
bool http_start(http_server *server, uint16_t port, http_handler *handle, void *context);

/* Waits for the handlers that are running. */
void http_stop(http_server *server);

#endif

/* Runs the explorer on the test's `world`, and talks to it over a plain socket. A test that fails
 * takes its explorer with it. */
#ifndef ORR_TESTS_CLI_EXPLORE_CLIENT_H
#define ORR_TESTS_CLI_EXPLORE_CLIENT_H

#include "tests/cli/driver.h"

#include <sys/types.h>

typedef struct running_explorer {
    pid_t process;
    unsigned port;
    char token[64];
} running_explorer;

extern running_explorer site;

/* Starts `orrery world --explore`, with `port` after it unless that is NULL. */
void start_explorer(const char *port);

/* It must exit 0 at the signal, with nothing from a sanitizer. */
void stop_explorer(int signal_number);

/* Its texts last until the next reply. */
typedef struct reply {
    int status;
    const char *headers;
    const char *body;
    const void *binary; /* What follows the JSON in the body, aligned. */
} reply;

/* Gives the socket, or -1. */
int connect_to(const char *address);

/* Sends those bytes on a new connection. */
int send_raw(const char *request);

/* A GET as the page would make it, but that a space in `path` is escaped here. */
int send_get(const char *path);

/* Reads until the explorer closes the connection. */
reply receive(int connection);

#define GET(...) receive(send_get(text_of(__VA_ARGS__)))

void expect_reply(reply got, int status, const char *words, const char *file, int line);

/* `words` are in the body, with backquotes for double quotes. */
#define EXPECT_REPLY(got, status, words) expect_reply(got, status, words, __FILE__, __LINE__)

/* The number, quoted or not, of the first member of that name. */
double number_in(const char *json, const char *key);

#endif

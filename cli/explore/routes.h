/* From a request's name to a file of the page, or to an answer about the world. */
#ifndef CLI_EXPLORE_ROUTES_H
#define CLI_EXPLORE_ROUTES_H

#include "cli/explore/copies.h"
#include "cli/explore/request.h"

#include <stdatomic.h>

/* What all requests share. */
typedef struct explorer {
    const char *path;
    copies worlds;
    samples health;
    atomic_size_t slow_requests;
} explorer;

/* Its context is an explorer. */
http_handler answer_request;

#endif

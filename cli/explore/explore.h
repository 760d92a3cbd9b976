/* orrery DATABASE --explore */
#ifndef CLI_EXPLORE_EXPLORE_H
#define CLI_EXPLORE_EXPLORE_H

#include <stdbool.h>
#include <stdint.h>

/* Prints the page's address, and serves it until SIGINT or SIGTERM. Port 0 takes a free one. Call
 * it before any thread starts. */
bool explore(const char *path, uint16_t port);

#endif

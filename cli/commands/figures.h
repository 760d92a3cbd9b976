/* A server's figures, for a monitor that should not load the world. */
#ifndef CLI_COMMANDS_FIGURES_H
#define CLI_COMMANDS_FIGURES_H

#include "cli/commands/commands.h"

/* Prints those of the folder `path` in Prometheus's text format. */
bool print_prometheus(const char *path, FILE *file);

/* "live", "silent" or "stopped". */
const char *server_state_name(const orr_figures *figures);

#endif

/* `watch SECONDS COMMAND`. The rest of its line is another line, so it has no words to sort out. */
#ifndef CLI_COMMANDS_WATCH_H
#define CLI_COMMANDS_WATCH_H

#include "cli/session/session.h"

typedef bool line_fn(session *shell, const char *line);

/* The COMMAND of a line that starts with `watch`, which may be empty; or NULL for any other. */
const char *watched_in(const char *line);

/* Runs the line's COMMAND until it fails, Ctrl-C is pressed or the output has no reader. The last
 * two are no failure, but they end a script. With `needs_world`, a reader refreshes each round. */
bool watch(session *shell, const char *line, bool needs_world, line_fn *run);

#endif

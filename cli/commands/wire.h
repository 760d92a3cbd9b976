/* What a client is built from: the description of what is sent, as a file or in a C header. */
#ifndef CLI_COMMANDS_WIRE_H
#define CLI_COMMANDS_WIRE_H

#include "cli/session/session.h"

/* schema header --client. `prefix` is a C identifier. */
bool put_client_header(session *shell, const char *prefix);

#endif

/* Where commands come from. Each function prints its own failures, and gives whether the shell
 * should exit with 0. */
#ifndef CLI_CONSOLE_CONSOLE_H
#define CLI_CONSOLE_CONSOLE_H

#include "cli/session/session.h"

/* Both stop at the first failure, and fail if they end inside a transaction. */
bool run_script(session *shell, FILE *script);
bool run_commands(session *shell, char *const *commands, size_t count);

/* Prompts until the user leaves. */
bool run_terminal(session *shell);

/* Lists what could stand at the end of `line`, in order. Gives the length of the part of a word
 * that they all start with. */
size_t complete_line(const session *shell, const char *line, word_list *choices);

#endif

/* What a file's name tells. */
#ifndef CLI_TEXT_PATH_H
#define CLI_TEXT_PATH_H

#include <stdbool.h>

/* `extension` has its dot, and case does not count. */
bool has_extension(const char *path, const char *extension);

#endif

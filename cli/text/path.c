#include "cli/text/path.h"

#include <string.h>
#include <strings.h>

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot != NULL && strcasecmp(dot, extension) == 0;
}

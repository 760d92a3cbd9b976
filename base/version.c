#include <orrery/common.h>

#define TEXT(number) #number
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *orr_version(void)
{
    return DOTTED(ORR_VERSION_MAJOR, ORR_VERSION_MINOR, ORR_VERSION_PATCH);
}

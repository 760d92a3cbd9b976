#include "base/quota.h"

#include "base/compiler.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One hierarchy of groups that can limit CPU time. */
typedef struct hierarchy {
    const char *root;
    bool is_unified;      /* Version 2. */
    char group[PATH_MAX]; /* The process's, from the top of the hierarchy. */
} hierarchy;

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    const int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length > 0 && (size_t)length < sizeof path ? fopen(path, "re") : NULL;
}

static bool lists_cpu(char *names)
{
    for (const char *name; (name = strsep(&names, ",")) != NULL;) {
        if (strcmp(name, "cpu") == 0) {
            return true;
        }
    }
    return false;
}

/* The first two numbers of a file, with 0 for any that it lacks. */
static void read_numbers(const char *folder, const char *name, long long numbers[2])
{
    char text[64] = "";
    FILE *file = open_in(folder, name);
    if (file != NULL) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
    char *rest;
    numbers[0] = strtoll(text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

/* No limit is written as "max" in version 2, and as -1 in version 1. */
static uint32_t quota_of_group(const char *folder, bool is_unified)
{
    long long numbers[2];
    read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    const long long time = numbers[0];
    if (time > 0 && !is_unified) {
        read_numbers(folder, "cpu.cfs_period_us", numbers);
    }
    const long long period = numbers[is_unified];
    return time > 0 && period > 0 ? (uint32_t)ORR_MIN((time - 1) / period + 1, ORR_NO_QUOTA)
                                  : ORR_NO_QUOTA;
}

/* A mount shows the groups from `top` down, at `place`. */
static uint32_t quota_in_mount(const hierarchy *groups, const char *top, const char *place)
{
    const size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(groups->group, top, hidden) != 0 ||
        (groups->group[hidden] != '/' && groups->group[hidden] != '\0')) {
        return ORR_NO_QUOTA;
    }
    char folder[PATH_MAX];
    const int length =
        snprintf(folder, sizeof folder, "%s%s%s/", groups->root, place, groups->group + hidden);
    if (length < 0 || (size_t)length >= sizeof folder) {
        return ORR_NO_QUOTA;
    }
    uint32_t least = ORR_NO_QUOTA;
    char *below = folder + strlen(groups->root) + strlen(place);
    for (char *end; (end = strrchr(below, '/')) != NULL;) {
        *end = '\0';
        const uint32_t quota = quota_of_group(folder, groups->is_unified);
        least = ORR_MIN(least, quota);
    }
    return least;
}

/* The kernel writes a space, and a few other bytes, as a backslash and three octal digits. */
static const char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in != '\0'; in++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return path;
}

static bool split(char *text, char **fields, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        fields[at] = strsep(&text, " \n");
    }
    return fields[count - 1] != NULL;
}

/* A line is "ID PARENT DEVICE TOP PLACE ... - TYPE SOURCE OPTIONS". */
static uint32_t quota_in_line(const hierarchy *groups, char *line)
{
    char *mount[5];
    char *system[3];
    char *dash = strstr(line, " - ");
    if (dash == NULL || !split(dash + 3, system, ORR_COUNT_OF(system)) ||
        !split(line, mount, ORR_COUNT_OF(mount))) {
        return ORR_NO_QUOTA;
    }
    const bool is_ours = groups->is_unified
                             ? strcmp(system[0], "cgroup2") == 0
                             : strcmp(system[0], "cgroup") == 0 && lists_cpu(system[2]);
    return is_ours ? quota_in_mount(groups, unescape(mount[3]), unescape(mount[4])) : ORR_NO_QUOTA;
}

static uint32_t quota_in_hierarchy(const hierarchy *groups)
{
    uint32_t least = ORR_NO_QUOTA;
    FILE *mounts = open_in(groups->root, "proc/self/mountinfo");
    if (mounts != NULL) {
        for (char line[PATH_MAX]; fgets(line, sizeof line, mounts) != NULL;) {
            const uint32_t quota = quota_in_line(groups, line);
            least = ORR_MIN(least, quota);
        }
        fclose(mounts);
    }
    return least;
}

/* A line is "NUMBER:CONTROLLERS:GROUP", with no controllers in version 2. */
static bool read_hierarchy(char *line, hierarchy *groups)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (line == NULL) {
        return false;
    }
    snprintf(groups->group, sizeof groups->group, "%s", strsep(&line, "\n"));
    groups->is_unified = controllers[0] == '\0';
    return groups->is_unified || lists_cpu(controllers);
}

uint32_t orr_quota_cores(const char *root)
{
    uint32_t least = ORR_NO_QUOTA;
    hierarchy groups = {.root = root};
    FILE *memberships = open_in(root, "proc/self/cgroup");
    if (memberships != NULL) {
        for (char line[PATH_MAX]; fgets(line, sizeof line, memberships) != NULL;) {
            const uint32_t quota =
                read_hierarchy(line, &groups) ? quota_in_hierarchy(&groups) : ORR_NO_QUOTA;
            least = ORR_MIN(least, quota);
        }
        fclose(memberships);
    }
    return least;
}

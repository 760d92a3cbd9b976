/* The CPU quota, read from control groups that each test lays out in a folder of its own. */
#include "base/compiler.h"
#include "base/cores.h"
#include "base/quota.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <sys/stat.h>

#define OTHER_MOUNTS "21 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\nnonsense - \n"
#define UNIFIED OTHER_MOUNTS "30 21 0:26 / /groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define SPLIT                                                                                      \
    OTHER_MOUNTS "31 21 0:27 / /groups/set rw - cgroup cgroup rw,cpuset\n"                         \
                 "32 21 0:28 / /groups/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"                    \
                 "33 21 0:29 / /groups/unified rw - cgroup2 cgroup2 rw\n"

typedef struct layout {
    uint32_t cores;
    const char *memberships;
    const char *mounts;
    const char *files[4][2];
} layout;

static const layout layouts[] = {
    {ORR_NO_QUOTA, "", "", {{0}}},
    {2, "0::/\n", UNIFIED, {{"groups/cpu.max", "200000 100000\n"}}},
    {2, "0::/a\n", UNIFIED, {{"groups/a/cpu.max", "150000 100000\n"}}},
    {1, "0::/a\n", UNIFIED, {{"groups/a/cpu.max", "1000 100000\n"}}},
    {ORR_NO_QUOTA, "0::/a\n", UNIFIED, {{"groups/a/cpu.max", "max 100000\n"}}},
    {ORR_NO_QUOTA, "0::/a\n", UNIFIED, {{"groups/a/cpu.max", "100000 0\n"}}},
    {ORR_NO_QUOTA, "0::/a\n", UNIFIED, {{"groups/a/cpu.max", "99999999999999999999999 1\n"}}},
    {ORR_NO_QUOTA, "0::/a\n", UNIFIED, {{"groups/b/cpu.max", "1 1\n"}, {"cpu.max", "1 1\n"}}},
    {3,
     "0::/a/b:c/d\n",
     UNIFIED,
     {{"groups/a/cpu.max", "800000 100000\n"},
      {"groups/a/b:c/cpu.max", "150000 50000\n"},
      {"groups/a/b:c/d/cpu.max", "500000 100000\n"}}},
    /* A container that is shown only its own part, at a path with a space. */
    {4,
     "0::/pod/one\n",
     "40 21 0:26 /pod /my\\040groups ro - cgroup2 none rw\n",
     {{"my groups/one/cpu.max", "400000 100000\n"}}},
    {ORR_NO_QUOTA,
     "0::/pods\n",
     "40 21 0:26 /pod /groups ro - cgroup2 none rw\n",
     {{"groups/cpu.max", "1 1\n"}, {"groupss/cpu.max", "1 1\n"}}},
    {5,
     "5:cpuset:/b\n4:cpu,cpuacct:/a/b\nnonsense\n0::/\n",
     SPLIT,
     {{"groups/cpu/a/cpu.cfs_quota_us", "250000\n"},
      {"groups/cpu/a/cpu.cfs_period_us", "50000\n"},
      {"groups/cpu/a/b/cpu.cfs_quota_us", "-1\n"},
      {"groups/cpu/a/b/cpu.cfs_period_us", "100000\n"}}},
    {ORR_NO_QUOTA,
     "5:cpuset:/b\n4:cpu,cpuacct:/a\n",
     SPLIT,
     {{"groups/cpu/b/cpu.cfs_quota_us", "1\n"},
      {"groups/cpu/b/cpu.cfs_period_us", "1\n"},
      {"groups/set/a/cpu.cfs_quota_us", "1\n"},
      {"groups/set/a/cpu.cfs_period_us", "1\n"}}},
};

static void put_file(const char *root, const char *name, const char *text)
{
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *end = path + strlen(root); end != NULL; end = strchr(end + 1, '/')) {
        *end = '\0';
        mkdir(path, 0700);
        *end = '/';
    }
    FILE *file = fopen(path, "we");
    EXPECT(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

START_TEST(the_tightest_quota_above_the_process_bounds_its_cores)
{
    const layout *one = &layouts[_i];
    const char *root = test_path("root");
    cpu_set_t allowed;
    EXPECT_EQ(orr_quota_cores(root), ORR_NO_QUOTA);
    put_file(root, "proc/self/cgroup", one->memberships);
    put_file(root, "proc/self/mountinfo", one->mounts);
    for (size_t at = 0; at < ORR_COUNT_OF(one->files) && one->files[at][0] != NULL; at++) {
        put_file(root, one->files[at][0], one->files[at][1]);
    }
    EXPECT_EQ(orr_quota_cores(root), one->cores);
    EXPECT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    EXPECT_EQ(orr_cores_usable(root), ORR_MIN(one->cores, (uint32_t)CPU_COUNT(&allowed)));
}
END_TEST

void test_register(void)
{
    test_add_loop(the_tightest_quota_above_the_process_bounds_its_cores, ORR_COUNT_OF(layouts));
}

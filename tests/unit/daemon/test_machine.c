#include "daemon/machine.h"

#include "config/loading.h"

#include <sys/stat.h>

static void make_directory(const char *name)
{
    struct error error;
    ck_assert(machine_make_directory(path_to(name), &error));
}

START_TEST(the_tightest_quota_above_the_group_counts)
{
    make_directory("root/pod/container");
    write_file("membership", SLICE("0::/pod/container\n"));
    write_file("root/pod/container/cpu.max", SLICE("max 100000\n"));
    ck_assert_uint_eq(machine_cpu_quota("membership", "root"), SIZE_MAX);
    write_file("root/pod/cpu.max", SLICE("250000 100000\n"));
    ck_assert_uint_eq(machine_cpu_quota("membership", "root"), 3);
    write_file("root/pod/container/cpu.max", SLICE("10000 100000\n"));
    ck_assert_uint_eq(machine_cpu_quota("membership", "root"), 1);
}

START_TEST(a_container_under_cgroup_v1_sees_its_group_as_the_root)
{
    make_directory("root/cpu,cpuacct");
    write_file("membership", SLICE("5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n"));
    write_file("root/cpu,cpuacct/cpu.cfs_period_us", SLICE("100000\n"));
    write_file("root/cpu,cpuacct/cpu.cfs_quota_us", SLICE("-1\n"));
    ck_assert_uint_eq(machine_cpu_quota("membership", "root"), SIZE_MAX);
    write_file("root/cpu,cpuacct/cpu.cfs_quota_us", SLICE("200000\n"));
    ck_assert_uint_eq(machine_cpu_quota("membership", "root"), 2);
}

START_TEST(a_state_directory_is_private)
{
    make_directory("a/b");
    make_directory("a/b");
    struct stat status;
    ck_assert_int_eq(stat("a/b", &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0700);

    struct error error;
    write_file("file", SLICE(""));
    ck_assert(!machine_make_directory(path_to("file/b"), &error));
    assert_contains(error.text, "Not a directory");
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("daemon/machine");
    TCase *tests = loading_case(suite, "machine");
    tcase_add_test(tests, the_tightest_quota_above_the_group_counts);
    tcase_add_test(tests, a_container_under_cgroup_v1_sees_its_group_as_the_root);
    tcase_add_test(tests, a_state_directory_is_private);
    return suite;
}

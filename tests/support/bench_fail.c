/* For the suites that run the benchmark's workloads: a failure there fails the test. */
#include "tests/bench/bench.h"
#include "tests/support/test.h"

#include <stdarg.h>
#include <stdio.h>

void bench_fail(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    test_fail(__FILE__, __LINE__, "%s", text);
}

bench_path bench_disk_path(const char *name)
{
    bench_path path;
    snprintf(path.text, sizeof path.text, "%s", test_path(name));
    return path;
}

/* PAPI tests whether it may follow children by opening a hardware event, and so refuses on every
 * machine without any, although software events would work. While `testing_inheritance` is set,
 * that one test uses a software event. The kernel still decides what is allowed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

int testing_inheritance;

long syscall(long number, ...)
{
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (testing_inheritance && number == SYS_perf_event_open) {
        struct perf_event_attr *event = (struct perf_event_attr *)words[0];
        event->type = PERF_TYPE_SOFTWARE;
        event->config = PERF_COUNT_SW_TASK_CLOCK;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

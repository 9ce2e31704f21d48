/* A seccomp filter that allows every system call, after a chosen amount of work. */
#include "change.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

enum { STEPS_PER_FILTER = BPF_MAXINSNS - 2, TIMED_STEPS = 500, CALLS = 100, SAMPLES = 100 };

/* Each step is a division that waits for the one before. Reading an argument keeps the kernel
 * from caching the verdict. */
static void install(long steps)
{
    static struct sock_filter code[BPF_MAXINSNS];
    unsigned short length = 0;
    code[length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                                  offsetof(struct seccomp_data, args));
    while (length <= steps)
        code[length++] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 3);
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    /* Without the flag, older kernels would also switch on speculation mitigations. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                &(struct sock_fprog){length, code}))
        fail("cannot install a seccomp filter of that cost");
}

void add_filter(char *steps)
{
    long left = atol(steps);
    do
        install(left < STEPS_PER_FILTER ? left : STEPS_PER_FILTER);
    while ((left -= STEPS_PER_FILTER) > 0);
}

/* The least of many samples, which other processes cannot raise. */
static double call_nanoseconds(void)
{
    double least = 1e18;
    for (int sample = 0; sample < SAMPLES; sample++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int call = 0; call < CALLS; call++)
            syscall(SYS_getppid);
        clock_gettime(CLOCK_MONOTONIC, &end);
        double took = (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec);
        least = took < least ? took : least;
    }
    return least / CALLS;
}

double time_filter_step(void)
{
    double before = call_nanoseconds();
    install(TIMED_STEPS);
    return (call_nanoseconds() - before) / TIMED_STEPS;
}

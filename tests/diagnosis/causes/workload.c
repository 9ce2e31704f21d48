/* workload [ACTION [ARGUMENT]]...: uses what the kinds of cause are about.
 * workload ... exec COMMAND...: restricts another command. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void spin(double seconds)
{
    struct timespec now;
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while (now.tv_sec + now.tv_nsec / 1e9 < seconds);
}

static int add_filter(void)
{
    static struct sock_filter code[2000];
    code[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                           offsetof(struct seccomp_data, args));
    for (int i = 1; i < 1999; i++)
        code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 7);
    code[1999] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){2000, code});
}

static int act(const char *action, const char *argument)
{
    if (!strcmp(action, "spin")) {
#pragma omp parallel
        spin(atof(argument));
        return 0;
    }
    if (!strcmp(action, "read"))
        return read(open(argument, O_RDONLY), &(char){0}, 1) != 1;
    if (!strcmp(action, "look-up")) {
        for (int i = 0; i < 1000; i++)
            access(argument, F_OK);
        return 0;
    }
    if (!strcmp(action, "append"))
        return write(open(argument, O_WRONLY | O_APPEND | O_CREAT, 0666), "x", 1) != 1;
    if (!strcmp(action, "prctl")) {
        char *rest;
        unsigned long option = strtoul(argument, &rest, 0), first = strtoul(rest, &rest, 0);
        return prctl(option, first, strtoul(rest, NULL, 0), 0, 0);
    }
    if (!strcmp(action, "memory-policy"))
        return syscall(SYS_set_mempolicy, atoi(argument), &(unsigned long){1}, 64);
    return strcmp(action, "filter") || add_filter();
}

int main(int count, char **words)
{
    for (words++; *words; words += 2) {
        if (!strcmp(*words, "exec"))
            return execvp(words[1], words + 1);
        if (act(words[0], words[1]))
            return 3;
    }
}

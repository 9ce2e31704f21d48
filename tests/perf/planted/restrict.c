/* Runs a command with a seccomp filter, without huge pages, or with late timers. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { RULES = 600 };

/* It allows everything. Since it reads arguments, the kernel cannot cache its answers. */
static int add_filter(void) {
    static struct sock_filter code[3 * RULES + 1];
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW), *end = code;
    for (int rule = 0; rule < RULES; rule++) {
        *end++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                              offsetof(struct seccomp_data, args));
        *end++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0x7e570000 + rule, 0, 1);
        *end++ = allow;
    }
    *end++ = allow;
    struct sock_fprog program = {end - code, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    int failed = !strcmp(argv[1], "seccomp") ? add_filter()
                 : !strcmp(argv[1], "thp")   ? prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
                                             : prctl(PR_SET_TIMERSLACK, 2000000, 0, 0, 0);
    if (!failed) execvp(argv[2], argv + 2);
    perror(argv[1]);
    return 1;
}

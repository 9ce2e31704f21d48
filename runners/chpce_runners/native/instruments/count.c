/* Counts PAPI events over a command, with all of its threads and children.
 *
 *     count LIBRARY OUTPUT EVENT... -- [COMMAND...]
 *
 * Without a command it counts a small workload of its own. Each line of OUTPUT is an event, a
 * phase's number and a count, or an event, "unavailable" and the reason. The library is loaded at
 * run time, so that one binary serves every PAPI and needs none of its headers. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAPI_NULL = -1, PAPI_LIB_VERSION = 21, PAPI_INHERIT = 28, MOST_EVENTS = 128 };

extern int testing_inheritance;

static void *library;
static FILE *output;
static int set = PAPI_NULL, counting;
static const char *events[MOST_EVENTS];

#define PAPI(name, type) ((type)dlsym(library, "PAPI_" #name))

static const char *describe(int status)
{
    const char *text = PAPI(strerror, char *(*)(int))(status);
    return text ? text : "unknown error";
}

/* Returns why nothing can be counted, or NULL. */
static const char *open_set(const char *path)
{
    if (!(library = dlopen(path, RTLD_NOW)) && !(library = dlopen("libpapi.so", RTLD_NOW)))
        return "libpapi does not load in this environment";
    int version = PAPI(get_opt, int (*)(int, void *))(PAPI_LIB_VERSION, NULL) & ~0xffff;
    int status = PAPI(library_init, int (*)(int))(version);
    if (status < 0 || (status = PAPI(create_eventset, int (*)(int *))(&set)) ||
        (status = PAPI(assign_eventset_component, int (*)(int, int))(set, 0)))
        return describe(status);
    int inherit[64] = {set, 1}; /* As large as PAPI's union of options. */
    testing_inheritance = 1;
    status = PAPI(set_opt, int (*)(int, void *))(PAPI_INHERIT, inherit);
    testing_inheritance = 0;
    return status ? describe(status) : NULL;
}

static void give_up(int status)
{
    for (int i = 0; i < counting; i++)
        fprintf(output, "%s\tunavailable\t%s\n", events[i], describe(status));
    counting = 0;
}

static void start(const char *path, char **names, int count)
{
    const char *broken = open_set(path);
    for (int i = 0; i < count; i++) {
        const char *reason = counting == MOST_EVENTS ? "too many events" : broken;
        int status = reason ? 0 : PAPI(add_named_event, int (*)(int, const char *))(set, names[i]);
        if (reason || status)
            fprintf(output, "%s\tunavailable\t%s\n", names[i], reason ? reason : describe(status));
        else
            events[counting++] = names[i];
    }
    int status = counting ? PAPI(start, int (*)(int))(set) : 0;
    if (status)
        give_up(status);
}

static void end_phase(void)
{
    static long long before[MOST_EVENTS], now[MOST_EVENTS];
    static int phase;
    int status = counting ? PAPI(read, int (*)(int, long long *))(set, now) : 0;
    if (status)
        give_up(status);
    for (int i = 0; i < counting; i++) {
        fprintf(output, "%s\t%d\t%lld\n", events[i], phase, now[i] - before[i]);
        before[i] = now[i];
    }
    phase++;
}

/* A test workload: misses in every cache and TLB, arithmetic, page faults, a context switch. */
static int exercise(void)
{
    enum { WORDS = 1 << 21 };
    volatile double *words = calloc(WORDS, sizeof *words);
    for (unsigned i = 0, at = 0; words && i < WORDS / 4; i++, at = (at * 1664525 + 1) % WORDS)
        words[at] = words[at] * 0.5 + 1;
    return usleep(100);
}

static void wake(int signal)
{
    (void)signal;
}

static int run(char **command)
{
    int ends[2], status = 0;
    sigset_t blocked, original;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &original);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake}, NULL);
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ? -1 : fork();
    if (child < 0) {
        perror("chpce: error: cannot start the program");
        exit(126);
    }
    if (child == 0) {
        char number[16];
        snprintf(number, sizeof number, "%d", ends[1]);
        if (getenv("CHPCE_PHASES_OF"))
            setenv("CHPCE_PHASES_SOCKET", number, 1);
        else
            close(ends[1]);
        close(ends[0]);
        sigprocmask(SIG_SETMASK, &original, NULL);
        if (!*command)
            _exit(exercise());
        execvp(*command, command);
        fprintf(stderr, "chpce: error: cannot start %s: %s\n", *command, strerror(errno));
        _exit(127);
    }
    /* We keep the child's end open too, so only a phase's end or SIGCHLD ends the wait. */
    struct rusage used;
    while (wait4(child, &status, WNOHANG, &used) == 0) {
        fd_set ready;
        char byte;
        FD_ZERO(&ready);
        FD_SET(ends[0], &ready);
        if (pselect(ends[0] + 1, &ready, NULL, NULL, NULL, &original) > 0 &&
            read(ends[0], &byte, 1) == 1) {
            end_phase();
            send(ends[0], &byte, 1, MSG_NOSIGNAL);
        }
    }
    end_phase();
    /* These need no privilege, whereas the kernel's own events do. */
    fprintf(output, "rusage::switches\tall\t%ld\n", used.ru_nvcsw + used.ru_nivcsw);
    fprintf(output, "rusage::system\tall\t%lld\n",
            used.ru_stime.tv_sec * 1000000000LL + used.ru_stime.tv_usec * 1000LL);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    int dashes = 3;
    while (dashes < argc && strcmp(argv[dashes], "--"))
        dashes++;
    if (dashes >= argc) {
        fputs("usage: count LIBRARY OUTPUT EVENT... -- [COMMAND...]\n", stderr);
        return 2;
    }
    if (!(output = strcmp(argv[2], "-") ? fopen(argv[2], "we") : stdout)) {
        fprintf(stderr, "chpce: error: cannot write %s: %s\n", argv[2], strerror(errno));
        return 2;
    }
    start(argv[1], argv + 3, dashes - 3);
    int status = run(argv + dashes + 1);
    return fclose(output) && !status ? 2 : status;
}

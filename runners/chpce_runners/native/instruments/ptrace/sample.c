/* Samples a command's threads and children with ptrace, which containers allow where they forbid
 * perf. It needs nothing from the image.
 *
 *     sample FOLDER RANK PERIOD COMMAND...
 *
 * About every PERIOD nanoseconds it stops each runnable thread, and gives the user time since
 * that thread's last sample to the function that it is in. FOLDER/samples.RANK gets the lines that
 * samples.awk prints. RANK lists the variables that may hold the rank, with commas. */
#define _GNU_SOURCE
#include "symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const struct place KERNEL = {"", "[kernel]"}, WAITING = {"", "[waiting]"},
                          PREEMPTED = {"", "[preempted]"}, NOT_SAMPLED = {"", "[not sampled]"};

struct thread {
    struct thread *next;
    pid_t id;
    int interrupted;
    long long ran, queued, in_kernel, unplaced;
    struct mappings mappings;
};

struct sum {
    struct place place;
    long phase;
    long long nanoseconds;
};

static struct thread *threads;
static void *sums;
static long phase;
static int64_t period;
/* The sampler's latest processor time. Threads that wait for that do not count as preempted. */
static int64_t overhead;
static FILE *output;

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static int by_place_and_phase(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct place) + sizeof phase);
}

static void add(struct place place, long long nanoseconds)
{
    struct sum key = {place, phase, 0}, **found = tfind(&key, &sums, by_place_and_phase);
    if (nanoseconds <= 0)
        return;
    if (!found)
        found = tsearch(memcpy(malloc(sizeof key), &key, sizeof key), &sums, by_place_and_phase);
    (*found)->nanoseconds += nanoseconds;
}

static void print_sum(const void *node, VISIT visit, int depth)
{
    const struct sum *sum = *(struct sum *const *)node;
    (void)depth;
    if (visit == postorder || visit == leaf)
        fprintf(output, "%ld\t0\t%s\t%s\t%lld\n", sum->phase, sum->place.library,
                sum->place.function, sum->nanoseconds);
}

/* Returns the start of a thread's file in /proc, until the next call. It is empty on failure. */
static char *proc(pid_t id, const char *name)
{
    static char text[256];
    snprintf(text, sizeof text, "/proc/%d/task/%d/%s", id, id, name);
    int file = open(text, O_RDONLY);
    ssize_t length = read(file, text, sizeof text - 1);
    text[length > 0 ? length : 0] = 0;
    close(file);
    return text;
}

/* Stops in system calls are no fair samples: on a busy node, threads lose the processor there. So
 * the kernel's own account gives its time. */
static void account_kernel(struct thread *thread)
{
    long long ticks = 0;
    char *fields = strrchr(proc(thread->id, "stat"), ')');
    if (fields)
        sscanf(fields, ") %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lld", &ticks);
    long long due = ticks * (1000000000 / sysconf(_SC_CLK_TCK)) - thread->in_kernel;
    long long booked = due < 0 ? 0 : due < thread->unplaced ? due : thread->unplaced;
    add(KERNEL, booked);
    thread->in_kernel += booked;
    thread->unplaced -= booked;
}

/* Books a thread's time in the kernel and in the run queue since the last call. */
static void account(struct thread *thread)
{
    long long ran = thread->ran, queued = thread->queued;
    sscanf(proc(thread->id, "schedstat"), "%lld %lld", &thread->ran, &thread->queued);
    thread->unplaced += thread->ran - ran;
    long long waited = thread->queued - queued, for_sampler = waited < overhead ? waited : overhead;
    overhead -= for_sampler;
    add(PREEMPTED, waited - for_sampler);
    account_kernel(thread);
}

static struct thread **find(pid_t id)
{
    struct thread **link = &threads;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    if (!*link) {
        *link = calloc(1, sizeof **link);
        (*link)->id = id;
    }
    return link;
}

static void forget(pid_t id)
{
    struct thread **link = find(id), *thread = *link;
    *link = thread->next;
    free(thread->mappings.all);
    free(thread);
}

static void take_sample(struct thread *thread)
{
    account(thread);
    /* The system call's number, or -1, comes first and the instruction pointer last. */
    char *text = proc(thread->id, "syscall"), *pointer = strrchr(text, ' ');
    uint64_t address = pointer && text[0] == '-' ? strtoull(pointer, NULL, 16) : 0;
    ptrace(PTRACE_CONT, thread->id, 0, 0);
    if (address) {
        add(locate(&thread->mappings, thread->id, address, now()), thread->unplaced);
        thread->unplaced = 0;
    }
}

static void resume(pid_t id, int status)
{
    struct thread *thread = *find(id);
    int event = status >> 16, signal = WSTOPSIG(status), interrupted = thread->interrupted;
    unsigned long former;
    thread->interrupted = 0;
    if (event == PTRACE_EVENT_EXIT) {
        account(thread);
        add(NOT_SAMPLED, thread->unplaced);
    }
    if (event == PTRACE_EVENT_EXEC) {
        thread->mappings.count = 0;
        /* A thread that calls exec takes over the id of the first one. */
        if (!ptrace(PTRACE_GETEVENTMSG, id, 0, &former) && (pid_t)former != id) {
            struct thread *caller = *find(former);
            thread->ran = caller->ran, thread->queued = caller->queued;
            thread->in_kernel = caller->in_kernel;
            forget(former);
        }
    }
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
        ptrace(PTRACE_LISTEN, id, 0, 0); /* Stopped by a signal, until SIGCONT. */
    else if (event == PTRACE_EVENT_STOP && interrupted)
        take_sample(thread);
    else
        ptrace(PTRACE_CONT, id, 0, (long)(event ? 0 : signal));
}

/* Leaves sleeping threads alone, since a stop would end some system calls early. */
static int interrupt_runnable(void)
{
    int runnable = 0;
    for (struct thread *thread = threads; thread; thread = thread->next) {
        char *state = strrchr(proc(thread->id, "stat"), ')');
        runnable += state && (state[2] == 'R' || (state[2] == 't' && thread->interrupted));
        if (state && state[2] == 'R' && !thread->interrupted)
            thread->interrupted = !ptrace(PTRACE_INTERRUPT, thread->id, 0, 0);
    }
    return runnable;
}

/* phases.c appends a line when a section ends. */
static void follow_phases(void)
{
    static int marks = -1;
    const char *path = getenv("CHPCE_PHASES_FILE");
    if (path && marks < 0)
        marks = open(path, O_RDONLY);
    for (char byte; marks >= 0 && read(marks, &byte, 1) == 1;)
        phase += byte == '\n';
}

static int sample_until_exit(pid_t child, const sigset_t *stops)
{
    for (int64_t last = now(), next = last + period, used = 0;;) {
        int status;
        for (pid_t id; now() < next && (id = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
            if (WIFSTOPPED(status))
                resume(id, status);
            else if (id == child)
                return status;
            else
                forget(id);
        }
        int64_t time = now(), left = next - time;
        if (left > 0) {
            sigtimedwait(stops, NULL, &(struct timespec){left / 1000000000, left % 1000000000});
            continue;
        }
        overhead = read_clock(CLOCK_THREAD_CPUTIME_ID) - used;
        used += overhead;
        follow_phases();
        if (!interrupt_runnable())
            add(WAITING, time - last);
        /* Uneven steps keep out of time with the program's own loops. */
        last = time, next = now() + period / 2 + random() % period;
    }
}

/* Returns why the child cannot be sampled, or NULL. */
static const char *attach(pid_t child)
{
    char self[32] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 0 || atoi(self) != getpid())
        return "/proc does not show the processes of this environment. Mount one of its own.";
    if (!*proc(child, "schedstat"))
        return "this kernel has no /proc/PID/schedstat. Use perf-record or TAU.";
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (ptrace(PTRACE_SEIZE, child, 0, options))
        return "this environment forbids ptrace. Allow it or perf_event_open in the seccomp "
               "profile, set kernel.yama.ptrace_scope to 1 or lower, or use TAU.";
    return NULL;
}

/* A sampler that waits for its turn sees the rank only where that gives up the processor. So it
 * asks for short time slices, which Linux 6.12 and later serve first. */
static void be_prompt(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice, priority;
        uint64_t runtime, deadline, period;
    } scheduling = {.size = sizeof scheduling, .nice = nice(0), .runtime = 100000};
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

static int rank_from(char *names)
{
    for (char *name; (name = strsep(&names, ","));)
        if (getenv(name) && *getenv(name))
            return atoi(getenv(name));
    return 0;
}

static int fail(const char *what, const char *name)
{
    fprintf(stderr, "chpce: error: cannot %s %s: %s\n", what, name, strerror(errno));
    return 127;
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("usage: sample FOLDER RANK PERIOD COMMAND...\n", stderr);
        return 2;
    }
    int gate[2], status = 0;
    char path[PATH_MAX];
    pid_t child = pipe2(gate, O_CLOEXEC) ? -1 : fork();
    if (child < 0)
        return fail("start", argv[4]);
    if (child == 0) {
        close(gate[1]);
        if (read(gate[0], path, 1) == 0)
            execvp(argv[4], argv + 4);
        return fail("start", argv[4]);
    }
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGCHLD, SIG_DFL);
    be_prompt();

    const char *refusal = attach(child);
    snprintf(path, sizeof path, "%s/%s.%d", argv[1], refusal ? "skipped" : "samples",
             rank_from(argv[2]));
    if (!(output = fopen(path, "w"))) {
        status = fail("write", path);
        kill(child, SIGKILL);
        return status;
    }
    close(gate[1]);
    if (refusal) {
        fputs(refusal, output);
        waitpid(child, &status, 0);
    } else {
        account(*find(child));
        period = atoll(argv[3]);
        status = sample_until_exit(child, &stops);
        twalk(sums, print_sum);
    }
    if (fclose(output))
        return fail("write", path);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

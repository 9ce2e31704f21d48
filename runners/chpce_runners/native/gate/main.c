/* chpce-gate FOLDER COMMAND...: runs the command in the turns that FOLDER/gate.socket gives.
 *
 * Each message is one packet of text.
 *   gate:  "ready", or why it cannot work
 *   agent: "SECONDS CPU": a turn of about that length (0: until the end), on that CPU if it is
 *          free to choose (-1: any)
 *   gate:  "ENDED SECONDS CPU CLOCK WAITING MEMORY IO UNSTOPPABLE": what the turn took, where it
 *          ended, whether in a read of the clock, and so far the share of time spent waiting, the
 *          peak bytes, and the bytes of disk I/O
 *   agent: "exit", after the end. The gate then exits as the command did.
 * If the agent is gone, the gate ends every process. So none is ever left stopped.
 */
#include "gate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define GATE_FAILED 125
#define SAMPLE_SECONDS 0.002
#define GRACE_SECONDS 2.0
/* A scan takes time from the program. With many threads, these keep its share small. */
#define SCANS_IN_A_TURN 100
#define SCANS_IN_A_SAMPLE 20

static struct tree tree;
static int agent, signals, status;
static pid_t program;
static bool ended;
static double scan_seconds, peak_memory, samples, waiting_samples;

static double seconds_of(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static double now(void)
{
    return seconds_of(CLOCK_MONOTONIC);
}

static double larger(double first, double second)
{
    return first > second ? first : second;
}

static bool has_ended(void)
{
    int found;
    for (pid_t child; (child = waitpid(-1, &found, WNOHANG)) > 0;)
        if (child == program)
            ended = true, status = found;
    return ended;
}

static void kill_descendants(void)
{
    for (scan(&tree); tree.count; scan(&tree)) {
        tree.unstoppable = false;
        signal_all(&tree, SIGKILL);
        if (tree.unstoppable)
            return;
        waitpid(-1, NULL, __WALL);
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            continue;
    }
}

/* SIGTERM comes first, so that an MPI launcher can remove its shared memory. */
static _Noreturn void give_up(void)
{
    scan(&tree);
    if (program && !ended)
        kill(-program, SIGTERM);
    signal_all(&tree, SIGCONT);
    for (double end = now() + GRACE_SECONDS; program && !has_ended() && now() < end;)
        usleep(5000);
    kill_descendants();
    _exit(128 + SIGTERM);
}

/* Waits for a signal or the agent, and returns whether the agent has written or gone. */
static bool await_event(const struct timespec *limit)
{
    struct pollfd events[] = {{agent, POLLIN, 0}, {signals, POLLIN, 0}};
    ppoll(events, 2, limit, NULL);
    struct signalfd_siginfo info;
    if (events[1].revents && read(signals, &info, sizeof info) > 0 && info.ssi_signo != SIGCHLD)
        give_up();
    return events[0].revents;
}

/* Lets the program run, and returns false if it ends sooner. */
static bool run_for(double seconds)
{
    for (double end = now() + seconds; !has_ended(); seconds = end - now()) {
        if (seconds <= 0)
            return true;
        time_t whole = (time_t)seconds;
        if (await_event(&(struct timespec){whole, (long)((seconds - whole) * 1e9)}))
            give_up();
    }
    return false;
}

/* Tells whether the program waits for something that would go on while it is stopped. */
static bool is_waiting(void)
{
    double before = seconds_of(CLOCK_THREAD_CPUTIME_ID);
    scan(&tree);
    double cost = seconds_of(CLOCK_THREAD_CPUTIME_ID) - before;
    scan_seconds += (cost - scan_seconds) / 8;
    if (!tree.running && tree.changed)
        scan(&tree); /* The parent of a process that just ended may have woken meanwhile. */
    peak_memory = larger(peak_memory, tree.memory);
    bool waiting = (!tree.running || tree.blocked) && !has_ended();
    samples++, waiting_samples += waiting;
    return waiting;
}

/* Returns when it last ran. A long system call goes on after the signal, and must be charged. */
static double stop(void)
{
    kill(-program, SIGSTOP); /* This reaches even a child that is being forked. */
    signal_all(&tree, SIGSTOP);
    double last = now();
    for (int scans = 0;; scans++) {
        usleep(scans < 10 ? 30 : 300);
        double at = now();
        scan(&tree);
        signal_all(&tree, SIGSTOP);
        if (!tree.running || tree.unstoppable)
            return last;
        last = at;
    }
}

/* An unbound thread wakes where it last ran, and that core's noise is not the other side's. */
static void resume(pid_t thread, int cpu)
{
    cpu_set_t allowed, only;
    bool moves = thread && cpu >= 0 && !sched_getaffinity(thread, sizeof allowed, &allowed) &&
                 CPU_ISSET(cpu, &allowed);
    if (moves) {
        CPU_ZERO(&only);
        CPU_SET(cpu, &only);
        sched_setaffinity(thread, sizeof only, &only);
    }
    signal_all(&tree, SIGCONT);
    kill(-program, SIGCONT);
    if (moves)
        sched_setaffinity(thread, sizeof allowed, &allowed);
}

static void start(char **command, const sigset_t *mask)
{
    if ((program = fork()) > 0)
        return;
    if (!program) {
        /* In the gate's session, the kernel hangs up on a stopped group if the gate is killed. */
        setpgid(0, 0);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(command[0], command);
    }
    fprintf(stderr, "cannot start %s: %s\n", command[0], strerror(errno));
    _exit(127);
}

static int connect_to(const char *folder)
{
    /* The folder's own path may be too long for an address. */
    int opened = open(folder, O_PATH | O_CLOEXEC);
    int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/gate.socket", opened);
    if (connect(channel, (struct sockaddr *)&address, sizeof address)) {
        perror("chpce-gate: cannot reach the agent");
        _exit(GATE_FAILED);
    }
    return channel;
}

static void say(const char *text)
{
    send(agent, text, strlen(text), MSG_NOSIGNAL);
}

static void report(double seconds, int cpu, bool at_clock)
{
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    char text[200];
    snprintf(text, sizeof text, "%d %.9f %d %d %.4f %.0f %.0f %d", ended, seconds, cpu, at_clock,
             waiting_samples / larger(samples, 1), larger(peak_memory, 1024.0 * used.ru_maxrss),
             512.0 * (used.ru_inblock + used.ru_oublock), tree.unstoppable);
    say(text);
}

static void take_turn(double length, int cpu, char **command, const sigset_t *mask)
{
    static pid_t sole_thread;
    static int own_cpu = -1;
    double began = now();
    if (program)
        resume(cpu == own_cpu ? 0 : sole_thread, cpu);
    else
        start(command, mask);
    /* A turn never ends during a wait, which would then pass in another side's turn for free. */
    double next = length ? larger(length, SCANS_IN_A_TURN * scan_seconds) : SAMPLE_SECONDS;
    while (run_for(next) && (is_waiting() || !length))
        next = larger(SAMPLE_SECONDS, SCANS_IN_A_SAMPLE * scan_seconds);
    sole_thread = tree.running == 1 ? tree.last_thread : 0;
    own_cpu = sole_thread ? tree.last_cpu : -1;
    pid_t sampled = tree.running ? tree.last_thread : 0;
    double seconds = (ended ? now() : stop()) - began;
    if (ended) {
        bool unstoppable = tree.unstoppable;
        kill_descendants();
        tree.unstoppable = unstoppable;
    }
    report(seconds, own_cpu, !ended && sampled && is_reading_clock(sampled));
}

static _Noreturn void exit_like_program(void)
{
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    sigset_t none;
    sigemptyset(&none);
    prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL); /* Only the program may dump core. */
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    raise(WTERMSIG(status));
    _exit(128 + WTERMSIG(status)); /* A container's first process ignores it. */
}

int main(int count, char **words)
{
    if (count < 3)
        return GATE_FAILED;
    sigset_t held, mask;
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD), sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGINT), sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    signals = signalfd(-1, &held, SFD_CLOEXEC);
    agent = connect_to(words[1]);
    const char *refusal = why_no_tree();
    if (prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL))
        refusal = "the kernel does not let it adopt orphans";
    say(refusal ? refusal : "ready");
    while (!refusal) {
        while (!await_event(NULL))
            continue;
        char order[64] = "";
        double length;
        int cpu;
        if (recv(agent, order, sizeof order - 1, 0) <= 0)
            give_up();
        if (sscanf(order, "%lf %d", &length, &cpu) != 2)
            exit_like_program();
        take_turn(length, cpu, words + 2, &mask);
    }
    return GATE_FAILED;
}

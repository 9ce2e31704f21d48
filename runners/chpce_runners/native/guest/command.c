/* Runs one command as the user, under a time limit, and ends all that it started. */
#include "guest.h"

#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define GRACE_SECONDS 3.0
#define MOST_CPUS 8192

uid_t user_id;
gid_t group_id;

/* The words of a `run` request. The command follows the environment variables. */
enum { CLOCK, TIME_LIMIT, FOLDER, CPUS, VARIABLE_COUNT, VARIABLES };

/* UID GID GROUP... */
bool op_user(char **words) {
    static gid_t groups[65536];
    size_t count = 0;
    user_id = strtoul(words[0], NULL, 10);
    group_id = strtoul(words[1], NULL, 10);
    for (words += 2; *words && count < sizeof groups / sizeof *groups; words++)
        groups[count++] = strtoul(*words, NULL, 10);
    return !setgroups(count, groups) || failure("cannot set the groups");
}

/* RESOURCE SOFT HARD, where -1 is no limit. Commands inherit it. */
bool op_limit(char **words) {
    struct rlimit limit = {strtoll(words[1], NULL, 10), strtoll(words[2], NULL, 10)};
    return !setrlimit(atoi(words[0]), &limit) || failure("cannot set the limit %s", words[0]);
}

/* Sets the CPU affinity from a space-separated list. An empty list changes nothing. */
static bool confine(char *cpus) {
    if (!*cpus) return true;
    cpu_set_t *set = CPU_ALLOC(MOST_CPUS);
    size_t size = CPU_ALLOC_SIZE(MOST_CPUS);
    CPU_ZERO_S(size, set);
    for (char *cpu; (cpu = strsep(&cpus, " "));) CPU_SET_S(atoi(cpu), size, set);
    return !sched_setaffinity(0, size, set);
}

static _Noreturn void become_command(char **words, int output, int errors) {
    size_t count = strtoul(words[VARIABLE_COUNT], NULL, 10);
    char **argv = words + VARIABLES + count;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0);
    dup2(output, 1);
    dup2(errors, 2);
    environ = calloc(count + 1, sizeof *environ);
    memcpy(environ, words + VARIABLES, count * sizeof *environ);
    /* The pipes must be the user's, or /dev/stdout could not be opened. */
    if (!fchown(1, user_id, group_id) && !fchown(2, user_id, group_id) && confine(words[CPUS]) &&
        !setgid(group_id) && !setuid(user_id) && !chdir(words[FOLDER]))
        execvp(argv[0], argv);
    fprintf(stderr, "cannot start %s: %s", argv[0], strerror(errno));
    _exit(127);
}

static void forward(struct pollfd *stream, enum kind kind) {
    static char buffer[1 << 16];
    ssize_t count = read(stream->fd, buffer, sizeof buffer);
    if (count > 0) {
        send_message(kind, buffer, count);
    } else {
        close(stream->fd);
        stream->fd = -1;
    }
}

/* As init, the agent inherits every orphan, so this reaps those too. */
static bool has_ended(pid_t command, int signals, int *status) {
    struct signalfd_siginfo ignored;
    while (read(signals, &ignored, sizeof ignored) > 0) continue;
    for (pid_t child; (child = waitpid(-1, status, WNOHANG)) > 0;)
        if (child == command) return true;
    return false;
}

/* Forwards the output until the command ends or the deadline passes; tells whether it ended. */
static bool follow(pid_t command, struct pollfd watched[3], double deadline, int *status) {
    for (double left; (left = deadline - now()) > 0;) {
        if (poll(watched, 3, left > 3600 ? 3600000 : left * 1000 + 1) <= 0) continue;
        if (watched[2].revents && has_ended(command, watched[2].fd, status)) return true;
        if (watched[0].revents) forward(&watched[0], STDOUT);
        if (watched[1].revents) forward(&watched[1], STDERR);
    }
    return false;
}

/* Answers with the exit code (a signal is negative), the seconds, and whether it timed out. */
bool op_run(char **words) {
    /* The guest's clock stands still while it is paused. */
    long long nanoseconds = strtoll(words[CLOCK], NULL, 10);
    struct timespec clock = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    clock_settime(CLOCK_REALTIME, &clock);

    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);
    int output[2], errors[2], signals = signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || pipe2(output, O_CLOEXEC) || pipe2(errors, O_CLOEXEC))
        return failure("cannot make a pipe");

    sync(); /* Earlier writes must not reach the disk during the command. */
    double started = now();
    pid_t command = fork();
    if (command < 0) return failure("cannot start a process");
    if (!command) become_command(words, output[1], errors[1]);
    close(output[1]);
    close(errors[1]);

    struct pollfd watched[] = {
        {output[0], POLLIN, 0}, {errors[0], POLLIN, 0}, {signals, POLLIN, 0}};
    int status;
    bool in_time = follow(command, watched, started + atof(words[TIME_LIMIT]), &status);
    if (!in_time) {
        kill(-command, SIGTERM);
        if (!follow(command, watched, now() + GRACE_SECONDS, &status)) {
            kill(command, SIGKILL);
            waitpid(command, &status, 0);
        }
    }
    double seconds = now() - started;

    do kill(-1, SIGKILL);
    while (wait(NULL) > 0);
    while (watched[0].fd >= 0) forward(&watched[0], STDOUT);
    while (watched[1].fd >= 0) forward(&watched[1], STDERR);
    close(signals);
    int code = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    snprintf(answer, sizeof answer, "%d %.9f %d", code, seconds, !in_time);
    return true;
}

/* Running the command so that signals and its exit status behave as without a container.
 *
 * The supervisor and the reaper share a socket. The supervisor sends signal numbers, and the
 * reaper sends the wait status. End of file tells the reaper that the supervisor was killed.
 */
#include "engine.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

static sigset_t held, callers_mask;
static struct sigaction callers_sigchld;

/* Blocks signals so that they can be forwarded. Job control signals still act on the supervisor
 * itself, so that a shell sees the job stop. */
void hold_signals(void)
{
    sigfillset(&held);
    sigdelset(&held, SIGTSTP), sigdelset(&held, SIGTTIN), sigdelset(&held, SIGTTOU);
    sigprocmask(SIG_BLOCK, &held, &callers_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &callers_sigchld);
}

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static bool take_pending(sigset_t set)
{
    return sigtimedwait(&set, NULL, &(struct timespec){0, 0}) > 0;
}

static pid_t spawn(char **command)
{
    static volatile int error;
    static const char *volatile step = "run";
    /* Discard pending signals, or forward_signal would assume that the command received them too.
     * Doing so after the fork could discard one that it did receive, and send that one twice. */
    while (take_pending(held))
        continue;
    pid_t pid = vfork();
    if (!pid) {
        if (!enter_groups()) {
            step = "enter the control group for";
        } else if (!drop_privileges()) {
            step = "drop privileges for";
        } else {
            sigaction(SIGCHLD, &callers_sigchld, NULL);
            sigprocmask(SIG_SETMASK, &callers_mask, NULL);
            execvp(command[0], command);
        }
        error = errno;
        _exit(strcmp(step, "run") ? ENGINE_FAILED : error == ENOENT ? NOT_FOUND : NOT_EXECUTABLE);
    }
    if (pid < 0)
        fail("cannot start %s", command[0]);
    if (error)
        dprintf(STDERR_FILENO, "chpce: error: cannot %s %s: %s\n", step, command[0],
                strerror(error));
    return pid;
}

/* A signal for the whole process group, such as Ctrl-C, has reached the command already, and
 * mpirun takes a second one as an order to abort uncleanly. The reaper is in that group too, so
 * it can tell: the signal is pending here as well. */
static void forward_signal(int number, pid_t command)
{
    if (!take_pending(only(number)) || getpgid(command) != getpgid(0))
        kill(command, number);
}

static int await_command(pid_t command, int supervisor)
{
    sigset_t child_ended = only(SIGCHLD);
    struct pollfd events[] = {{supervisor, POLLIN, 0}, {signalfd(-1, &child_ended, 0), POLLIN, 0}};
    if (events[1].fd < 0)
        fail("cannot wait for the command");
    for (;;) {
        int status, number;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == command)
                return status;
        if (poll(events, COUNT(events), -1) < 0)
            continue;
        take_pending(child_ended);
        if (!events[0].revents)
            continue;
        if (read(supervisor, &number, sizeof number) != sizeof number)
            return SIGKILL;
        forward_signal(number, command);
    }
}

static void kill_children(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        fail("cannot list the container's processes");
    for (struct dirent *entry; (entry = readdir(processes));) {
        siginfo_t unused;
        pid_t pid = atoi(entry->d_name);
        /* waitid succeeds only for a child. */
        if (pid > 0 && !waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT | __WALL))
            kill(pid, SIGKILL);
    }
    closedir(processes);
}

/* Kills all descendants. As each generation dies, its children are reparented to us. */
void end_descendants(void)
{
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
        if (!ended) {
            kill_children();
            waitpid(-1, NULL, __WALL);
        }
    }
}

void run_and_reap(const struct options *options, int supervisor)
{
    /* Block job control too, so that we can clean up if the job is stopped and then killed. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL);
    if (chdir(options->cwd))
        refuse("cannot enter %s in the container: %s\nBind it, or choose another working folder.",
               options->cwd, strerror(errno));
    int status = await_command(spawn(options->command), supervisor);
    if (getpid() == 1)
        kill(-1, SIGKILL);
    end_descendants();
    remove_groups();
    send(supervisor, &status, sizeof status, MSG_NOSIGNAL);
    _exit(0);
}

/* Passes signals on until the reaper ends, and returns the command's wait status. */
int supervise(pid_t reaper, int channel)
{
    int status, reported;
    for (;;) {
        int number = sigwaitinfo(&held, NULL);
        if (number == SIGCHLD && waitpid(reaper, &status, WNOHANG) == reaper)
            break;
        if (number > 0 && number != SIGCHLD)
            send(channel, &number, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    bool whole = recv(channel, &reported, sizeof reported, MSG_DONTWAIT) == sizeof reported;
    return whole ? reported : status;
}

void exit_like(int status)
{
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    sigset_t fatal = only(WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL); /* Only the command may dump core. */
    signal(WTERMSIG(status), SIG_DFL);
    kill(getpid(), WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    _exit(128 + WTERMSIG(status));
}

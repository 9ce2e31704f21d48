/* Stopping processes when they start a program or exit, so that none is too brief to be seen.
 *
 * System calls are not traced. Where ptrace is refused, the periodic samples are all there is.
 */
#include "observer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* A stop costs about a millisecond, so later processes and threads are only sampled. */
enum { MOST_TRACED = 100, MOST_CLONES = 256 };

/* Returns a process's number in /proc, which may belong to an outer PID namespace. */
int proc_pid(int pid)
{
    static int own;
    if (!own) {
        struct text link = read_link("/proc/self");
        own = link.bytes ? atoi(link.bytes) : getpid();
    }
    if (own == getpid() || pid == getpid())
        return pid == getpid() ? own : pid;
    int handle = syscall(SYS_pidfd_open, pid, 0);
    struct text about = read_file(path_of("/proc/self/fdinfo/%d", handle), WHOLE);
    int found = number_after(about, "\nPid:");
    free(about.bytes);
    close(handle);
    return found;
}

static bool may_call_ptrace(void)
{
    return ptrace(PTRACE_CONT, getppid(), 0, 0) < 0 && errno == ESRCH;
}

static const long EVENTS = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACEFORK |
                           PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;

bool start_tracing(int child)
{
    return succeeds_in_child(may_call_ptrace) && !ptrace(PTRACE_SEIZE, child, 0, EVENTS);
}

static bool is_thread(int pid)
{
    return syscall(SYS_tgkill, pid, pid, 0) && errno == ESRCH;
}

/* Samples a stopped process as its event asks, and lets it go on. */
void handle_stop(int pid, int status)
{
    static int clones, children;
    int event = status >> 16, signal = WSTOPSIG(status);
    int request = PTRACE_CONT;
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        request = PTRACE_LISTEN; /* It stays stopped until SIGCONT, as it would untraced. */
    } else if (event == PTRACE_EVENT_STOP) { /* It is new, or was continued. */
        if (is_thread(pid) || children > MOST_TRACED)
            request = PTRACE_DETACH;
    } else if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) {
        children++;
    } else if (event == PTRACE_EVENT_CLONE) {
        sample_threads(process_of(proc_pid(pid)));
        if (++clones > MOST_CLONES)
            ptrace(PTRACE_SETOPTIONS, pid, 0, EVENTS & ~PTRACE_O_TRACECLONE);
    } else if (event == PTRACE_EVENT_EXEC) {
        struct process *process = process_of(proc_pid(pid));
        begin_program(process);
        sample(process);
        if (may_trace_others(process->pid))
            request = PTRACE_DETACH;
    } else if (event == PTRACE_EVENT_EXIT && !is_thread(pid)) {
        struct process *process = process_of(proc_pid(pid));
        process->ended = true;
        sample(process);
    }
    ptrace(request, pid, 0, (long)(event ? 0 : signal));
}

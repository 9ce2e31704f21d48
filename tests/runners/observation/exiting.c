/* Samples a process twice, and prints the control groups that the observer keeps for it.
 * Linked with --wrap=read_file, so that the process exits in the middle of the second sample. */
#include "observer.h"

#include <signal.h>
#include <sys/wait.h>

struct text __real_read_file(const char *path, size_t most);

static int to_end;

struct text __wrap_read_file(const char *path, size_t most)
{
    if (to_end && !strcmp(strrchr(path, '/'), "/cgroup")) {
        kill(to_end, SIGKILL);
        waitid(P_PID, to_end, &(siginfo_t){0}, WEXITED | WNOWAIT);
    }
    return __real_read_file(path, most);
}

int main(void)
{
    int child = fork();
    if (!child)
        return pause();
    struct process *process = process_of(proc_pid(child));
    sample(process);
    to_end = child;
    sample(process);
    fputs(find(process->fields, "cgroup")->value.bytes, stdout);
    return waitpid(child, NULL, WNOHANG) != child;
}

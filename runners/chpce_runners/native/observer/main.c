/* Usage: OBSERVER COMMAND...   runs the command, and writes a record beside the observer.
 *        OBSERVER --describe FILE...   prints a line about each file.
 *
 * It passes on signals, and ends as the command did.
 */
#include "observer.h"

#include <libgen.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

static const int FORWARDED[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

/* The working folder may be a copy of the observer's, which replaces that one afterwards. */
static int open_folder(const char *observer)
{
    bool in_copy = !access(basename(strdup(observer)), X_OK);
    return open(in_copy ? "." : dirname(strdup(observer)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Returns the child once it runs the command. Exits without a record if it cannot. */
static int start(char **command, const sigset_t *mask)
{
    int ready[2], failure[2];
    char byte = 0;
    int child = pipe2(ready, O_CLOEXEC) || pipe2(failure, O_CLOEXEC) ? -1 : fork();
    if (!child) {
        close(ready[1]);
        sigprocmask(SIG_SETMASK, mask, NULL);
        if (read(ready[0], &byte, 1) == 1)
            execvp(*command, command);
        _exit(write(failure[1], &byte, 1) ? 127 : 126);
    }
    if (child < 0)
        exit(127);
    close(failure[1]);
    start_tracing(child);
    if (write(ready[1], &byte, 1) != 1 || read(failure[0], &byte, 1))
        exit(127);
    return child;
}

static void sample_all(void)
{
    sample_tree(proc_pid(getpid()));
}

/* MPI maps its shared memory late in MPI_Init and unmaps it in MPI_Finalize, which may be soon. */
static void glance(void)
{
    for (struct process *each = processes; each; each = each->next)
        if (!each->ended)
            sample_mappings(each);
}

/* Returns when to sample again: soon at first, and later where it was dear. */
static double sample_and_plan(void (*take_sample)(void), double haste)
{
    clock_t before = clock();
    take_sample();
    double rest = 10.0 * (clock() - before) / CLOCKS_PER_SEC, age = now();
    double pause = 0.002 + (age < 20 ? age / 20 : 1) / haste;
    /* A library is hashed only once, so a dear sample says little about the next. */
    rest = rest < 10 * pause ? rest : 10 * pause;
    return age + (pause > rest ? pause : rest);
}

/* Follows the child to its end, and returns its status. */
static int follow(int child, const sigset_t *signals)
{
    for (double due = 0, glance_due = 0;;) {
        siginfo_t event = {0};
        int status;
        /* An exited process still has its counts until it is waited for. */
        waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | __WALL);
        if (event.si_pid == child && event.si_code != CLD_TRAPPED)
            sample(process_of(proc_pid(child)));
        int pid = waitpid(event.si_pid ? event.si_pid : -1, &status, WNOHANG | __WALL);
        if (pid > 0 && WIFSTOPPED(status))
            handle_stop(pid, status);
        else if (pid == child)
            return status;
        if (now() >= due)
            due = sample_and_plan(sample_all, 1);
        if (now() >= glance_due)
            glance_due = sample_and_plan(glance, 5);
        double next = due < glance_due ? due : glance_due;
        double left = pid > 0 || now() > next ? 0 : next - now();
        struct timespec wait = {left, left > 0 ? (left - (long)left) * 1e9 : 0};
        siginfo_t sent;
        /* The command's own processes signal their whole group, which has reached the child. */
        if (sigtimedwait(signals, &sent, &wait) > 0 && sent.si_signo != SIGCHLD &&
            sent.si_pid != child)
            kill(child, sent.si_signo);
    }
}

static void write_record(int folder, struct timespec began)
{
    struct text record = {0}, head = {0};
    append(&head, "%d %ld.%09ld %.6f", proc_pid(getpid()), (long)began.tv_sec, began.tv_nsec, now());
    append_field(&record, "run", head);
    append_system(&record);
    append_surroundings(&record);
    append_processes(&record);
    append(&record, "end 0\n");
    const char *name = path_of(".chpce-observed-rank-%d-%ld", getpid(), began.tv_nsec);
    /* Readable by all, as a container's root may write it. The folder is private. */
    FILE *file = fdopen(openat(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0644), "w");
    if (file) {
        fwrite(record.bytes, 1, record.length, file);
        fclose(file);
    }
}

int main(int count, char **words)
{
    if (count < 2)
        return 2;
    if (!strcmp(words[1], "--describe")) {
        for (int i = 2; i < count; i++) {
            struct text line = describe_file(words[i]);
            puts(line.bytes ? line.bytes : "- - - - - -");
        }
        return 0;
    }
    struct timespec began;
    clock_gettime(CLOCK_REALTIME, &began);
    now();
    sigset_t signals, original;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < sizeof FORWARDED / sizeof *FORWARDED; i++)
        sigaddset(&signals, FORWARDED[i]);
    sigprocmask(SIG_BLOCK, &signals, &original);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int folder = open_folder(words[0]);
    int status = follow(start(words + 1, &original), &signals);
    signal(SIGXFSZ, SIG_IGN);
    write_record(folder, began);
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(WTERMSIG(status), SIG_DFL);
        sigfillset(&signals);
        sigdelset(&signals, WTERMSIG(status));
        sigprocmask(SIG_SETMASK, &signals, NULL);
        raise(WTERMSIG(status));
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

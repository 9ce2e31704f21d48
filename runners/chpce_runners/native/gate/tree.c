/* Finding the gate's descendants and their states in /proc.
 *
 * The gate adopts orphans, so a daemon that forks twice or leaves its session stays among them.
 */
#include "gate.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STATE = 3, THREADS = 20, RESIDENT_PAGES = 24, PROCESSOR = 39 };

static int open_file(pid_t pid, pid_t thread, const char *name)
{
    char path[80];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_file(pid_t pid, pid_t thread, const char *name, char *text, size_t size)
{
    int file = open_file(pid, thread, name);
    ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
    return length > 0;
}

static const char *field(const char *stat, int number)
{
    const char *at = strrchr(stat, ')'); /* The name before it may hold spaces. */
    for (int passed = 2; at && passed < number; passed++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static void add(struct tree *tree, pid_t pid)
{
    if (tree->count == tree->capacity) {
        tree->capacity = 2 * tree->capacity + 16;
        if (!(tree->pids = realloc(tree->pids, tree->capacity * sizeof pid)))
            abort();
    }
    tree->pids[tree->count++] = pid;
}

static void add_children(struct tree *tree, pid_t pid, pid_t thread)
{
    char text[4096];
    int file = open_file(pid, thread, "children");
    if (file < 0)
        return;
    pid_t child = 0;
    for (ssize_t length; (length = read(file, text, sizeof text)) > 0;) {
        for (ssize_t at = 0; at < length; at++) {
            if (text[at] != ' ') {
                child = 10 * child + (text[at] - '0');
            } else {
                add(tree, child);
                child = 0;
            }
        }
    }
    close(file);
}

static bool is_blocked(pid_t pid, pid_t thread, char state)
{
    char function[128];
    read_file(pid, thread, "wchan", function, sizeof function);
    if (state == 'S')
        return strstr(function, "nanosleep");
    /* After vfork a parent has the state of a wait for a device, but waits for its child.
     * "0" means that the thread is just going to sleep or waking. */
    return function[0] != '0' && !strstr(function, "fork") && !strstr(function, "clone");
}

/* Returns how many threads its process has. */
static long visit_thread(struct tree *tree, pid_t pid, pid_t thread)
{
    char stat[1024];
    read_file(pid, thread, "stat", stat, sizeof stat);
    char state = *field(stat, STATE);
    if (state == 'R') {
        tree->running++;
        tree->last_thread = thread;
        tree->last_cpu = atoi(field(stat, PROCESSOR));
    } else if (state == 'S' || state == 'D') {
        tree->blocked += is_blocked(pid, thread, state);
    } else if (state != 'T' && state != 't') {
        tree->changed = true;
    }
    if (thread == pid)
        tree->memory += atof(field(stat, RESIDENT_PAGES)) * getpagesize();
    add_children(tree, pid, thread);
    return atol(field(stat, THREADS));
}

static void visit_process(struct tree *tree, pid_t pid)
{
    if (visit_thread(tree, pid, pid) < 2)
        return;
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (struct dirent *entry; (entry = readdir(threads));) {
        pid_t thread = atoi(entry->d_name);
        if (thread > 0 && thread != pid)
            visit_thread(tree, pid, thread);
    }
    closedir(threads);
}

void scan(struct tree *tree)
{
    tree->count = tree->running = tree->blocked = 0;
    tree->changed = false;
    tree->memory = 0;
    add_children(tree, getpid(), getpid());
    for (size_t next = 0; next < tree->count; next++)
        visit_process(tree, tree->pids[next]);
}

/* The clock is read in the vDSO. That makes a system call for CPU time, which turns keep right. */
bool is_reading_clock(pid_t thread)
{
    char line[512];
    if (!read_file(thread, thread, "syscall", line, sizeof line) || !strchr(line, ' '))
        return false;
    unsigned long at = strtoul(strrchr(line, ' '), NULL, 16), from, to;
    int clock = (int)strtoul(strchr(line, ' '), NULL, 16);
    bool is_call = line[0] != '-';
    if (is_call && (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID))
        return false;
    FILE *maps = fdopen(open_file(thread, thread, "maps"), "r");
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps))
        found = strstr(line, "[vdso]") && sscanf(line, "%lx-%lx", &from, &to) == 2 && from <= at &&
                at < to;
    if (maps)
        fclose(maps);
    return found;
}

void signal_all(struct tree *tree, int number)
{
    for (size_t done = 0; done < tree->count; done++) {
        size_t at = number == SIGCONT ? tree->count - 1 - done : done;
        if (kill(tree->pids[at], number) && errno == EPERM)
            tree->unstoppable = true;
    }
}

const char *why_no_tree(void)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 0 || atoi(self) != getpid())
        return "its /proc does not show its own processes";
    int file = open_file(getpid(), getpid(), "children");
    if (file < 0)
        return "the kernel does not list a process's children";
    close(file);
    return NULL;
}

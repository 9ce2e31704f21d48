/* Sampling processes through /proc. */
#include "observer.h"

/* A workload may start millions of processes. The busiest of those that have ended are kept. */
enum { MOST_ENDED = 64, MOST_TASKS = 1024 };

struct process *processes;
int process_count;

static void drop_least_busy(void)
{
    struct process **least = NULL;
    int ended = 0;
    for (struct process **each = &processes; *each; each = &(*each)->next) {
        ended += (*each)->ended;
        if ((*each)->ended && (!least || (*each)->cpu_seconds < (*least)->cpu_seconds))
            least = each;
    }
    if (ended > MOST_ENDED) {
        struct process *dropped = *least;
        *least = dropped->next;
        forget(&dropped->fields);
        forget(&dropped->files);
        forget(&dropped->tasks);
        free(dropped);
    }
}

/* Finds a process, or adds it. */
struct process *process_of(int pid)
{
    static struct process spare;
    for (struct process *each = processes; each; each = each->next)
        if (each->pid == pid)
            return each;
    drop_least_busy();
    struct process *added = calloc(1, sizeof *added);
    if (!added)
        return &spare;
    *added = (struct process){.pid = pid, .started = now(), .next = processes};
    process_count++;
    return processes = added;
}

/* For Python, notes whether its standard library has bytecode, before it can write any. */
static void note_bytecode(struct process *process)
{
    struct entry *program = find(process->fields, "exe");
    const char *path = program ? program->value.bytes : "", *name = strrchr(path, '/');
    struct text answer = {0};
    append(&answer, "-");
    if (name && !strncmp(name, "/python", 7)) {
        char library[PATH_MAX];
        snprintf(library, sizeof library, "/proc/%d/root%.*s/../lib%s/encodings", process->pid,
                 (int)(name - path), path, name);
        if (!access(path_of("%s/__init__.py", library), F_OK))
            *answer.bytes = access(path_of("%s/__pycache__", library), F_OK) ? '0' : '1';
    }
    keep(&process->fields, "bytecode", answer);
}

/* After an exec, the libraries and threads of the earlier program no longer count. */
void begin_program(struct process *process)
{
    forget(&process->files);
    process->started = now();
    process->threads = process->huge_kilobytes = process->tcp_sockets = 0;
    keep(&process->fields, "exe", read_link(path_of("/proc/%d/exe", process->pid)));
    note_bytecode(process);
    /* Only now, since a program may write its title over the variables. */
    keep(&process->fields, "environ", read_file(path_of("/proc/%d/environ", process->pid), WHOLE));
}

static void raise_to(long *most, long value)
{
    if (value > *most)
        *most = value;
}

void sample_threads(struct process *process)
{
    struct text status = read_file(path_of("/proc/%d/status", process->pid), WHOLE);
    raise_to(&process->threads, number_after(status, "\nThreads:"));
    if (number_after(status, "\nVmHWM:") || !find(process->fields, "status"))
        keep(&process->fields, "status", status);
    else
        free(status.bytes);
}

/* Keeps a line for each thread: its CPUs, switches, and nanoseconds running and waiting. */
static void sample_tasks(struct process *process)
{
    DIR *tasks = opendir(path_of("/proc/%d/task", process->pid));
    int count = 0;
    for (struct entry *each = process->tasks; each; each = each->next)
        count++;
    for (struct dirent *task; tasks && (task = readdir(tasks));) {
        const char *id = task->d_name;
        if (*id == '.' || (!find(process->tasks, id) && count++ >= MOST_TASKS))
            continue;
        struct text status = read_file(path_of("/proc/%d/task/%s/status", process->pid, id), WHOLE);
        struct text times = read_file(path_of("/proc/%d/task/%s/schedstat", process->pid, id), 99);
        struct text line = {0};
        const char *cpus = status.bytes ? strstr(status.bytes, "Cpus_allowed_list:\t") : NULL;
        if (cpus && (cpus = strchr(cpus, '\t') + 1))
            append(&line, "%.*s %ld %ld %s", (int)strcspn(cpus, "\n"), cpus,
                   number_after(status, "\nvoluntary_ctxt_switches:"),
                   number_after(status, "\nnonvoluntary_ctxt_switches:"),
                   times.bytes ? times.bytes : "");
        keep(&process->tasks, id, line);
        free(status.bytes);
        free(times.bytes);
    }
    if (tasks)
        closedir(tasks);
    process->cpu_seconds = 0;
    for (struct entry *each = process->tasks; each; each = each->next) {
        double nanoseconds = 0;
        sscanf(each->value.bytes, "%*s %*s %*s %lf", &nanoseconds);
        process->cpu_seconds += nanoseconds / 1e9;
    }
}

void sample(struct process *process)
{
    static const char *const FILES[] = {"stat", "limits", "io", "timerslack_ns"};
    int pid = process->pid;
    struct text program = read_link(path_of("/proc/%d/exe", pid));
    struct entry *known = find(process->fields, "exe");
    bool is_new = program.bytes && (!known || strncmp(known->value.bytes, program.bytes,
                                                      known->value.length));
    if (is_new || (program.bytes && !find(process->fields, "environ")))
        begin_program(process);
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++)
        keep(&process->fields, FILES[i], read_file(path_of("/proc/%d/%s", pid, FILES[i]), WHOLE));
    sample_threads(process);
    sample_tasks(process);
    process->seen = now();
    if (!program.bytes) /* It has exited, or is another user's. */
        return;
    free(program.bytes);
    keep(&process->fields, "numa_maps", read_file(path_of("/proc/%d/numa_maps", pid), 100));
    struct text memory = read_file(path_of("/proc/%d/smaps_rollup", pid), WHOLE);
    raise_to(&process->huge_kilobytes,
             number_after(memory, "AnonHugePages:") + number_after(memory, "ShmemPmdMapped:") +
                 number_after(memory, "Shared_Hugetlb:") + number_after(memory, "Private_Hugetlb:"));
    free(memory.bytes);
    sample_files(process);
    sample_surroundings(process);
}

static void sample_descendants(int parent);

static void sample_child(int pid)
{
    struct process *process = process_of(pid);
    process->ended = false;
    sample(process);
    sample_descendants(pid);
}

static void sample_descendants(int parent)
{
    bool listed = !access(path_of("/proc/%d/task/%d/children", parent, parent), R_OK);
    DIR *folder = opendir(listed ? path_of("/proc/%d/task", parent) : "/proc");
    for (struct dirent *each; folder && (each = readdir(folder));) {
        int id = atoi(each->d_name);
        if (!id || (!listed && id == parent))
            continue;
        struct text text = listed
                               ? read_file(path_of("/proc/%d/task/%d/children", parent, id), WHOLE)
                               : read_file(path_of("/proc/%d/status", id), 512);
        if (!listed && number_after(text, "\nPPid:") == parent)
            sample_child(id);
        char *next = listed ? text.bytes : NULL;
        for (int child; next && (child = strtol(next, &next, 10));)
            sample_child(child);
        free(text.bytes);
    }
    if (folder)
        closedir(folder);
}

/* Samples all descendants of a process. */
void sample_tree(int pid)
{
    sample_descendants(pid);
    for (struct process *each = processes; each; each = each->next)
        each->ended = each->ended || access(path_of("/proc/%d", each->pid), F_OK);
}

void append_processes(struct text *record)
{
    for (struct process *each = processes; each; each = each->next) {
        struct text head = {0};
        append(&head, "%d %.6f %.6f %ld %ld %ld", each->pid, each->started, each->seen,
               each->threads, each->huge_kilobytes, each->tcp_sockets);
        append_field(record, "process", head);
        for (struct entry *field = each->fields; field; field = field->next)
            append_field(record, field->name, field->value);
        for (struct entry *task = each->tasks; task; task = task->next)
            append_field(record, "task", task->value);
        for (struct entry *file = each->files; file; file = file->next) {
            struct text line = {0};
            append(&line, "%s %s", file->value.bytes, file->name);
            append_field(record, "file", line);
        }
    }
}

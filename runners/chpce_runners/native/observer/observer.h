/* The observer runs a command, and records what its processes really have.
 *
 * The record is a sequence of fields, each "NAME LENGTH\n" and then that many bytes. Most hold a
 * file of /proc or /sys as it is, which chpce_runners/observation/ reads.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct text {
    char *bytes; /* ends with a zero byte, or is NULL */
    size_t length;
};

/* A set of named texts, in the order in which they were first added. */
struct entry {
    char *name;
    struct text value;
    struct entry *next;
};

struct process {
    int pid; /* as /proc numbers it */
    double started, seen, cpu_seconds;
    long threads, huge_kilobytes, tcp_sockets;
    struct entry *fields, *files, *tasks;
    bool ended;
    struct process *next;
};

/* text.c */
double now(void);
const char *path_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
void append(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void append_field(struct text *text, const char *name, struct text value);
struct text read_file(const char *path, size_t most);
struct text read_link(const char *path);
long number_after(struct text text, const char *label);
struct entry *find(struct entry *list, const char *name);
void keep(struct entry **list, const char *name, struct text value);
void forget(struct entry **list);

/* process.c */
extern struct process *processes;
extern int process_count;
struct process *process_of(int pid);
void begin_program(struct process *process);
void sample(struct process *process);
void sample_threads(struct process *process);
void sample_tree(int pid);
void append_processes(struct text *record);

/* files.c */
struct text describe_file(const char *path);
void sample_mappings(struct process *process);
void sample_files(struct process *process);
bool may_trace_others(int pid);

/* system.c */
bool succeeds_in_child(bool (*test)(void));
void append_system(struct text *record);
void sample_surroundings(struct process *process);
void append_surroundings(struct text *record);

/* trace.c */
int proc_pid(int pid);
bool start_tracing(int child);
void handle_stop(int pid, int status);

enum { WHOLE = 4 << 20 };

/* The cHPCe engine. Three processes run a command:
 *
 *   supervisor   outside; what the caller waits for and signals
 *   minder       inside; starts the command and ends whatever it leaves behind
 *   command
 *
 * The minder of a container with one command is its process 1. In a container that several
 * commands share, process 1 is a keeper, which only holds the namespaces open.
 */
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* As in env, chroot and Docker. */
enum { ENGINE_FAILED = 125, NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

struct bind {
    const char *source, *target;
    bool writable;
};

enum limit { MEMORY, CPU, PIDS, LIMITS };
enum action { RUN, START, ENTER, STOP, DESCRIBE };

struct options {
    enum action action;
    const char *instance, *label, *join;
    bool join_ranks;

    const char *root, *overlay_folder, *cgroup;
    bool overlay;
    struct bind *binds;
    size_t bind_count;
    unsigned long long limits[LIMITS];

    const char *cwd, *cpus, *memory_nodes;
    char **command;
};

/* options.c */
void parse_options(char **argv, struct options *options);
void add_bind(struct options *options, const char *source, const char *target, bool writable);

/* support.c: `fail` and `refuse` end the process; only `fail` adds errno's text. */
#define PRINTF __attribute__((format(printf, 1, 2)))
PRINTF _Noreturn void fail(const char *template, ...);
PRINTF _Noreturn void refuse(const char *template, ...);
PRINTF char *format(const char *template, ...);
char *read_text(const char *path);
bool write_text(const char *path, const char *text);
bool is_below(const char *path, const char *folder);
bool has_word(const char *list, const char *word);
void sleep_ms(long milliseconds);

/* mountinfo.c */
struct mount_entry {
    int id;
    char *root, *point, *flags, *type, *options;
};
bool next_mount(char **mountinfo, struct mount_entry *entry);

/* namespaces.c */
pid_t start_container(int (*init)(void *), void *argument);
void map_own_ids(void);
void join_container(pid_t keeper);
bool drop_privileges(void);

/* mounts.c: these need the working folder that `build_root` sets. */
void restrict_mounts(const char *target, unsigned long flags);
void bind_mount(int source, const char *target, unsigned long flags);
void mount_tmpfs(const char *target, const char *options);
void mirror_entries(int source, const char *target, void (*cover)(int, const char *));
void make_mount_point(const char *target, bool folder);
void seal_mirrors(void);

/* rootfs.c */
void build_root(const struct options *options);

/* affinity.c */
void set_affinity(const struct options *options);

/* command.c */
void hold_signals(void);
_Noreturn void mind_command(const struct options *options, int supervisor);
int supervise(pid_t minder, int channel);
_Noreturn void exit_like(int status);
void end_descendants(void);

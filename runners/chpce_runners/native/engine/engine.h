/* The cHPCe engine. Three processes run a command:
 *
 *   supervisor   outside the container; the caller waits for it and signals it
 *   reaper       inside; starts the command, and kills the processes that it leaves behind
 *   command
 *
 * In a container with one command, the reaper is process 1. In a container that several commands
 * share, process 1 is a server that holds the namespaces open, and each supervisor is its client.
 *
 * The reaper and the server keep the user namespace's capabilities, and the command has none.
 * So the command cannot trace them, or reach the host through their open files.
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
#include <sys/socket.h>
#include <sys/types.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The same exit statuses as env, chroot and Docker. */
enum { ENGINE_FAILED = 125, NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

struct bind {
    const char *source, *target;
    bool writable;
};

enum limit { MEMORY, CPU, PIDS, LIMITS };
enum action { RUN, START, HOLD, ENTER, STOP, DESCRIBE };

struct options {
    enum action action;
    const char *instance, *label, *join;
    bool join_ranks;

    const char *root, *overlay_folder, *cgroup, *hostname;
    bool overlay;
    struct bind *binds;
    size_t bind_count;
    unsigned long long limits[LIMITS];

    const char *cwd, *cpus, *memory_nodes;
    char **command;
};

struct groups {
    size_t count;
    char paths[LIMITS][PATH_MAX];
};

/* What the server sends to each new client. */
struct handshake {
    struct groups groups;
    char label[32768];
};

struct client {
    int connection;
    pid_t server;
    struct handshake handshake;
};

/* `creator` is the connection to the client that started the container. */
struct server_args {
    const struct options *options;
    int listener, creator;
};

/* options.c */
void parse_options(char **words, struct options *options);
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
void name_host(const char *name);
void join_container(pid_t server);
bool drop_privileges(void);

/* mounts.c: these need the working folder that `build_root` sets. */
void restrict_mounts(const char *target, unsigned long flags);
void bind_mount(int source, const char *target, unsigned long flags);
void mount_tmpfs(const char *target, const char *options);
void mirror_entries(int source, const char *target, void (*cover)(int, const char *));
void make_mount_point(const char *target, bool folder);
void seal_mirrors(void);

/* overlay.c */
void open_layers(const char *folder, const char *stage);
void enter_overlay(int image, const char *stage);

/* rootfs.c */
void build_root(const struct options *options);

/* affinity.c */
void set_affinity(const struct options *options);

/* cgroups.c */
void make_groups(const struct options *options, struct groups *groups);
void open_groups(const struct groups *groups);
bool enter_groups(void);
void remove_groups(void);

/* server.c: the argument is a struct server_args. */
int run_server(void *argument);

/* client.c */
struct ucred peer_of(int connection);
bool find_container(const char *name, struct client *client);
bool create_container(const char *name, const struct options *options, struct client *client);
void find_or_create_container(const char *name, const struct options *options,
                              struct client *client);
void await_disconnect(const struct client *client);
void leave_container(const struct client *client);

/* ranks.c */
const char *shared_name(const struct options *options);
void bind_launcher_folders(struct options *options);

/* command.c */
void hold_signals(void);
_Noreturn void run_and_reap(const struct options *options, int supervisor);
int supervise(pid_t reaper, int channel);
_Noreturn void exit_like(int status);
void end_descendants(void);

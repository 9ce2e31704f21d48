/* Process 1 of a shared container. It sends a handshake to each client. A client stays connected
 * while it uses the container, and sends one byte when it leaves normally. */
#include "engine.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

enum { LISTENER, SIGNALS, FIRST_CLIENT };
enum { SWEEPS = 50, SWEEP_MILLISECONDS = 100 };

static struct pollfd *events;
static size_t event_count;
static struct handshake handshake;

static void watch(int file)
{
    if (file < 0 || !(events = realloc(events, (event_count + 1) * sizeof *events)))
        fail("cannot watch the container's clients");
    events[event_count++] = (struct pollfd){file, POLLIN, 0};
}

static void send_handshake(int client)
{
    send(client, &handshake, sizeof handshake, MSG_NOSIGNAL | MSG_DONTWAIT);
    watch(client);
}

static void accept_client(int listener)
{
    int client = accept(listener, NULL, NULL);
    if (client >= 0 && peer_of(client).uid == geteuid())
        send_handshake(client);
    else
        close(client);
}

/* A launcher waits until the pipes and sockets that it gave a rank are closed. */
static void close_inherited_files(const struct server_args *args)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        fail("cannot list open files");
    for (struct dirent *entry; (entry = readdir(listing));) {
        int file = atoi(entry->d_name);
        if (file > STDERR_FILENO && file != dirfd(listing) && file != args->listener &&
            file != args->creator)
            close(file);
    }
    closedir(listing);
}

static void close_standard_streams(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        dup2(null, file);
    close(null);
}

static _Noreturn void shut_down(void)
{
    close(events[LISTENER].fd);
    kill(-1, SIGKILL);
    end_descendants();
    remove_groups();
    for (size_t i = FIRST_CLIENT; i < event_count; i++)
        send(events[i].fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    _exit(0);
}

/* Whether this client's departure ends the container. With --hold it ends when its creator leaves,
 * even while commands run, since their owner may have been killed. */
static bool ends_with(const struct server_args *args, int client)
{
    if (args->options->action == HOLD)
        return client == args->creator;
    return args->options->action != START && event_count == FIRST_CLIENT + 1;
}

static _Noreturn void serve(const struct server_args *args)
{
    /* If a client and its reaper are both killed, their orphans are reparented to us shortly after
     * the connection closes. So keep checking for a while. */
    for (int sweeps_left = 0;;) {
        if (!poll(events, event_count, sweeps_left ? SWEEP_MILLISECONDS : -1))
            sweeps_left--;
        if (events[SIGNALS].revents)
            shut_down();
        if (events[LISTENER].revents)
            accept_client(events[LISTENER].fd);
        for (size_t i = event_count - 1; i >= FIRST_CLIENT; i--) {
            char byte;
            if (!events[i].revents)
                continue;
            if (read(events[i].fd, &byte, 1) != 1)
                sweeps_left = SWEEPS;
            if (ends_with(args, events[i].fd))
                shut_down();
            close(events[i].fd);
            events[i] = events[--event_count];
        }
        if (sweeps_left)
            end_descendants();
    }
}

int run_server(void *argument)
{
    const struct server_args *args = argument;
    /* Leave the first rank's process group, which its launcher may kill when that rank ends. */
    setsid();
    close_inherited_files(args);
    /* Listen here, since SO_PEERCRED gives clients the pid of the process that called listen. */
    if (listen(args->listener, SOMAXCONN))
        fail("cannot listen for clients");
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    signal(SIGCHLD, SIG_DFL);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    map_own_ids();
    name_host(args->options->hostname);
    make_groups(args->options, &handshake.groups);
    build_root(args->options);
    strcpy(handshake.label, args->options->label);
    watch(args->listener);
    watch(signalfd(-1, &stop, 0));
    close_standard_streams();
    send_handshake(args->creator);
    serve(args);
}

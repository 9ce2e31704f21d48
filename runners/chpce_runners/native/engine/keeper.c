/* Process 1 of a shared container. It greets each visitor, who then stays connected for as long
 * as it uses the container, and says goodbye with one byte. */
#include "engine.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

enum { LISTENER, SIGNALS, FIRST_VISITOR };
enum { SWEEPS = 50, SWEEP_MILLISECONDS = 100 };

static struct pollfd *events;
static size_t event_count;
static struct greeting greeting;

static void watch(int file)
{
    if (file < 0 || !(events = realloc(events, (event_count + 1) * sizeof *events)))
        fail("cannot watch the container's visitors");
    events[event_count++] = (struct pollfd){file, POLLIN, 0};
}

static void greet(int visitor)
{
    send(visitor, &greeting, sizeof greeting, MSG_NOSIGNAL | MSG_DONTWAIT);
    watch(visitor);
}

static void admit(int listener)
{
    int visitor = accept(listener, NULL, NULL);
    if (visitor >= 0 && peer_of(visitor).uid == geteuid())
        greet(visitor);
    else
        close(visitor);
}

/* A launcher waits until the pipes and sockets that it gave a rank are closed. */
static void close_inherited_files(const struct keeping *keeping)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        fail("cannot list open files");
    for (struct dirent *entry; (entry = readdir(listing));) {
        int file = atoi(entry->d_name);
        if (file > STDERR_FILENO && file != dirfd(listing) && file != keeping->listener &&
            file != keeping->creator)
            close(file);
    }
    closedir(listing);
}

static void fall_silent(void)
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
    for (size_t i = FIRST_VISITOR; i < event_count; i++)
        send(events[i].fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    _exit(0);
}

/* A held instance ends with its holder, even while commands run: their owner may be dead. */
static bool ends_with(const struct keeping *keeping, int visitor)
{
    if (keeping->options->action == HOLD)
        return visitor == keeping->creator;
    return keeping->options->action != START && event_count == FIRST_VISITOR + 1;
}

static _Noreturn void serve(const struct keeping *keeping)
{
    /* A visitor that was killed together with its minder leaves orphans to us. They arrive a
     * little after its connection ends, so we look for a while. */
    for (int sweeps_left = 0;;) {
        if (!poll(events, event_count, sweeps_left ? SWEEP_MILLISECONDS : -1))
            sweeps_left--;
        if (events[SIGNALS].revents)
            shut_down();
        if (events[LISTENER].revents)
            admit(events[LISTENER].fd);
        for (size_t i = event_count - 1; i >= FIRST_VISITOR; i--) {
            char goodbye;
            if (!events[i].revents)
                continue;
            if (read(events[i].fd, &goodbye, 1) != 1)
                sweeps_left = SWEEPS;
            if (ends_with(keeping, events[i].fd))
                shut_down();
            close(events[i].fd);
            events[i] = events[--event_count];
        }
        if (sweeps_left)
            end_descendants();
    }
}

int keep_container(void *argument)
{
    const struct keeping *keeping = argument;
    /* Out of the first rank's process group, which its launcher may kill when that rank ends. */
    setsid();
    close_inherited_files(keeping);
    /* Visitors learn the pid of whoever calls listen. */
    if (listen(keeping->listener, SOMAXCONN))
        fail("cannot listen for visitors");
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    signal(SIGCHLD, SIG_DFL);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    map_own_ids();
    name_host(keeping->options->hostname);
    make_groups(keeping->options, &greeting.groups);
    build_root(keeping->options);
    strcpy(greeting.label, keeping->options->label);
    watch(keeping->listener);
    watch(signalfd(-1, &stop, 0));
    fall_silent();
    greet(keeping->creator);
    serve(keeping);
}

/* chpce-engine: a container without root, a daemon or setuid. See engine.h. */
#include "engine.h"

#include <signal.h>

static int channel[2];
static struct client client;

static void open_channel(void)
{
    hold_signals();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
        fail("cannot make a socket");
}

static int init_alone(void *argument)
{
    const struct options *options = argument;
    static struct groups groups;
    close(channel[0]);
    map_own_ids();
    name_host(options->hostname);
    make_groups(options, &groups);
    open_groups(&groups);
    build_root(options);
    run_and_reap(options, channel[1]);
}

static _Noreturn void run_alone(struct options *options)
{
    open_channel();
    exit_like(supervise(start_container(init_alone, options), channel[0]));
}

static _Noreturn void run_as_client(const struct options *options)
{
    open_groups(&client.handshake.groups);
    join_container(client.server);
    open_channel();
    pid_t reaper = fork();
    if (reaper < 0)
        fail("cannot start a process in the container");
    if (!reaper) {
        close(channel[0]);
        run_and_reap(options, channel[1]);
    }
    int status = supervise(reaper, channel[0]);
    /* Disconnect without the final byte, so that the server kills the reaper's orphans. */
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        shutdown(client.connection, SHUT_WR);
    leave_container(&client);
    exit_like(status);
}

static _Noreturn void run(struct options *options)
{
    set_affinity(options);
    const char *name = shared_name(options);
    if (!name)
        run_alone(options);
    bind_launcher_folders(options);
    find_or_create_container(name, options, &client);
    run_as_client(options);
}

static void start_instance(const struct options *options)
{
    if (!create_container(format("instance/%s", options->instance), options, &client))
        refuse("the instance %s is already running\nStop it, or choose another name.",
               options->instance);
    dprintf(STDOUT_FILENO, "%d\n", client.server);
    for (char ignored; options->action == HOLD && read(STDIN_FILENO, &ignored, 1) > 0;)
        continue;
    leave_container(&client);
}

static void use_instance(const struct options *options)
{
    if (!find_container(format("instance/%s", options->instance), &client))
        refuse("no instance named %s is running\n`chpce instance list` shows those on this node.",
               options->instance);
    if (options->action == ENTER) {
        set_affinity(options);
        run_as_client(options);
    } else if (options->action == STOP) {
        if (kill(client.server, SIGTERM))
            fail("cannot stop the instance %s", options->instance);
        await_disconnect(&client);
    } else {
        leave_container(&client);
        dprintf(STDOUT_FILENO, "%d\n%s", client.server, client.handshake.label);
    }
}

/* Reopens closed standard streams, so that none of the engine's files gets their numbers. */
static void reserve_standard_streams(void)
{
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        if (fcntl(file, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            fail("cannot open /dev/null");
}

int main(int argc, char **argv)
{
    struct options options;
    reserve_standard_streams();
    parse_options(argv + (argc > 0), &options);
    if (options.action == RUN)
        run(&options);
    else if (options.action == START || options.action == HOLD)
        start_instance(&options);
    else
        use_instance(&options);
    return 0;
}

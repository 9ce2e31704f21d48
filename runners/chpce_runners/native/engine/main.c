/* chpce-engine: a container without root, a daemon or setuid. See engine.h. */
#include "engine.h"

#include <sys/socket.h>

static int channel[2];

static int init_alone(void *options)
{
    close(channel[0]);
    map_own_ids();
    build_root(options);
    mind_command(options, channel[1]);
}

int main(int argc, char **argv)
{
    (void)argc;
    struct options options;
    parse_options(argv, &options);
    set_affinity(&options);
    hold_signals();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
        fail("cannot make a socket");
    exit_like(supervise(start_container(init_alone, &options), channel[0]));
}

/* Finding a shared container, or starting it.
 *
 * Its name is an abstract socket: only one process can bind it, and it vanishes with the keeper,
 * so there is no lock and no file to go stale.
 */
#include "engine.h"

#include <stddef.h>
#include <sys/un.h>
#include <sys/wait.h>

struct address {
    struct sockaddr_un name;
    socklen_t size;
};

static struct address address_of(const char *name)
{
    struct address address = {.name.sun_family = AF_UNIX};
    int length = snprintf(address.name.sun_path + 1, sizeof address.name.sun_path - 1,
                          "chpce/%u/%s", geteuid(), name);
    address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return address;
}

static int new_socket(void)
{
    int file = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (file < 0)
        fail("cannot make a socket");
    return file;
}

struct ucred peer_of(int connection)
{
    struct ucred peer = {0, (uid_t)-1, (gid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

static bool await_greeting(struct visit *visit)
{
    if (read(visit->connection, &visit->greeting, sizeof visit->greeting) == sizeof visit->greeting)
        return true;
    close(visit->connection);
    return false;
}

/* Returns false if no such container runs. */
bool find_container(const char *name, struct visit *visit)
{
    struct address address = address_of(name);
    visit->connection = new_socket();
    if (connect(visit->connection, (struct sockaddr *)&address.name, address.size)) {
        close(visit->connection);
        return false;
    }
    struct ucred peer = peer_of(visit->connection);
    if (peer.uid != geteuid())
        refuse("user %u holds the name %s\nChoose another name.", peer.uid, name);
    if (!(visit->keeper = peer.pid))
        refuse("%s runs outside this pid namespace\nRun this command on the host.", name);
    return await_greeting(visit);
}

/* Returns false if the name is taken. */
bool create_container(const char *name, const struct options *options, struct visit *visit)
{
    struct address address = address_of(name);
    int listener = new_socket(), pair[2];
    if (bind(listener, (struct sockaddr *)&address.name, address.size)) {
        if (errno != EADDRINUSE)
            fail("cannot claim the name %s", name);
        close(listener);
        return false;
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        fail("cannot make a socket");
    visit->keeper = start_container(keep_container, &(struct keeping){options, listener, pair[1]});
    visit->connection = pair[0];
    close(listener), close(pair[1]);
    if (await_greeting(visit))
        return true;
    waitpid(visit->keeper, NULL, 0);
    _exit(ENGINE_FAILED); /* The keeper has said why. */
}

/* Both fail for a moment while another rank's keeper starts or ends. */
void find_or_create_container(const char *name, const struct options *options, struct visit *visit)
{
    for (int tries = 0; tries < 30000; tries++, sleep_ms(1))
        if (find_container(name, visit) || create_container(name, options, visit))
            return;
    refuse("the container of the other ranks does not answer");
}

/* The keeper sends one byte before it ends, and otherwise just hangs up. */
void await_farewell(const struct visit *visit)
{
    char ending;
    if (read(visit->connection, &ending, 1) == 1 && read(visit->connection, &ending, 1) <= 0)
        waitpid(visit->keeper, NULL, 0); /* if it is our child */
}

void leave_container(const struct visit *visit)
{
    send(visit->connection, "", 1, MSG_NOSIGNAL);
    await_farewell(visit);
}

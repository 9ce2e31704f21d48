/* Finding a shared container, or starting it.
 *
 * Its name is an abstract socket: only one process can bind it, and it vanishes with the server,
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

static bool await_handshake(struct client *client)
{
    ssize_t size = sizeof client->handshake;
    if (read(client->connection, &client->handshake, size) == size)
        return true;
    close(client->connection);
    return false;
}

/* Returns false if no such container runs. */
bool find_container(const char *name, struct client *client)
{
    struct address address = address_of(name);
    client->connection = new_socket();
    if (connect(client->connection, (struct sockaddr *)&address.name, address.size)) {
        close(client->connection);
        return false;
    }
    struct ucred peer = peer_of(client->connection);
    if (peer.uid != geteuid())
        refuse("user %u holds the name %s\nChoose another name.", peer.uid, name);
    if (!(client->server = peer.pid))
        refuse("%s runs outside this pid namespace\nRun this command on the host.", name);
    return await_handshake(client);
}

/* Returns false if the name is taken. */
bool create_container(const char *name, const struct options *options, struct client *client)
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
    client->server = start_container(run_server, &(struct server_args){options, listener, pair[1]});
    client->connection = pair[0];
    close(listener), close(pair[1]);
    if (await_handshake(client))
        return true;
    waitpid(client->server, NULL, 0);
    _exit(ENGINE_FAILED); /* The server has printed the error. */
}

/* Retries, since both steps fail briefly while another rank's server starts or ends. */
void find_or_create_container(const char *name, const struct options *options,
                              struct client *client)
{
    for (int tries = 0; tries < 30000; tries++, sleep_ms(1))
        if (find_container(name, client) || create_container(name, options, client))
            return;
    refuse("the container of the other ranks does not answer");
}

/* Waits until the server closes the connection. It sends one byte first if it is exiting. */
void await_disconnect(const struct client *client)
{
    char ending;
    if (read(client->connection, &ending, 1) == 1 && read(client->connection, &ending, 1) <= 0)
        waitpid(client->server, NULL, 0); /* if it is our child */
}

void leave_container(const struct client *client)
{
    send(client->connection, "", 1, MSG_NOSIGNAL);
    await_disconnect(client);
}

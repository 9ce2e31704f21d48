/* chpce-netns: a network namespace that lasts as long as its holder's standard input.
 *
 *   hold NAME [OTHER]        creates it, in the user namespace of OTHER if that is given
 *   join NAME PROGRAM...     runs a program in it
 *   admin NAME PROGRAM...    the same, with the right to configure it
 *
 * Its name is an abstract socket on the node, so no file, mount or link can outlive the holder.
 * Without privileges it lies in a user namespace, and cannot be linked to the node's interfaces.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "../engine/locked_flags.h"

static _Noreturn void fail(const char *doing, const char *what)
{
    dprintf(STDERR_FILENO, "chpce: error: cannot %s %s: %s\n", doing, what, strerror(errno));
    _exit(125);
}

static bool write_text(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    return file >= 0 && write(file, text, strlen(text)) > 0 && !close(file);
}

static int named_socket(const char *name, bool claim)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int file = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "chpce/%u/network/%s", geteuid(),
             name);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    if (claim ? bind(file, (struct sockaddr *)&address, size) || listen(file, SOMAXCONN)
              : connect(file, (struct sockaddr *)&address, size))
        fail(claim ? "claim the network" : "find the network", name);
    return file;
}

static pid_t holder_of(const char *name)
{
    struct ucred peer;
    int file = named_socket(name, false);
    errno = EPERM;
    if (getsockopt(file, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        peer.uid != geteuid())
        fail("use another user's network", name);
    close(file);
    return peer.pid;
}

static void enter(pid_t holder, const char *kind)
{
    char path[64], own[64];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "/proc/%d/ns/%s", holder, kind);
    snprintf(own, sizeof own, "/proc/self/ns/%s", kind);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &theirs) || stat(own, &ours) ||
        (theirs.st_ino != ours.st_ino && setns(file, 0)))
        fail("join", path);
    close(file);
}

static void make_namespaces(void)
{
    char users[32], groups[32];
    snprintf(users, sizeof users, "%u %u 1", geteuid(), geteuid());
    snprintf(groups, sizeof groups, "%u %u 1", getegid(), getegid());
    if (!unshare(CLONE_NEWNET | CLONE_NEWNS))
        return;
    if (errno != EPERM || unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) ||
        !write_text("/proc/self/setgroups", "deny") || !write_text("/proc/self/uid_map", users) ||
        !write_text("/proc/self/gid_map", groups))
        fail("make", "a network namespace");
}

/* UCX and libfabric look for interfaces in /sys. The rest of it stays the node's, for RDMA. */
static void show_own_interfaces(void)
{
    unsigned long flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC | atime_flags_of("/sys");
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
        fail("separate", "the mounts");
    if (mount("sysfs", "/proc/fs", "sysfs", flags, NULL))
        return; /* The kernel refuses where parts of /sys are masked. */
    if (mount("/proc/fs/class/net", "/sys/class/net", NULL, MS_BIND, NULL) ||
        mount("/proc/fs/devices/virtual/net", "/sys/devices/virtual/net", NULL, MS_BIND, NULL) ||
        umount2("/proc/fs", MNT_DETACH))
        fail("mount on", "/sys/class/net");
}

/* Removes the links now. The kernel would do it later, perhaps during the next trial. */
static void remove_links(void)
{
    int kernel = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    for (struct if_nameindex *link = if_nameindex(); link && link->if_index; link++) {
        struct {
            struct nlmsghdr header;
            struct ifinfomsg link;
        } request = {{sizeof request, RTM_DELLINK, NLM_F_REQUEST, 0, 0},
                     {.ifi_index = (int)link->if_index}};
        send(kernel, &request, sizeof request, 0);
    }
}

static int hold(const char *name, const char *other)
{
    int listener = named_socket(name, true);
    if (other)
        enter(holder_of(other), "user");
    make_namespaces();
    show_own_interfaces();
    /* Keep the site's routers from assigning an IPv6 address. */
    write_text("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
    /* A killed rank's connections keep the namespace alive, by default for minutes. */
    write_text("/proc/sys/net/ipv4/tcp_orphan_retries", "3");
    write_text("/proc/sys/net/ipv4/tcp_fin_timeout", "3");
    dprintf(STDOUT_FILENO, "ready\n");
    struct pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {listener, POLLIN, 0}};
    while (!events[0].revents)
        if (poll(events, 2, -1) > 0 && events[1].revents)
            close(accept(listener, NULL, NULL));
    remove_links();
    return 0;
}

/* Makes CAP_NET_ADMIN ambient, since an ordinary user's other capabilities are lost at exec. */
static void keep_network_rights(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets))
        fail("read", "capabilities");
    sets[0].inheritable |= 1U << CAP_NET_ADMIN;
    if (syscall(SYS_capset, &header, sets) ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, (unsigned long)CAP_NET_ADMIN, 0UL, 0UL))
        fail("keep", "CAP_NET_ADMIN");
}

int main(int argc, char **argv)
{
    if (argc >= 3 && !strcmp(argv[1], "hold"))
        return hold(argv[2], argv[3]);
    errno = EINVAL;
    if (argc < 4 || (strcmp(argv[1], "join") && strcmp(argv[1], "admin")))
        fail("read", "the command line");
    pid_t holder = holder_of(argv[2]);
    enter(holder, "user"), enter(holder, "net"), enter(holder, "mnt");
    if (!strcmp(argv[1], "admin") && geteuid())
        keep_network_rights();
    execvp(argv[3], argv + 3);
    fail("run", argv[3]);
}

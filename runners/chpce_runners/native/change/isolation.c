/* Namespaces and control groups. All of them end with the command. */
#include "change.h"

#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

static struct options limited;

/* An ordinary user gets other namespaces only together with a user namespace. */
static void enter_namespaces(int flags)
{
    unsigned user = geteuid(), group = getegid();
    if (!(flags & CLONE_NEWUSER) && !unshare(flags))
        return;
    if (unshare(flags | CLONE_NEWUSER) || !write_text("/proc/self/setgroups", "deny") ||
        !write_text("/proc/self/uid_map", format("%u %u 1", user, user)) ||
        !write_text("/proc/self/gid_map", format("%u %u 1", group, group)))
        fail("cannot make a user namespace");
}

void unshare_namespaces(char *names)
{
    enter_namespaces((has_word(names, "user") ? CLONE_NEWUSER : 0) |
                     (has_word(names, "ipc") ? CLONE_NEWIPC : 0) |
                     (has_word(names, "uts") ? CLONE_NEWUTS : 0));
}

static void enter_mount_namespace(void)
{
    enter_namespaces(CLONE_NEWNS);
    /* This keeps new mounts from spreading to the node. */
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
        fail("cannot make the mounts private");
}

void set_shm_size(char *bytes)
{
    enter_mount_namespace();
    if (mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, format("size=%s", bytes)))
        fail("cannot mount a /dev/shm of %s bytes", bytes);
}

/* It is read-only, as later trials use the same copy. */
void mount_copy(char *assignment)
{
    const char *target = strsep(&assignment, "=");
    enter_mount_namespace();
    struct statvfs source;
    if (statvfs(assignment, &source) || mount(assignment, target, NULL, MS_BIND, NULL))
        fail("cannot replace %s", target);
    /* These flags have the same values as their ST_ namesakes, and may be locked. */
    unsigned long kept = source.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
    if (mount(NULL, target, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, NULL))
        fail("cannot make the copy of %s read-only", target);
}

/* What is written goes to the trial's temporary folder, and ends with it. */
void mount_overlay(char *folder)
{
    const char *temporary = getenv("TMPDIR");
    char *layers = format("%s/overlay-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(layers) || mkdir(format("%s/upper", layers), 0755) ||
        mkdir(format("%s/work", layers), 0755))
        fail("cannot make %s", layers);
    enter_mount_namespace();
    char *options = format("lowerdir=%s,upperdir=%s/upper,workdir=%s/work", folder, layers, layers);
    if (mount("overlay", folder, "overlay", 0, options))
        fail("cannot mount an overlay on %s", folder);
}

void use_own_loopback(char *mtu)
{
    enter_namespaces(CLONE_NEWNET);
    int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ioctl(control, SIOCSIFMTU, &(struct ifreq){.ifr_name = "lo", .ifr_mtu = atoi(mtu)}) ||
        ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}))
        fail("cannot start a loopback interface with the MTU %s", mtu);
}

void set_cpu_quota(char *cores)
{
    if (!(limited.limits[CPU] = atof(cores) * 1000 + 0.5))
        refuse("a CPU quota of %s cores is too small", cores);
}

void set_memory_limit(char *bytes)
{
    limited.limits[MEMORY] = strtoull(bytes, NULL, 10);
}

static pid_t command;

static void pass_on(int number)
{
    kill(command, number);
}

/* Returns in a child that is in the new groups. The parent stays outside, to remove them. */
void enter_limits(void)
{
    if (!limited.limits[CPU] && !limited.limits[MEMORY])
        return;
    static struct groups groups;
    make_groups(&limited, &groups);
    open_groups(&groups);
    if ((command = fork()) < 0)
        fail("cannot start the command");
    if (!command) {
        if (!enter_groups())
            fail("cannot enter the control group");
        return;
    }
    signal(SIGTERM, pass_on);
    signal(SIGINT, pass_on);
    int status;
    while (waitpid(command, &status, 0) < 0)
        if (errno != EINTR)
            fail("cannot wait for the command");
    remove_groups();
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* Making and joining the namespaces, and giving up the privileges that come with them. */
#include "engine.h"

#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* The user namespace comes first: it grants the right to join the others. */
static const struct {
    const char *name;
    int flag;
} NAMESPACES[] = {
    {"user", CLONE_NEWUSER}, {"mnt", CLONE_NEWNS},  {"pid", CLONE_NEWPID},
    {"uts", CLONE_NEWUTS},   {"ipc", CLONE_NEWIPC},
};

static uid_t own_uid;
static gid_t own_gid;

static _Noreturn void refuse_user_namespace(const char *step)
{
    refuse("cannot %s a user namespace: %s\n"
           "Ask an administrator to allow unprivileged user namespaces.\n"
           "RHEL, SUSE and others: `sysctl user.max_user_namespaces=15000`, and no other "
           "user.max_*_namespaces at 0.\n"
           "Debian 10 and hardened kernels: `sysctl kernel.unprivileged_userns_clone=1`.\n"
           "Ubuntu 23.10 and later: `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, "
           "or an AppArmor profile with the rule `userns,` for chpce-engine.\n"
           "Inside Docker: start it with `--security-opt seccomp=unconfined "
           "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`.",
           step, strerror(errno));
}

/* Runs `init` as process 1 of new namespaces. It must begin with `map_own_ids`. */
__attribute__((noinline)) pid_t start_container(int (*init)(void *), void *argument)
{
    /* The child gets a copy of our stack, and grows it downwards from this array. */
    char stack[4096] __attribute__((aligned(64)));
    int flags = SIGCHLD;
    for (size_t i = 0; i < COUNT(NAMESPACES); i++)
        flags |= NAMESPACES[i].flag;
    own_uid = geteuid();
    own_gid = getegid();
    pid_t pid = clone(init, stack + sizeof stack, flags, argument);
    if (pid < 0 && (errno == EAGAIN || errno == ENOMEM))
        fail("cannot start a process");
    if (pid < 0)
        refuse_user_namespace("make");
    return pid;
}

void map_own_ids(void)
{
    /* AppArmor lets the namespace be made, and then denies its capabilities. */
    if (!write_text("/proc/self/setgroups", "deny") ||
        !write_text("/proc/self/uid_map", format("%u %u 1", own_uid, own_uid)) ||
        !write_text("/proc/self/gid_map", format("%u %u 1", own_gid, own_gid)))
        refuse_user_namespace("use");
}

void name_host(const char *name)
{
    if (name && sethostname(name, strlen(name)))
        fail("cannot set the host name %s", name);
}

/* The pid namespace applies only to children that this process starts afterwards. */
void join_container(pid_t server)
{
    int files[COUNT(NAMESPACES)];
    for (size_t i = 0; i < COUNT(NAMESPACES); i++) {
        files[i] = open(format("/proc/%d/ns/%s", server, NAMESPACES[i].name), O_RDONLY | O_CLOEXEC);
        if (files[i] < 0)
            fail("cannot open the container's %s namespace", NAMESPACES[i].name);
    }
    for (size_t i = 0; i < COUNT(NAMESPACES); i++) {
        if (setns(files[i], NAMESPACES[i].flag))
            fail("cannot join the container's %s namespace", NAMESPACES[i].name);
        close(files[i]);
    }
}

/* With an empty bounding set, not even uid 0 regains a capability at exec. */
bool drop_privileges(void)
{
    unsigned long capability = 0;
    while (!prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL))
        capability++;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return errno == EINVAL && !syscall(SYS_capset, &header, none) &&
           !prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL);
}

/* What processes share: the kernel, the processor, namespaces, mounts and control groups. */
#include "observer.h"

#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>

enum { SHARED_BYTES = 16384 };

static struct entry *surroundings;
static char *shared; /* what a child found */
static int subject;

/* A seccomp filter may kill the caller of a system call, so risky ones are made in a child. */
bool succeeds_in_child(bool (*test)(void))
{
    if (!shared)
        shared = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    memset(shared, 0, SHARED_BYTES);
    int status, child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(!test());
    }
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static bool may_set_numa_policy(void)
{
    int mode;
    return !syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0) || errno == ENOSYS;
}

/* An emulator hides itself from the process that it runs, but not from that one's child. */
static bool read_parents_program(void)
{
    return readlink(path_of("/proc/%d/exe", subject), shared, SHARED_BYTES - 1) > 0;
}

static void read_clock(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
}

static void call_kernel(void)
{
    syscall(SYS_getppid);
}

static double nanoseconds(void (*call)(void))
{
    double least = 1;
    for (int pass = 0; pass < 8; pass++) {
        double start = now();
        for (int i = 0; i < 50; i++)
            call();
        double seconds = (now() - start) / 50;
        least = seconds < least ? seconds : least;
    }
    return least * 1e9;
}

void append_system(struct text *record)
{
    static const char *const FILES[][2] = {
        {"cpuinfo", "/proc/cpuinfo"},
        {"boot", "/proc/sys/kernel/random/boot_id"},
        {"online", "/sys/devices/system/cpu/online"},
        {"thp", "/sys/kernel/mm/transparent_hugepage/enabled"},
        {"clock", "/sys/devices/system/clocksource/clocksource0/current_clocksource"},
    };
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++)
        append_field(record, FILES[i][0], read_file(FILES[i][1], 6000));
    struct utsname names;
    struct text uname_text = {0}, costs = {0}, devices = {0};
    if (!uname(&names))
        append(&uname_text, "%s\n%s\n%s", names.nodename, names.release, names.machine);
    append_field(record, "uname", uname_text);
    append(&costs, "%.1f %.1f %d %d %ld", nanoseconds(read_clock), nanoseconds(call_kernel),
           succeeds_in_child(may_set_numa_policy), prctl(PR_GET_TIMERSLACK), sysconf(_SC_CLK_TCK));
    append_field(record, "probes", costs);
    subject = proc_pid(getpid());
    if (succeeds_in_child(read_parents_program))
        append_field(record, "observer", (struct text){shared, strlen(shared)});
    DIR *folder = opendir("/dev/infiniband");
    for (struct dirent *each; folder && (each = readdir(folder));)
        if (*each->d_name != '.')
            append(&devices, "%s\n", each->d_name);
    append_field(record, "rdma", devices);
}

/* /sys/class/net may show another namespace's interfaces, so this asks in the process's own. */
static bool read_mtus(void)
{
    struct text own = read_link("/proc/self/ns/net");
    struct text its = read_link(path_of("/proc/%d/ns/net", subject));
    if (own.bytes && its.bytes && strcmp(own.bytes, its.bytes)) {
        int network = open(path_of("/proc/%d/ns/net", subject), O_RDONLY);
        setns(open(path_of("/proc/%d/ns/user", subject), O_RDONLY), CLONE_NEWUSER);
        if (setns(network, CLONE_NEWNET))
            return false;
    }
    int probe = socket(AF_INET, SOCK_DGRAM, 0);
    char *rest = read_file("/proc/self/net/dev", WHOLE).bytes, *end = shared;
    for (char *line; (line = strsep(&rest, "\n")) && end < shared + SHARED_BYTES - 64;) {
        struct ifreq request = {0};
        if (sscanf(line, " %15[^:]", request.ifr_name) == 1 && !ioctl(probe, SIOCGIFMTU, &request))
            end += sprintf(end, "%s %d\n", request.ifr_name, request.ifr_mtu);
    }
    return true;
}

/* Keeps a file as it was at first and at last, and returns whether this was the first time. */
static bool follow(const char *name, struct text value)
{
    char first[PATH_MAX + 80], last[PATH_MAX + 80];
    snprintf(first, sizeof first, "first:%s", name);
    snprintf(last, sizeof last, "last:%s", name);
    bool is_new = value.bytes && !find(surroundings, first);
    if (is_new)
        keep(&surroundings, first, (struct text){strdup(value.bytes), value.length});
    keep(&surroundings, last, value);
    return is_new;
}

static void follow_group(const char *controllers, char *group)
{
    static const char *const FILES[][2] = {
        {"cpu", "cpu.cfs_quota_us cpu.cfs_period_us cpu.shares cpu.stat"},
        {"memory", "memory.limit_in_bytes memory.failcnt memory.memsw.failcnt"},
        {"pids", "pids.max"},
        {"blkio", "blkio.throttle.read_bps_device blkio.throttle.write_bps_device "
                  "blkio.throttle.read_iops_device blkio.throttle.write_iops_device"},
        {"", "cpu.max cpu.weight cpu.stat memory.max memory.high memory.events pids.max io.max"},
    };
    char listed[256], wanted[16], path[PATH_MAX];
    snprintf(listed, sizeof listed, ",%s,", controllers);
    const char *files = NULL;
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++) {
        snprintf(wanted, sizeof wanted, ",%s,", FILES[i][0]);
        files = strstr(listed, wanted) ? FILES[i][1] : files;
    }
    /* A container may have its own group mounted at the top, so missing folders are passed. */
    for (char *end = group + strlen(group); files && end; end = strrchr(group, '/')) {
        *end = 0;
        for (const char *file = files; *file; file += strspn(file, " ")) {
            int length = strcspn(file, " ");
            snprintf(path, sizeof path, "/sys/fs/cgroup%s%s%s/%.*s", *controllers ? "/" : "",
                     controllers, group, length, file);
            if (strcmp(group, "/"))
                follow(path, read_file(path, WHOLE));
            file += length;
        }
    }
}

/* From the start of its exit, a process shows the top control groups of version 1. */
static bool is_exiting(int pid)
{
    enum { PF_EXITING = 4 };
    unsigned flags = PF_EXITING;
    struct text stat = read_file(path_of("/proc/%d/stat", pid), WHOLE);
    const char *rest = stat.bytes ? strrchr(stat.bytes, ')') : NULL;
    if (rest)
        sscanf(rest, ") %*c %*d %*d %*d %*d %*d %u", &flags);
    free(stat.bytes);
    return flags & PF_EXITING;
}

void sample_surroundings(struct process *process)
{
    static const char *const KINDS[] = {"user", "pid", "ipc", "net", "mnt", "uts", "cgroup"};
    struct text namespaces = {0};
    char name[64];
    int pid = process->pid;
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++) {
        struct text link = read_link(path_of("/proc/%d/ns/%s", pid, KINDS[i]));
        append(&namespaces, "%s", link.bytes ? link.bytes : "");
        free(link.bytes);
    }
    struct text membership = read_file(path_of("/proc/%d/cgroup", pid), WHOLE);
    if (is_exiting(pid)) { /* Asked last, as it may begin to exit at any time. */
        free(namespaces.bytes);
        free(membership.bytes);
        return;
    }
    long mounts = number_after(namespaces, "mnt:["), network = number_after(namespaces, "net:[");
    keep(&process->fields, "namespaces", namespaces);
    keep(&process->fields, "cgroup", membership);
    snprintf(name, sizeof name, "mounts:%ld", mounts);
    keep(&surroundings, name, read_file(path_of("/proc/%d/mounts", pid), WHOLE));
    snprintf(name, sizeof name, "route:%ld", network);
    keep(&surroundings, name, read_file(path_of("/proc/%d/net/route", pid), 4096));
    snprintf(name, sizeof name, "traffic:%ld", network);
    /* A new namespace may get its interfaces after it is first seen. */
    bool is_new = follow(name, read_file(path_of("/proc/%d/net/dev", pid), WHOLE));
    snprintf(name, sizeof name, "mtu:%ld", network);
    subject = pid;
    if ((is_new || process->ended) && succeeds_in_child(read_mtus))
        keep(&surroundings, name, (struct text){strdup(shared), strlen(shared)});
    struct entry *groups = find(process->fields, "cgroup");
    char *lines = groups ? strdup(groups->value.bytes) : NULL;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line)
            follow_group(controllers, line);
    }
    free(lines);
}

void append_surroundings(struct text *record)
{
    for (struct entry *each = surroundings; each; each = each->next)
        if (!strchr(each->name, '\n'))
            append_field(record, each->name, each->value);
}

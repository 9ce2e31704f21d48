/* Limits through control groups, v1 and v2.
 *
 * The container's process 1 makes and removes the groups. Only commands enter them, so the
 * engine's processes neither count against a limit nor are killed by it.
 */
#include "engine.h"

#include <dirent.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#define PREFIX "chpce-limits-"

enum { PERIOD_MICROSECONDS = 100000 };

static const char *const CONTROLLERS[LIMITS] = {"memory", "cpu", "pids"};

struct place {
    char *top, *folder; /* where the hierarchy is mounted, and a group in it */
    bool unified;
};

static struct {
    int parent;
    char *name;
} made[LIMITS];
static size_t made_count;
static int procs_files[LIMITS];
static size_t procs_file_count;

static _Noreturn void not_delegated(const char *controller, const char *why)
{
    refuse("the %s limit needs a delegated control group, but %s\n"
           "Ask the scheduler for the limit instead, or run under `systemd-run --user --scope` "
           "where systemd delegates `%s`, or name a group that you own with `cgroup`.",
           controller, why, controller);
}

/* Finds this process's group for a controller, or the chosen one. */
static struct place locate(const char *controller, const char *chosen)
{
    char *lines = read_text("/proc/self/cgroup"), *mountinfo = read_text("/proc/self/mountinfo");
    const char *group = NULL;
    bool unified = true;
    for (char *line; unified && (line = strsep(&lines, "\n")) && *line;) {
        strsep(&line, ":");
        char *names = strsep(&line, ":");
        unified = !has_word(names, controller);
        if (!unified || !*names)
            group = chosen ? chosen : line;
    }
    for (struct mount_entry entry; group && next_mount(&mountinfo, &entry);) {
        bool serves = unified ? !strcmp(entry.type, "cgroup2")
                              : !strcmp(entry.type, "cgroup") && has_word(entry.options, controller);
        if (serves && is_below(group, entry.root)) {
            const char *rest = group + (strcmp(entry.root, "/") ? strlen(entry.root) : 0);
            char *path = format("%s%s", entry.point, rest), *folder = realpath(path, NULL);
            if (!folder || !is_below(folder, entry.point))
                not_delegated(controller, format("%s is not a group", path));
            return (struct place){entry.point, folder, unified};
        }
    }
    not_delegated(controller, "no hierarchy with that controller is mounted");
}

/* Enables a controller for the children of a v2 group if necessary. Returns whether it is on. */
static bool enable_for_children(const char *folder, const char *controller)
{
    char *control = format("%s/cgroup.subtree_control", folder);
    if (has_word(read_text(control), controller))
        return true;
    const char *members = read_text(format("%s/cgroup.procs", folder));
    bool is_root = access(format("%s/cgroup.type", folder), F_OK);
    return (is_root || (members && !*members)) && write_text(control, format("+%s", controller));
}

/* In v2 a group with processes cannot have limited children, so search upwards for a parent. */
static char *unified_parent(const struct options *options, struct place place, const char *wanted)
{
    for (char *folder = format("%s", place.folder);; folder = dirname(folder)) {
        bool usable = !access(folder, W_OK) && !access(format("%s/cgroup.procs", folder), W_OK);
        for (enum limit limit = 0; usable && limit < LIMITS; limit++) {
            if (options->limits[limit] && locate(CONTROLLERS[limit], options->cgroup).unified) {
                wanted = CONTROLLERS[limit];
                usable = enable_for_children(folder, wanted);
            }
        }
        if (usable)
            return folder;
        if (options->cgroup || !strcmp(folder, place.top))
            not_delegated(wanted, format("you cannot make a group with it at %s", place.folder));
    }
}

/* A running container locks its groups, so unlocked ones were left by a killed container. */
static void remove_stale_groups(int parent)
{
    DIR *listing = fdopendir(openat(parent, ".", O_RDONLY | O_CLOEXEC));
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)))
            continue;
        int group = openat(parent, entry->d_name, O_RDONLY | O_CLOEXEC);
        if (!flock(group, LOCK_EX | LOCK_NB))
            unlinkat(parent, entry->d_name, AT_REMOVEDIR);
        close(group);
    }
    closedir(listing);
}

static char *make_group(const char *folder, const char *controller)
{
    char *path = format("%s/" PREFIX "XXXXXX", folder);
    int parent = open(folder, O_RDONLY | O_CLOEXEC);
    if (parent < 0 || access(folder, W_OK))
        not_delegated(controller, format("you cannot write to %s", folder));
    flock(parent, LOCK_EX); /* so that no other engine removes the new group as stale */
    remove_stale_groups(parent);
    if (!mkdtemp(path))
        fail("cannot make a control group in %s", folder);
    flock(open(path, O_RDONLY | O_CLOEXEC), LOCK_EX);
    flock(parent, LOCK_UN);
    made[made_count].parent = parent;
    made[made_count++].name = strrchr(path, '/') + 1;
    return path;
}

static bool set(const char *group, const char *file, unsigned long long value)
{
    return write_text(format("%s/%s", group, file), format("%llu", value));
}

static bool set_limit(const char *group, bool unified, enum limit limit, unsigned long long value)
{
    if (limit == PIDS)
        return set(group, "pids.max", value);
    if (limit == CPU) {
        unsigned long long quota = value * (PERIOD_MICROSECONDS / 1000);
        if (unified)
            return write_text(format("%s/cpu.max", group),
                              format("%llu %d", quota, PERIOD_MICROSECONDS));
        return set(group, "cpu.cfs_period_us", PERIOD_MICROSECONDS) &&
               set(group, "cpu.cfs_quota_us", quota);
    }
    /* Swap would get around the limit. Its file is missing where swap is not accounted. */
    return set(group, unified ? "memory.max" : "memory.limit_in_bytes", value) &&
           (set(group, unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
                unified ? 0 : value) || errno == ENOENT);
}

void make_groups(const struct options *options, struct groups *groups)
{
    const char *parents[LIMITS];
    for (enum limit limit = 0; limit < LIMITS; limit++) {
        if (!options->limits[limit])
            continue;
        const char *controller = CONTROLLERS[limit];
        struct place place = locate(controller, options->cgroup);
        char *parent = place.unified ? unified_parent(options, place, controller) : place.folder;
        size_t i = 0;
        while (i < groups->count && strcmp(parents[i], parent))
            i++;
        if (i == groups->count) {
            parents[groups->count++] = parent;
            snprintf(groups->paths[i], PATH_MAX, "%s", make_group(parent, controller));
        }
        if (!set_limit(groups->paths[i], place.unified, limit, options->limits[limit]))
            fail("the kernel refuses the %s limit", controller);
    }
}

/* Opens the files for `enter_groups`. Call this while the host's filesystem is still visible. */
void open_groups(const struct groups *groups)
{
    for (; procs_file_count < groups->count; procs_file_count++) {
        char *path = format("%s/cgroup.procs", groups->paths[procs_file_count]);
        if ((procs_files[procs_file_count] = open(path, O_WRONLY | O_CLOEXEC)) < 0)
            fail("cannot open %s", path);
    }
}

bool enter_groups(void)
{
    for (size_t i = 0; i < procs_file_count; i++)
        if (write(procs_files[i], "0", 1) != 1)
            return false;
    return true;
}

void remove_groups(void)
{
    while (made_count) {
        size_t i = --made_count;
        /* A group stays busy for a moment after its processes were killed. */
        for (int tries = 0; tries < 1000; tries++, sleep_ms(2))
            if (!unlinkat(made[i].parent, made[i].name, AT_REMOVEDIR) || errno != EBUSY)
                break;
    }
}

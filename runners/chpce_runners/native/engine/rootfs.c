/* The container's view of the filesystem. */
#include "engine.h"
#include "locked_flags.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

/* The new root is assembled here: every node has this folder, and no mount's source is in it. */
#define STAGE "/proc/fs"

static int open_source(const char *path)
{
    int file = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC); /* this form triggers autofs */
    if (file < 0 && errno == ENOTDIR)
        file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        fail("cannot open %s", path);
    return file;
}

/* Makes /dev/shm as large as the host's, since MPI gets SIGBUS if it is too small. */
static const char *shared_memory_options(void)
{
    struct statvfs host;
    if (statvfs("/dev/shm", &host))
        return "mode=1777";
    return format("mode=1777,size=%llu", (unsigned long long)host.f_blocks * host.f_frsize);
}

static void enter_read_only(int image, const char *name)
{
    if (mount(format("%d", image), STAGE, NULL, MS_BIND | MS_REC, NULL) || chroot(STAGE))
        fail("cannot mount the image %s", name);
    restrict_mounts("/", MS_RDONLY | MS_NODEV);
}

/* Unlike pivot_root, this works on diskless nodes, and needs no slow unmounting. */
static void move_stage_to_root(int host)
{
    if (fchdir(host) || chroot(".") || chdir(STAGE) || mount(".", "/", NULL, MS_MOVE, NULL) ||
        chroot("."))
        fail("cannot enter the new root");
}

/* The kernel allows a new /proc only where none of the node's is hidden under another mount. */
static _Noreturn void refuse_proc(int host)
{
    const char *cause = strerror(errno);
    char *mountinfo = fchdir(host) || chroot(".") ? NULL : read_text("/proc/self/mountinfo");
    for (struct mount_entry entry; next_mount(&mountinfo, &entry);) {
        /* What is below the stage is ours, and binfmt_misc's folder is meant for a mount. */
        if (strcmp(entry.point, "/proc") && is_below(entry.point, "/proc") &&
            !is_below(entry.point, STAGE) && !is_below(entry.point, "/proc/sys/fs/binfmt_misc"))
            refuse("cannot mount /proc, because a mount hides %s on this node: %s\nAsk an "
                   "administrator to remove it. If this is a container, start it with `--security-"
                   "opt systempaths=unconfined` (Docker) or `--security-opt unmask=ALL` (Podman).",
                   entry.point, cause);
    }
    refuse("cannot mount /proc: %s\nAsk an administrator whether SELinux, AppArmor or a "
           "system-call filter forbids it.", cause);
}

void build_root(const struct options *options)
{
    int host = open_source("/"), image = open_source(options->root);
    int devices = open_source("/dev"), system = open_source("/sys");
    int sources[options->bind_count + 1];
    for (size_t i = 0; i < options->bind_count; i++)
        sources[i] = open_source(options->binds[i].source);
    const char *shared_memory = shared_memory_options();
    unsigned long proc_flags = MS_NOSUID | MS_NODEV | MS_NOEXEC | atime_flags_of("/proc");
    mode_t mask = umask(0);

    if (options->overlay)
        open_layers(options->overlay_folder, STAGE);
    if (chdir("/proc/self/fd"))
        fail("cannot enter /proc/self/fd");
    if (options->overlay)
        enter_overlay(image, STAGE);
    else
        enter_read_only(image, options->root);

    /* All of the host's devices, so InfiniBand and GPUs work, with the user's own rights. */
    bind_mount(devices, "/dev", 0);
    if (options->overlay || strcmp(options->root, "/"))
        bind_mount(system, "/sys", MS_RDONLY | MS_NODEV);
    mount_tmpfs("/dev/shm", shared_memory);
    mount_tmpfs("/tmp", "mode=1777");
    for (size_t i = 0; i < options->bind_count; i++) {
        const struct bind *bind = &options->binds[i];
        bind_mount(sources[i], bind->target, MS_NODEV | (bind->writable ? 0 : MS_RDONLY));
        close(sources[i]);
    }
    /* Mount /proc last, so that no link in the image can reach our open files through it. */
    make_mount_point("/proc", true);
    if (mount("proc", "/proc", "proc", proc_flags, NULL))
        refuse_proc(host);
    seal_mirrors();

    move_stage_to_root(host);
    umask(mask);
    close(host), close(image), close(devices), close(system);
}

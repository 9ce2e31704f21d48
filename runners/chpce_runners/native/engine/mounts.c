/* Mounting inside the new root.
 *
 * The process is chrooted there, so an image's symbolic links cannot lead a target outside it.
 * Its working folder is the host's /proc/self/fd, so an open file's number names a source.
 */
#include "engine.h"

#include <dirent.h>
#include <libgen.h>
#include <stdint.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef SYS_mount_setattr
#define SYS_mount_setattr 442 /* the same on x86, POWER, Arm and RISC-V */
#endif
#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

static int *mirrors;
static size_t mirror_count;

static bool is_on_mount(int file, int id)
{
    const char *facts = read_text(format("../fdinfo/%d", file));
    return facts && strstr(facts, format("mnt_id:\t%d\n", id));
}

/* Before Linux 5.12, each mount must be remounted separately, repeating its current flags. */
static void restrict_one_by_one(const char *target, unsigned long flags)
{
    char *folder = realpath(target, NULL), *mountinfo = read_text("../mountinfo");
    if (!folder || !mountinfo)
        fail("cannot list the mounts below %s", target);
    for (struct mount_entry entry; next_mount(&mountinfo, &entry);) {
        if (!is_below(entry.point, folder))
            continue;
        /* Skip mounts that are inaccessible or covered: the command cannot reach them either. */
        int point = open(entry.point, O_PATH | O_CLOEXEC);
        if (point < 0)
            continue;
        unsigned long kept = (has_word(entry.flags, "ro") ? MS_RDONLY : 0) |
                             (has_word(entry.flags, "nodev") ? MS_NODEV : 0) |
                             (has_word(entry.flags, "noexec") ? MS_NOEXEC : 0);
        if (is_on_mount(point, entry.id) &&
            mount(NULL, format("%d", point), NULL, MS_REMOUNT | MS_BIND | flags | kept, NULL))
            fail("cannot restrict the mount %s", entry.point);
        close(point);
    }
}

/* Adds MS_NOSUID, and MS_RDONLY or MS_NODEV if given, to a mount and all below it. */
void restrict_mounts(const char *target, unsigned long flags)
{
    flags |= MS_NOSUID;
    /* These three flags have the same values as their MOUNT_ATTR_ namesakes. */
    struct {
        uint64_t set, clear, propagation, user_namespace;
    } change = {.set = flags};
    if (syscall(SYS_mount_setattr, AT_FDCWD, target, AT_RECURSIVE, &change, sizeof change))
        restrict_one_by_one(target, flags);
}

static void attach(int source, const char *target)
{
    if (mount(format("%d", source), target, NULL, MS_BIND | MS_REC, NULL))
        fail("cannot mount on %s", target);
}

void bind_mount(int source, const char *target, unsigned long flags)
{
    struct stat status, existing;
    if (fstat(source, &status))
        fail("cannot examine what is to be mounted on %s", target);
    bool folder = S_ISDIR(status.st_mode);
    make_mount_point(target, folder);
    if (!stat(target, &existing) && S_ISDIR(existing.st_mode) != folder)
        refuse("cannot mount a %s on %s, which is a %s in the image", folder ? "folder" : "file",
               target, folder ? "file" : "folder");
    attach(source, target);
    bool device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode);
    restrict_mounts(target, device ? flags & ~MS_NODEV : flags);
}

void mount_tmpfs(const char *target, const char *options)
{
    make_mount_point(target, true);
    if (mount("tmpfs", target, "tmpfs", MS_NOSUID | MS_NODEV, options))
        fail("cannot mount a tmpfs on %s", target);
}

static bool make_node(const char *path, bool folder)
{
    return !(folder ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) || errno == EEXIST;
}

/* Makes every entry of the source appear in a writable folder; `cover` mounts each one. */
void mirror_entries(int source, const char *target, void (*cover)(int, const char *))
{
    DIR *listing = fdopendir(openat(source, ".", O_RDONLY | O_CLOEXEC));
    if (!listing)
        fail("cannot list %s", target);
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        char *path = format("%s/%s", strcmp(target, "/") ? target : "", entry->d_name);
        char link[PATH_MAX] = "";
        struct stat status;
        int file = openat(source, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (file < 0 || fstat(file, &status))
            continue; /* removed meanwhile, or a dead network mount */
        if (readlinkat(file, "", link, sizeof link - 1) > 0) {
            if (symlink(link, path) && errno != EEXIST)
                fail("cannot make the link %s", path);
        } else if (make_node(path, S_ISDIR(status.st_mode))) {
            cover(file, path);
        } else {
            fail("cannot make the mount point %s", path);
        }
        close(file);
    }
    closedir(listing);
}

/* Replaces a read-only folder by a tmpfs with the same entries. Unlike an overlay, this works
 * on every kernel and filesystem, and puts no layer between a program and the image's files. */
static void mirror(const char *path)
{
    char *folder = realpath(path, NULL);
    int original = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!folder || original < 0)
        fail("cannot open %s", path);
    mount_tmpfs(folder, "mode=755");
    /* A mount on the root itself is reached only through its parent. */
    if (!strcmp(folder, "/") && chroot("/.."))
        fail("cannot enter the new root");
    mirror_entries(original, folder, attach);
    close(original);
    if (!(mirrors = realloc(mirrors, (mirror_count + 1) * sizeof *mirrors)))
        fail("cannot allocate memory");
    mirrors[mirror_count++] = open(folder, O_PATH | O_CLOEXEC);
}

static void make_missing(const char *target, bool folder, int links_left)
{
    if (!access(target, F_OK))
        return;
    if (errno != ENOENT)
        fail("cannot mount on %s", target);
    char *parent = dirname(format("%s", target)), link[PATH_MAX] = "";
    /* Images often have a dangling link, such as /etc/resolv.conf. */
    if (readlink(target, link, sizeof link - 1) > 0 && links_left) {
        make_missing(*link == '/' ? link : format("%s/%s", parent, link), folder, links_left - 1);
        return;
    }
    make_missing(parent, true, links_left);
    if (make_node(target, folder))
        return;
    /* EOVERFLOW: an overlay cannot copy a folder whose owner is not mapped. */
    if (errno == EROFS || errno == EACCES || errno == EOVERFLOW) {
        mirror(parent);
        if (make_node(target, folder))
            return;
    }
    fail("cannot make the mount point %s", target);
}

/* Makes a file or folder exist without changing the image. */
void make_mount_point(const char *target, bool folder)
{
    make_missing(target, folder, 40);
}

/* Makes the mirrors read-only. This remounts each tmpfs itself and not just one mount of it,
 * since a later mirror may hold a copy of that mount. */
void seal_mirrors(void)
{
    unsigned long flags = MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV;
    for (size_t i = 0; i < mirror_count; i++) {
        if (mount(NULL, format("%d", mirrors[i]), NULL, flags, NULL))
            fail("cannot make the image read-only");
        close(mirrors[i]);
    }
}

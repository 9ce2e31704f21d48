/* A writable layer on top of the image. Like mounts.c, this names folders by their open files,
 * which also keeps commas and colons out of the overlay's options. */
#include "engine.h"

#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* Holds `upper` and `work` for the root, and `parts/NAME/` with the same for each of its
 * top folders that has an overlay of its own. */
static int layers;

static char *make_folder(char *path)
{
    if (mkdir(path, 0755) && errno != EEXIST)
        fail("cannot write to the overlay's folder");
    return path;
}

static bool mount_layer(const char *lower, const char *layer, const char *target)
{
    char *options = format("lowerdir=%s,upperdir=%s,workdir=%s,userxattr", lower,
                           make_folder(format("%s/upper", layer)),
                           make_folder(format("%s/work", layer)));
    return !mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options);
}

static void cover_part(int part, const char *target)
{
    struct stat status;
    if (has_word("/proc /sys /dev /tmp", target)) /* These are replaced anyway. */
        return;
    /* The sockets in /run would not work through an overlay. */
    if (!strcmp(target, "/run") || fstat(part, &status) || !S_ISDIR(status.st_mode) ||
        !mount_layer(format("%d", part), make_folder(format("%d/parts%s", layers, target)), target))
        bind_mount(part, target, MS_RDONLY | MS_NODEV);
}

/* The folder stays open, and so locked, while the container lives. */
void open_layers(const char *folder, const char *stage)
{
    if (!folder && mount("tmpfs", stage, "tmpfs", MS_NOSUID | MS_NODEV, "mode=700"))
        fail("cannot mount a tmpfs for the overlay");
    if (folder && mkdir(folder, 0700) && errno != EEXIST)
        fail("cannot make the overlay's folder %s", folder);
    if ((layers = open(folder ? folder : stage, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        fail("cannot open the overlay's folder %s", folder ? folder : stage);
    if (flock(layers, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        refuse("another container uses the overlay's folder %s\nGive each its own.", folder);
}

/* Mounts an overlay of the image on `stage`, and makes that this process's root. */
void enter_overlay(int image, const char *stage)
{
    char *layer = format("%d", layers);
    /* The kernel refuses a lower folder with mounts in it, as the host's root has. Such a root
     * gets an overlay for each top folder instead, and folders with mounts stay read-only. */
    bool whole = mount_layer(format("%d", image), layer, stage);
    if (!whole && !mount_layer(make_folder(format("%s/empty", layer)), layer, stage))
        refuse("cannot mount a writable overlay: %s\nIt needs Linux 5.11 or later, and its folder "
               "on a local filesystem that is not itself an overlay. Otherwise bind the folders "
               "that must be writable.", strerror(errno));
    if (chroot(stage))
        fail("cannot enter the new root");
    if (!whole) {
        make_folder(format("%s/parts", layer));
        mirror_entries(image, "/", cover_part);
    }
}

/* In a user namespace, a new proc or sysfs must record access times as the node's own does. */
#include <sys/mount.h>
#include <sys/statvfs.h>

static inline unsigned long atime_flags_of(const char *path)
{
    struct statvfs node;
    if (statvfs(path, &node))
        return 0;
    unsigned long folders = node.f_flag & ST_NODIRATIME ? MS_NODIRATIME : 0;
    if (node.f_flag & ST_NOATIME)
        return folders | MS_NOATIME;
    return folders | (node.f_flag & ST_RELATIME ? MS_RELATIME : MS_STRICTATIME);
}

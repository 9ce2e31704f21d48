/* Mirrors a trial's folder between the host's share and the guest's own disk. */
#include "guest.h"

#include <dirent.h>
#include <limits.h>

static bool inwards;

static DIR *open_folder(int parent, const char *name) {
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    return folder < 0 ? NULL : fdopendir(folder);
}

static const char *next_name(DIR *folder) {
    for (struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..")) return entry->d_name;
    return NULL;
}

static bool remove_entry(int parent, const char *name) {
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW)) return true;
    DIR *folder = S_ISDIR(status.st_mode) ? open_folder(parent, name) : NULL;
    if (folder) {
        for (const char *child; (child = next_name(folder));) remove_entry(dirfd(folder), child);
        closedir(folder);
    }
    return !unlinkat(parent, name, folder ? AT_REMOVEDIR : 0) || failure("cannot remove %s", name);
}

static bool give_to_user(int parent, const char *name) {
    return !inwards || !fchownat(parent, name, user_id, group_id, AT_SYMLINK_NOFOLLOW);
}

static bool copy_file(int from, int to, const char *name, const struct stat *status) {
    static char buffer[1 << 20];
    /* QEMU has no privileges on the host, and must be able to read what it wrote. */
    mode_t mode = (status->st_mode & 0777) | (inwards ? 0 : 0600);
    struct timespec times[] = {status->st_atim, status->st_mtim};
    int source = openat(from, name, O_RDONLY);
    int copy = source < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    ssize_t count = -1;
    while (copy >= 0 && (count = read(source, buffer, sizeof buffer)) > 0)
        if (!write_all(copy, buffer, count)) break;
    bool done = (!count && !fchmod(copy, mode) && !futimens(copy, times) &&
                 give_to_user(to, name)) ||
                failure("cannot copy %s", name);
    close(source);
    close(copy);
    return done;
}

static bool copy_link(int from, int to, const char *name) {
    char target[PATH_MAX] = "";
    return (readlinkat(from, name, target, sizeof target - 1) > 0 &&
            !symlinkat(target, to, name) && give_to_user(to, name)) ||
           failure("cannot copy %s", name);
}

static bool is_current(const struct stat *source, const struct stat *copy) {
    if ((source->st_mode & S_IFMT) != (copy->st_mode & S_IFMT)) return false;
    return S_ISDIR(source->st_mode) ||
           (source->st_size == copy->st_size && source->st_mtim.tv_sec == copy->st_mtim.tv_sec &&
            source->st_mtim.tv_nsec == copy->st_mtim.tv_nsec);
}

/* Pipes, sockets and devices are neither copied nor removed. */
static bool is_mirrored(const struct stat *status) {
    return S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode);
}

static bool mirror(int from_parent, const char *from_name, int to_parent, const char *to_name);

static bool mirror_entry(int from, int to, const char *name) {
    struct stat source, copy;
    if (fstatat(from, name, &source, AT_SYMLINK_NOFOLLOW)) return failure("cannot read %s", name);
    bool exists = !fstatat(to, name, &copy, AT_SYMLINK_NOFOLLOW);
    if (exists && !is_current(&source, &copy)) {
        if (!remove_entry(to, name)) return false;
        exists = false;
    }
    if (S_ISDIR(source.st_mode)) {
        mode_t mode = (source.st_mode & 0777) | 0700;
        if (!exists && (mkdirat(to, name, mode) || !give_to_user(to, name)))
            return failure("cannot make %s", name);
        return mirror(from, name, to, name);
    }
    if (exists || !is_mirrored(&source)) return true;
    return S_ISLNK(source.st_mode) ? copy_link(from, to, name) : copy_file(from, to, name, &source);
}

static bool remove_if_gone(int from, int to, const char *name) {
    struct stat status;
    if (!fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) || errno != ENOENT) return true;
    if (fstatat(to, name, &status, AT_SYMLINK_NOFOLLOW) || !is_mirrored(&status)) return true;
    return remove_entry(to, name);
}

static bool mirror(int from_parent, const char *from_name, int to_parent, const char *to_name) {
    DIR *from = open_folder(from_parent, from_name);
    DIR *to = from ? open_folder(to_parent, to_name) : NULL;
    bool done = to || failure("cannot open %s", inwards ? to_name : from_name);
    for (const char *name; done && (name = next_name(to));)
        done = remove_if_gone(dirfd(from), dirfd(to), name);
    for (const char *name; done && (name = next_name(from));)
        done = mirror_entry(dirfd(from), dirfd(to), name);
    if (from) closedir(from);
    if (to) closedir(to);
    return done;
}

/* SHARE FOLDER */
bool op_copy_in(char **words) {
    inwards = true;
    return mirror(AT_FDCWD, words[0], AT_FDCWD, words[1]);
}

/* SHARE FOLDER */
bool op_copy_out(char **words) {
    inwards = false;
    return mirror(AT_FDCWD, words[1], AT_FDCWD, words[0]);
}

/* PATH...: create each folder, owned by the user. */
bool op_folder(char **words) {
    for (; *words; words++) {
        if (!make_folders(*words)) return false;
        if (chown(*words, user_id, group_id)) return failure("cannot make %s", *words);
    }
    return true;
}

/* PATH... */
bool op_remove(char **words) {
    for (; *words; words++)
        if (!remove_entry(AT_FDCWD, *words)) return false;
    return true;
}

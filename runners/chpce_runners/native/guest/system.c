/* Operations that set the guest up: mounts, small files and the network. */
#include "guest.h"

#include <arpa/inet.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

static bool make_parents(const char *path) {
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    for (char *slash = parent; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(parent, F_OK) && mkdir(parent, 0755)) return failure("cannot make %s", parent);
    }
    return true;
}

bool make_folders(const char *path) {
    if (!make_parents(path)) return false;
    return !access(path, F_OK) || !mkdir(path, 0755) || failure("cannot make %s", path);
}

static bool make_file(const char *path) {
    if (!make_parents(path)) return false;
    if (!access(path, F_OK)) return true;
    unlink(path); /* It may be a dangling link. */
    return !mknod(path, S_IFREG | 0644, 0) || failure("cannot make %s", path);
}

/* SOURCE TARGET TYPE OPTIONS */
bool op_mount(char **words) {
    if (!make_folders(words[1])) return false;
    return !mount(words[0], words[1], words[2], 0, words[3]) ||
           failure("cannot mount %s (%s) on %s", words[0], words[2], words[1]);
}

/* SOURCE TARGET [ro] */
bool op_bind(char **words) {
    struct stat source;
    if (stat(words[0], &source)) return failure("cannot share %s", words[1]);
    if (!(S_ISDIR(source.st_mode) ? make_folders : make_file)(words[1])) return false;
    if (mount(words[0], words[1], NULL, MS_BIND, NULL) ||
        (words[2] && mount(NULL, words[1], NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL)))
        return failure("cannot mount on %s", words[1]);
    return true;
}

static bool mount_if_root(const char *device, const char *target, const char *type) {
    char programs[PATH_MAX];
    struct stat status;
    if (mount(device, target, type, MS_SILENT, NULL)) return false;
    snprintf(programs, sizeof programs, "%s/bin", target);
    if (!lstat(programs, &status)) return true;
    umount(target);
    return false;
}

/* DEVICES TARGET TYPE...: mount the first device that matches the glob and holds /bin. */
bool op_find_root(char **words) {
    glob_t devices;
    bool mounted = false;
    if (!make_folders(words[1])) return false;
    if (!glob(words[0], 0, NULL, &devices)) {
        for (size_t i = 0; i < devices.gl_pathc; i++)
            for (char **type = words + 2; *type && !mounted; type++)
                mounted = mount_if_root(devices.gl_pathv[i], words[1], *type);
        globfree(&devices);
    }
    if (!mounted) strcpy(answer, "the disk image has no filesystem that mounts and holds /bin");
    return mounted;
}

/* ROOT: make it the root. Relative paths of later requests lead into the initramfs, whose mounts
 * commands do not see. MS_MOVE is needed, since a plain chroot forbids user namespaces. */
bool op_enter(char **words) {
    int initramfs = open("/", O_PATH | O_CLOEXEC);
    if (initramfs < 0 || chdir(words[0]) || mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") ||
        fchdir(initramfs))
        return failure("cannot enter the root");
    close(initramfs);
    return true;
}

/* TARGET NAME */
bool op_link(char **words) {
    return !symlink(words[0], words[1]) || failure("cannot make %s", words[1]);
}

/* PATH TEXT */
bool op_write(char **words) {
    int file = open(words[0], O_WRONLY | O_CREAT | O_TRUNC, 0644);
    bool done = (file >= 0 && write_all(file, words[1], strlen(words[1]))) ||
                failure("cannot write %s", words[0]);
    close(file);
    return done;
}

/* PATH: answer with its beginning. */
bool op_read(char **words) {
    FILE *file = fopen(words[0], "r");
    if (!file) return failure("cannot read %s", words[0]);
    answer[fread(answer, 1, sizeof answer - 1, file)] = '\0';
    fclose(file);
    return true;
}

/* PATH...: bring those that exist into the page cache. */
bool op_preload(char **words) {
    static char buffer[1 << 20];
    for (; *words; words++) {
        int file = open(*words, O_RDONLY);
        while (read(file, buffer, sizeof buffer) > 0) continue;
        close(file);
    }
    return true;
}

/* NAME */
bool op_hostname(char **words) {
    return !sethostname(words[0], strlen(words[0])) || failure("cannot set the host name");
}

static bool set_address(int handle, struct ifreq *request, unsigned long what, const char *text) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(text)};
    memcpy(&request->ifr_addr, &address, sizeof address);
    return !ioctl(handle, what, request);
}

/* INTERFACE ADDRESS NETMASK: bring it up. */
bool op_address(char **words) {
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", words[0]);
    int handle = socket(AF_INET, SOCK_DGRAM, 0);
    bool done = set_address(handle, &request, SIOCSIFADDR, words[1]) &&
                set_address(handle, &request, SIOCSIFNETMASK, words[2]) &&
                !ioctl(handle, SIOCGIFFLAGS, &request);
    request.ifr_flags |= IFF_UP;
    done = (done && !ioctl(handle, SIOCSIFFLAGS, &request)) ||
           failure("cannot bring up the network interface %s", words[0]);
    close(handle);
    return done;
}

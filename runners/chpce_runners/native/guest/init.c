/* Loads the drivers, then serves the host's requests. */
#include "guest.h"

#include <glob.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>

static const struct {
    const char *name;
    bool (*perform)(char **words);
} operations[] = {
    {"mount", op_mount},       {"bind", op_bind},       {"find-root", op_find_root},
    {"enter", op_enter},       {"link", op_link},       {"write", op_write},
    {"read", op_read},         {"preload", op_preload}, {"hostname", op_hostname},
    {"address", op_address},   {"copy-in", op_copy_in}, {"copy-out", op_copy_out},
    {"folder", op_folder},     {"remove", op_remove},   {"user", op_user},
    {"limit", op_limit},       {"run", op_run},
};

/* The host has numbered the modules in load order. */
static void load_modules(void) {
    glob_t found;
    if (glob("/modules/*", 0, NULL, &found)) return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int module = open(found.gl_pathv[i], O_RDONLY);
        if (syscall(SYS_finit_module, module, "", 0))
            fprintf(stderr, "cannot load %s: %s\n", found.gl_pathv[i], strerror(errno));
        close(module);
        unlink(found.gl_pathv[i]);
    }
    globfree(&found);
}

static bool perform(char **words) {
    answer[0] = '\0';
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (!strcmp(words[0], operations[i].name)) return operations[i].perform(words + 1);
    errno = ENOSYS;
    return failure("%s", words[0]);
}

int main(void) {
    /* Anywhere else it would mount over the system's folders and end the user's processes. */
    if (getpid() != 1) {
        fputs("this program runs only as the init of a virtual machine\n", stderr);
        return 2;
    }
    if (make_folders("/dev")) mount("dev", "/dev", "devtmpfs", 0, NULL);
    if (make_folders("/sys")) mount("sys", "/sys", "sysfs", 0, NULL);
    load_modules();
    if (open_channel()) {
        send_message(DONE, "", 0);
        for (char **words; (words = receive_request());) {
            bool done = perform(words);
            send_message(done ? DONE : FAILED, answer, strlen(answer));
        }
    } else {
        fputs("error: the kernel has no driver for the virtio serial port\n", stderr);
    }
    return reboot(RB_POWER_OFF);
}

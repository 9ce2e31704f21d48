/* Messages to and from the host, over a virtio serial port. */
#include "guest.h"

#include <glob.h>
#include <stdarg.h>
#include <stdint.h>

char answer[8192];
static int port = -1;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

bool failure(const char *format, ...) {
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(answer, sizeof answer / 2, format, arguments);
    va_end(arguments);
    snprintf(answer + strlen(answer), sizeof answer / 2, ": %s", cause);
    return false;
}

static bool is_our_port(const char *name_file) {
    char name[16] = "";
    FILE *file = fopen(name_file, "r");
    if (!file) return false;
    bool ours = fgets(name, sizeof name, file) && !strcmp(name, "chpce\n");
    fclose(file);
    return ours;
}

/* The driver learns of its ports, and then of their names, some time after it is loaded. */
bool open_channel(void) {
    for (double deadline = now() + 60; port < 0 && now() < deadline; usleep(5000)) {
        glob_t found;
        if (glob("/sys/class/virtio-ports/*/name", 0, NULL, &found)) continue;
        for (size_t i = 0; i < found.gl_pathc && port < 0; i++) {
            char name[32], device[64];
            if (!is_our_port(found.gl_pathv[i])) continue;
            if (sscanf(found.gl_pathv[i], "/sys/class/virtio-ports/%31[^/]", name) != 1) continue;
            snprintf(device, sizeof device, "/dev/%s", name);
            port = open(device, O_RDWR | O_CLOEXEC);
        }
        globfree(&found);
    }
    return port >= 0;
}

bool write_all(int descriptor, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)data + done, size - done);
        if (count < 0) return false;
        done += count;
    }
    return true;
}

static bool read_all(void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(port, (char *)data + done, size - done);
        if (count <= 0) return false;
        done += count;
    }
    return true;
}

void send_message(enum kind kind, const void *payload, size_t size) {
    uint8_t header[] = {kind, size, size >> 8, size >> 16, size >> 24};
    if (write_all(port, header, sizeof header)) write_all(port, payload, size);
}

char **receive_request(void) {
    static char *payload, **words;
    uint8_t header[5];
    if (!read_all(header, sizeof header)) return NULL;
    size_t size = header[1] | header[2] << 8 | header[3] << 16 | (size_t)header[4] << 24;
    if (!size || !(payload = realloc(payload, size)) || !read_all(payload, size)) return NULL;

    size_t count = 0;
    for (size_t i = 0; i < size; i++) count += !payload[i];
    if (!count || !(words = realloc(words, (count + 1) * sizeof *words))) return NULL;
    char *word = payload;
    for (size_t i = 0; i < count; i++, word += strlen(word) + 1) words[i] = word;
    words[count] = NULL;
    return words;
}

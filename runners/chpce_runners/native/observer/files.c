/* The files that a process has mapped or open.
 *
 * Each is kept under a letter and its path: (e)xecutable, (m)apped, (s)hared and writable,
 * (o)pen, open for (w)riting, (c)urrent folder, (t)emporary folder, /dev/s(h)m.
 */
#include "observer.h"

#include <elf.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

enum { BLOCK = 4096, HEAD_BLOCKS = 32, SPREAD_BLOCKS = 32, MOST_FILES = 1024, MOST_OPEN = 256 };
enum { MOST_NEEDED = 64 };

/* Hashes the size, the beginning, which has the linker's build id, and blocks spread over the
 * rest. Reading all of every library on every rank would take seconds. */
static uint64_t digest(int file, off_t size)
{
    uint64_t hash = size, words[BLOCK / 8];
    off_t blocks = (size + BLOCK - 1) / BLOCK, step = (blocks - HEAD_BLOCKS) / SPREAD_BLOCKS + 1;
    for (off_t block = 0; block < blocks; block += block < HEAD_BLOCKS ? 1 : step) {
        memset(words, 0, sizeof words);
        if (pread(file, words, BLOCK, block * BLOCK) < 0)
            return 0;
        for (size_t i = 0; i < BLOCK / 8; i++) {
            hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
            hash ^= hash >> 32;
        }
    }
    return hash;
}

static bool read_at(int file, void *target, size_t size, off_t offset)
{
    return pread(file, target, size, offset) == (ssize_t)size;
}

/* Appends the soname or "-", and then each library that it needs after a comma. */
static void append_names(struct text *text, int file, const Elf64_Ehdr *header)
{
    Elf64_Phdr segments[32];
    Elf64_Dyn entry;
    uint64_t table = 0, offsets[MOST_NEEDED + 1] = {0};
    size_t count = header->e_phnum < 32 ? header->e_phnum : 32, names = 1;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 ||
        !read_at(file, segments, count * sizeof *segments, header->e_phoff))
        count = 0;
    for (Elf64_Phdr *each = segments; each < segments + count; each++)
        for (uint64_t at = 0; each->p_type == PT_DYNAMIC && at < each->p_filesz; at += sizeof entry) {
            if (!read_at(file, &entry, sizeof entry, each->p_offset + at) || !entry.d_tag)
                break;
            table = entry.d_tag == DT_STRTAB ? entry.d_un.d_ptr : table;
            offsets[0] = entry.d_tag == DT_SONAME ? entry.d_un.d_val : offsets[0];
            if (entry.d_tag == DT_NEEDED && names <= MOST_NEEDED)
                offsets[names++] = entry.d_un.d_val;
        }
    for (size_t i = 0; i < names; i++) {
        char name[256] = "";
        for (Elf64_Phdr *each = segments; offsets[i] && each < segments + count; each++)
            if (each->p_type == PT_LOAD && table - each->p_vaddr < each->p_filesz &&
                pread(file, name, 255, table - each->p_vaddr + each->p_offset + offsets[i]) > 0)
                name[strcspn(name, " ,\n")] = 0;
        append(text, "%s%s", i ? "," : "", *name ? name : "-");
    }
}

/* Returns "SIZE CAPACITY INODE DIGEST MACHINE NAMES", with "-" for what does not apply. */
struct text describe_file(const char *path)
{
    static struct entry *hashed;
    struct text text = {0};
    struct stat status;
    struct statvfs filesystem = {0};
    if (stat(path, &status))
        return text;
    char key[80];
    snprintf(key, sizeof key, "%jx %jx %jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
             (uintmax_t)status.st_size);
    struct entry *known = find(hashed, key);
    if (known) {
        append(&text, "%s", known->value.bytes);
        return text;
    }
    statvfs(path, &filesystem);
    append(&text, "%jd %ju %ju ", (intmax_t)status.st_size,
           (uintmax_t)filesystem.f_blocks * filesystem.f_frsize, (uintmax_t)status.st_ino);
    Elf64_Ehdr header;
    /* Reading a file of /proc, whose size is 0, may block or take its content away. */
    bool has_header = S_ISREG(status.st_mode) && status.st_size >= (off_t)sizeof header;
    int file = has_header ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file >= 0 && read_at(file, &header, sizeof header, 0) && !memcmp(&header, ELFMAG, SELFMAG)) {
        append(&text, "%016jx %d ", (uintmax_t)digest(file, status.st_size), header.e_machine);
        append_names(&text, file, &header);
        keep(&hashed, key, (struct text){strdup(text.bytes), text.length});
    } else {
        append(&text, "- - -");
    }
    if (file >= 0)
        close(file);
    return text;
}

/* `link` is the file's link in /proc/PID, if it has one. */
static void add(struct process *process, char kind, const char *path, const char *link)
{
    char name[PATH_MAX + 2];
    snprintf(name, sizeof name, "%c%s", kind, path);
    int count = 0;
    for (struct entry *each = process->files; each; each = each->next, count++)
        if (!strcmp(each->name, name) && !strchr("cth", kind))
            return;
    if (count >= (strchr("ow", kind) ? MOST_OPEN : MOST_FILES))
        return;
    struct text text = describe_file(link ? path_of("/proc/%d/%s", process->pid, link)
                                          : path_of("/proc/%d/root%s", process->pid, path));
    if (!text.bytes && kind == 'm') /* After a chroot, /proc shows paths from the observer's root. */
        text = describe_file(path);
    if (!text.bytes && strchr("msow", kind)) /* It may have been closed since. */
        append(&text, "- - - - - -");
    keep(&process->files, name, text);
}

static void add_link(struct process *process, char kind, const char *link)
{
    struct text target = read_link(path_of("/proc/%d/%s", process->pid, link));
    if (target.bytes && *target.bytes == '/')
        add(process, kind, target.bytes, link);
    free(target.bytes);
}

/* Open MPI attaches one page for a moment, to try System V's shared memory, even if it uses TCP. */
static bool is_trial_segment(const char *line, const char *path)
{
    char *rest;
    unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
    return !strncmp(path, "/SYSV", 5) && end - start <= (unsigned long)getpagesize();
}

void sample_mappings(struct process *process)
{
    struct text maps = read_file(path_of("/proc/%d/maps", process->pid), WHOLE);
    if (maps.bytes) {
        struct text vdso = {0};
        append(&vdso, "%d", !!strstr(maps.bytes, "[vdso]"));
        keep(&process->fields, "vdso", vdso);
    }
    const char *previous = "";
    for (char *rest = maps.bytes, *line; (line = strsep(&rest, "\n"));) {
        const char *mode = strchr(line, ' '), *path = strchr(line, '/');
        if (!mode || !path || !strcmp(path, previous) || is_trial_segment(line, path))
            continue;
        add(process, mode[2] == 'w' && mode[4] == 's' ? 's' : 'm', path, NULL);
        previous = path;
    }
    free(maps.bytes);
}

static void add_descriptors(struct process *process)
{
    DIR *folder = opendir(path_of("/proc/%d/fd", process->pid));
    long sockets = 0, count = 0;
    for (struct dirent *each; folder && (each = readdir(folder)) && count++ < MOST_FILES;) {
        char link[300], protocol[16] = "";
        struct stat status;
        snprintf(link, sizeof link, "fd/%s", each->d_name);
        const char *path = path_of("/proc/%d/%s", process->pid, link);
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
        sockets += !strncmp(protocol, "TCP", 3);
        /* The descriptor may go to another file at any time, so its name is read twice. */
        struct text target = read_link(path);
        bool has_mode = target.bytes && *target.bytes == '/' && !lstat(path, &status);
        struct text again = has_mode ? read_link(path) : (struct text){0};
        if (again.bytes && !strcmp(target.bytes, again.bytes))
            add(process, status.st_mode & S_IWUSR ? 'w' : 'o', target.bytes, link);
        free(target.bytes);
        free(again.bytes);
    }
    if (folder)
        closedir(folder);
    if (sockets > process->tcp_sockets)
        process->tcp_sockets = sockets;
}

static const char *temporary_folder(struct process *process)
{
    struct entry *variables = find(process->fields, "environ");
    for (size_t at = 0; variables && at < variables->value.length;) {
        const char *variable = variables->value.bytes + at;
        if (!strncmp(variable, "TMPDIR=/", 8))
            return variable + 7;
        at += strlen(variable) + 1;
    }
    return "/tmp";
}

void sample_files(struct process *process)
{
    add_link(process, 'e', "exe");
    add_link(process, 'c', "cwd");
    add(process, 't', temporary_folder(process), NULL);
    add(process, 'h', "/dev/shm", NULL);
    sample_mappings(process);
    add_descriptors(process);
}

/* A process has one tracer at most, so debuggers, strace and PRoot must be left alone. So must a
 * program that looks for a debugger. */
bool may_trace_others(int pid)
{
    struct stat status;
    bool found = false;
    int file = open(path_of("/proc/%d/exe", pid), O_RDONLY | O_CLOEXEC);
    if (file >= 0 && !fstat(file, &status)) {
        size_t size = status.st_size < WHOLE ? status.st_size : WHOLE;
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
        if (bytes != MAP_FAILED) {
            found = memmem(bytes, size, "ptrace", 6) || memmem(bytes, size, "TracerPid", 9);
            munmap(bytes, size);
        }
    }
    if (file >= 0)
        close(file);
    return found;
}

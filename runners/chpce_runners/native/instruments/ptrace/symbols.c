/* Names the function at an address of another process, from the files that it has mapped. */
#define _GNU_SOURCE
#include "symbols.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A library may be unloaded, and another mapped in its place. */
enum { MAPPINGS_LAST_NS = 250000000 };

static const char UNKNOWN[] = "[unknown]";

struct symbol {
    uint64_t start, size;
    const char *name;
};

struct file {
    struct file *next;
    char *path;
    uint64_t inode;
    int loaded;
    const ElfW(Phdr) *segments;
    struct symbol *symbols;
    size_t segment_count, symbol_count;
};

struct mapping {
    uint64_t start, end, offset;
    struct file *file;
};

static struct file *file_named(const char *path, uint64_t inode)
{
    static struct file *files;
    struct file *file = files;
    while (file && (file->inode != inode || strcmp(file->path, path)))
        file = file->next;
    if (!file) {
        file = malloc(sizeof *file);
        *file = (struct file){.next = files, .path = strdup(path), .inode = inode};
        files = file;
    }
    return file;
}

/* By address. Of several names for one address, the usual one comes last: malloc, not __malloc. */
static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    int underscores = strspn(b->name, "_") - strspn(a->name, "_");
    return underscores ? underscores : strcmp(b->name, a->name);
}

static int within(uint64_t size, uint64_t offset, uint64_t length)
{
    return offset <= size && length <= size - offset;
}

static void add_symbols(struct file *file, const char *bytes, uint64_t size,
                        const ElfW(Shdr) *table, const ElfW(Shdr) *names)
{
    if (!within(size, table->sh_offset, table->sh_size) ||
        !within(size, names->sh_offset, names->sh_size) || !names->sh_size ||
        bytes[names->sh_offset + names->sh_size - 1])
        return;
    const ElfW(Sym) *entries = (const void *)(bytes + table->sh_offset);
    size_t count = table->sh_size / sizeof *entries;
    size_t room = file->symbol_count + count + 1;
    file->symbols = realloc(file->symbols, room * sizeof *file->symbols);
    for (const ElfW(Sym) *entry = entries; entry < entries + count; entry++)
        if (ELF64_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_shndx != SHN_UNDEF &&
            entry->st_size && entry->st_name < names->sh_size)
            file->symbols[file->symbol_count++] = (struct symbol){
                entry->st_value, entry->st_size, bytes + names->sh_offset + entry->st_name};
}

static void load(struct file *file, pid_t thread)
{
    /* Through the thread's own root, since the program may have entered a container. */
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%d/root%s", thread, file->path);
    int descriptor = open(path, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0)
        descriptor = open(file->path, O_RDONLY | O_NONBLOCK);
    struct stat status;
    uint64_t size = fstat(descriptor, &status) ? 0 : status.st_size;
    const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    const ElfW(Ehdr) *head = (const void *)bytes;
    if (bytes == MAP_FAILED || size < sizeof *head || memcmp(bytes, ELFMAG, SELFMAG) ||
        head->e_ehsize != sizeof *head ||
        !within(size, head->e_phoff, head->e_phnum * sizeof(ElfW(Phdr))) ||
        !within(size, head->e_shoff, head->e_shnum * sizeof(ElfW(Shdr))))
        return;
    file->segments = (const void *)(bytes + head->e_phoff);
    file->segment_count = head->e_phnum;
    const ElfW(Shdr) *sections = (const void *)(bytes + head->e_shoff);
    for (const ElfW(Shdr) *one = sections; one < sections + head->e_shnum; one++)
        if ((one->sh_type == SHT_SYMTAB || one->sh_type == SHT_DYNSYM) &&
            one->sh_link < head->e_shnum)
            add_symbols(file, bytes, size, one, sections + one->sh_link);
    if (file->symbols)
        qsort(file->symbols, file->symbol_count, sizeof *file->symbols, by_address);
}

static const char *function_at(const struct file *file, uint64_t offset)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const ElfW(Phdr) *segment = file->segments + i;
        if (segment->p_type != PT_LOAD || offset - segment->p_offset >= segment->p_filesz)
            continue;
        uint64_t address = offset - segment->p_offset + segment->p_vaddr;
        size_t low = 0, high = file->symbol_count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (file->symbols[middle].start <= address)
                low = middle + 1;
            else
                high = middle;
        }
        if (low && address - file->symbols[low - 1].start < file->symbols[low - 1].size)
            return file->symbols[low - 1].name;
    }
    return UNKNOWN;
}

static void read_mappings(struct mappings *known, pid_t thread)
{
    char line[PATH_MAX + 128], mode[5];
    snprintf(line, sizeof line, "/proc/%d/maps", thread);
    FILE *maps = fopen(line, "r");
    known->count = 0;
    while (maps && fgets(line, sizeof line, maps)) {
        unsigned long long start, end, offset, inode;
        int path = 0;
        line[strcspn(line, "\t\n")] = 0;
        if (sscanf(line, "%llx-%llx %4s %llx %*s %llu %n", &start, &end, mode, &offset, &inode,
                   &path) == 5 && mode[2] == 'x') {
            known->all = realloc(known->all, (known->count + 1) * sizeof *known->all);
            struct file *file = file_named(line[path] ? line + path : "[anon]", inode);
            known->all[known->count++] = (struct mapping){start, end, offset, file};
        }
    }
    if (maps)
        fclose(maps);
}

static const struct mapping *mapping_at(const struct mappings *known, uint64_t address)
{
    for (size_t i = 0; i < known->count; i++)
        if (known->all[i].start <= address && address < known->all[i].end)
            return known->all + i;
    return NULL;
}

struct place locate(struct mappings *known, pid_t thread, uint64_t address, int64_t now)
{
    if (now - known->read_at > MAPPINGS_LAST_NS || !mapping_at(known, address)) {
        read_mappings(known, thread);
        known->read_at = now;
    }
    const struct mapping *mapping = mapping_at(known, address);
    if (!mapping)
        return (struct place){UNKNOWN, UNKNOWN};
    struct file *file = mapping->file;
    if (!file->loaded && file->path[0] == '/')
        load(file, thread);
    file->loaded = 1;
    return (struct place){file->path, function_at(file, address - mapping->start + mapping->offset)};
}

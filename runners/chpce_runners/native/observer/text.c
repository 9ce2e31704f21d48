/* Texts, and reading them from files. */
#include "observer.h"

#include <stdarg.h>
#include <time.h>

/* Seconds since the first call. */
double now(void)
{
    static double first;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double seconds = time.tv_sec + time.tv_nsec / 1e9;
    if (!first)
        first = seconds;
    return seconds - first;
}

/* The result is valid until the next call. */
const char *path_of(const char *format, ...)
{
    static char path[PATH_MAX + 64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    return path;
}

static void append_bytes(struct text *text, const char *bytes, size_t length)
{
    char *grown = realloc(text->bytes, text->length + length + 1);
    if (!grown)
        return;
    memcpy(grown + text->length, bytes, length);
    text->bytes = grown;
    text->length += length;
    grown[text->length] = 0;
}

void append(struct text *text, const char *format, ...)
{
    char *added;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&added, format, arguments);
    va_end(arguments);
    if (length >= 0) {
        append_bytes(text, added, length);
        free(added);
    }
}

/* An empty value adds nothing. */
void append_field(struct text *text, const char *name, struct text value)
{
    if (value.length) {
        append(text, "%s %zu\n", name, value.length);
        append_bytes(text, value.bytes, value.length);
    }
}

struct text read_file(const char *path, size_t most)
{
    struct text text = {0};
    char chunk[16384];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return text;
    for (ssize_t count; text.length < most; append_bytes(&text, chunk, count))
        if ((count = read(file, chunk, most < sizeof chunk ? most : sizeof chunk)) <= 0)
            break;
    close(file);
    return text;
}

struct text read_link(const char *path)
{
    struct text text = {0};
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    if (length > 0)
        append_bytes(&text, target, length);
    return text;
}

long number_after(struct text text, const char *label)
{
    const char *found = text.bytes ? strstr(text.bytes, label) : NULL;
    return found ? atol(found + strlen(label)) : 0;
}

struct entry *find(struct entry *list, const char *name)
{
    while (list && strcmp(list->name, name))
        list = list->next;
    return list;
}

/* Takes over the value. An empty one, as a process that is exiting gives, replaces nothing. */
void keep(struct entry **list, const char *name, struct text value)
{
    while (*list && strcmp((*list)->name, name))
        list = &(*list)->next;
    if (value.length && !*list && (*list = calloc(1, sizeof **list)))
        (*list)->name = strdup(name);
    if (value.length && *list) {
        free((*list)->value.bytes);
        (*list)->value = value;
    } else {
        free(value.bytes);
    }
}

void forget(struct entry **list)
{
    for (struct entry *entry; (entry = *list); free(entry)) {
        *list = entry->next;
        free(entry->name);
        free(entry->value.bytes);
    }
}

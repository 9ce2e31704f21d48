/* Errors, text and small files. The engine is short-lived, so little is freed. */
#include "engine.h"

#include <stdarg.h>
#include <time.h>

static void print_error(const char *template, va_list arguments, const char *cause)
{
    char text[2 * PATH_MAX];
    vsnprintf(text, sizeof text, template, arguments);
    dprintf(STDERR_FILENO, "chpce: error: %s%s%s\n", text, *cause ? ": " : "", cause);
}

void fail(const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    print_error(template, arguments, strerror(errno));
    va_end(arguments);
    remove_groups();
    _exit(ENGINE_FAILED);
}

void refuse(const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    print_error(template, arguments, "");
    va_end(arguments);
    remove_groups();
    _exit(ENGINE_FAILED);
}

char *format(const char *template, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, template);
    if (vasprintf(&text, template, arguments) < 0)
        fail("cannot allocate memory");
    va_end(arguments);
    return text;
}

/* Returns NULL if the file cannot be opened. */
char *read_text(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *text = NULL;
    size_t size = 0;
    if (getdelim(&text, &size, '\0', file) < 0) {
        free(text);
        text = strdup("");
    }
    fclose(file);
    return text;
}

bool write_text(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = write(file, text, strlen(text)) == (ssize_t)strlen(text);
    close(file);
    return written;
}

/* Whether a path is the folder or lies in it. */
bool is_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
    return !strncmp(path, folder, length) && (path[length] == '/' || !path[length]);
}

/* Whether a list, separated by commas or white space, holds the word. */
bool has_word(const char *list, const char *word)
{
    while (list && *list) {
        size_t length = strcspn(list, ", \n");
        if (length == strlen(word) && !strncmp(list, word, length))
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

void sleep_ms(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

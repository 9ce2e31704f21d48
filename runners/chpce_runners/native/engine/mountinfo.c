/* Reading /proc/self/mountinfo. */
#include "engine.h"

/* The kernel writes a space, tab, newline or backslash in a path as \ooo. */
static char *unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return path;
}

/* Parses the next line and advances past it. The text is modified in place. */
bool next_mount(char **mountinfo, struct mount_entry *entry)
{
    char *line = strsep(mountinfo, "\n");
    char *rest = line ? strstr(line, " - ") : NULL;
    if (!rest)
        return false;
    rest += strlen(" - ");
    entry->type = strsep(&rest, " ");
    strsep(&rest, " "); /* the source */
    entry->options = rest;
    entry->id = atoi(strsep(&line, " "));
    strsep(&line, " "); /* the parent */
    strsep(&line, " "); /* the device */
    entry->root = unescape(strsep(&line, " "));
    entry->point = unescape(strsep(&line, " "));
    entry->flags = strsep(&line, " ");
    return true;
}

/* Environment variables, and the loader's lists among them. */
#include "change.h"

static void set(const char *name, const char *value)
{
    if (setenv(name, value, 1))
        fail("cannot set %s", name);
}

void set_variable(char *assignment)
{
    const char *name = strsep(&assignment, "=");
    set(name, assignment);
}

void unset_variable(char *name)
{
    if (unsetenv(name))
        fail("cannot unset %s", name);
}

static void prepend(const char *name, const char *entry)
{
    const char *others = getenv(name);
    set(name, others && *others ? format("%s:%s", entry, others) : entry);
}

void add_preload(char *library)
{
    /* The loader would skip it with a warning. */
    if (strpbrk(library, ": "))
        refuse("cannot preload %s, as its path has a space or a colon", library);
    if (strchr(library, '/') && access(library, R_OK))
        fail("cannot preload %s", library);
    prepend("LD_PRELOAD", library);
}

void remove_preload(char *library)
{
    const char *given = getenv("LD_PRELOAD");
    char *entries = strdup(given ? given : ""), *kept = "";
    bool found = false;
    for (const char *entry; (entry = strsep(&entries, ": "));) {
        if (!strcmp(entry, library))
            found = true;
        else if (*entry)
            kept = format("%s%s%s", kept, *kept ? ":" : "", entry);
    }
    if (!found)
        refuse("%s is not in LD_PRELOAD before the program starts", library);
    if (*kept)
        set("LD_PRELOAD", kept);
    else
        unset_variable("LD_PRELOAD");
}

void add_search_folder(char *folder)
{
    if (access(folder, X_OK))
        fail("cannot search %s for libraries", folder);
    prepend("LD_LIBRARY_PATH", folder);
}

#include "change.h"

static const struct {
    const char *name;
    void (*make)(char *argument);
} ACTIONS[] = {
    {"set", set_variable},
    {"unset", unset_variable},
    {"preload", add_preload},
    {"no-preload", remove_preload},
    {"search", add_search_folder},
    {"cpus", set_cpus},
    {"rlimit", set_rlimit},
    {"nice", set_nice},
    {"policy", set_policy},
    {"timer-slack", set_timer_slack},
    {"thp", set_thp},
    {"memory-policy", set_memory_policy},
    {"mitigate", set_mitigation},
    {"filter", add_filter},
    {"unshare", unshare_namespaces},
    {"cpu-quota", set_cpu_quota},
    {"memory-limit", set_memory_limit},
    {"shm-size", set_shm_size},
    {"mount", mount_copy},
    {"overlay", mount_overlay},
    {"loopback", use_own_loopback},
};

static void make(char *change)
{
    const char *name = strsep(&change, " ");
    for (size_t i = 0; change && i < COUNT(ACTIONS); i++)
        if (!strcmp(name, ACTIONS[i].name))
            return ACTIONS[i].make(change);
    refuse("%s is no change", name);
}

int main(int count, char **words)
{
    if (count == 2 && !strcmp(words[1], "--time-filter"))
        return printf("%f\n", time_filter_step()) < 0;
    /* The command is found as it would be without the changes, so it stays the same program. */
    const char *path = getenv("PATH");
    char *search_path = strdup(path ? path : "/usr/bin:/bin");
    for (words++; *words && strcmp(*words, "--"); words++)
        make(*words);
    if (!*words || !*++words)
        refuse("no command follows the changes");
    enter_limits();
    if (strchr(*words, '/'))
        execvp(*words, words);
    else
        for (const char *folder; (folder = strsep(&search_path, ":"));)
            execvp(format("%s/%s", *folder ? folder : ".", *words), words);
    fail("cannot run %s", *words);
}

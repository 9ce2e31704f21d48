/* What a process hands down to the programs that it starts. */
#include "change.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { MOST = 10000, WORD_BITS = 8 * sizeof(unsigned long) };

struct mask {
    unsigned long words[MOST / WORD_BITS + 1];
};

struct named {
    const char *name;
    int value;
};

/* A table ends with an entry that has no name. */
static int look_up(const struct named *table, const char *name)
{
    for (; table->name; table++)
        if (!strcmp(table->name, name))
            return table->value;
    refuse("%s is not known", name);
}

/* Reads a list such as 0-3,8. */
static struct mask read_list(const char *list)
{
    struct mask mask = {0};
    for (char *rest = strdup(list), *range; (range = strsep(&rest, ","));) {
        unsigned long first = strtoul(range, &range, 10);
        unsigned long last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;
        for (; first <= last && first < MOST; first++)
            mask.words[first / WORD_BITS] |= 1UL << first % WORD_BITS;
    }
    return mask;
}

static long own_rank(void)
{
    const char *names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (getenv(names[i]))
            return atol(getenv(names[i]));
    return 0;
}

/* The ranks take the lists, which are separated by slashes, in turn. */
void set_cpus(char *lists)
{
    long count = 1;
    for (const char *slash = lists; (slash = strchr(slash, '/')); slash++)
        count++;
    for (long skipped = own_rank() % count; skipped > 0; skipped--)
        strsep(&lists, "/");
    const char *list = strsep(&lists, "/");
    struct mask wanted = read_list(list), granted = {0};
    if (sched_setaffinity(0, sizeof wanted, (cpu_set_t *)&wanted) ||
        sched_getaffinity(0, sizeof granted, (cpu_set_t *)&granted))
        fail("cannot run on the CPUs %s", list);
    if (memcmp(&wanted, &granted, sizeof wanted))
        refuse("cannot run on all of the CPUs %s: the node or a cpuset lacks some", list);
}

static rlim_t read_limit(const char *text)
{
    return strcmp(text, "unlimited") ? strtoull(text, NULL, 10) : RLIM_INFINITY;
}

void set_rlimit(char *assignment)
{
    static const struct named resources[] = {
        {"as", RLIMIT_AS},           {"core", RLIMIT_CORE},
        {"cpu", RLIMIT_CPU},         {"data", RLIMIT_DATA},
        {"fsize", RLIMIT_FSIZE},     {"locks", RLIMIT_LOCKS},
        {"memlock", RLIMIT_MEMLOCK}, {"msgqueue", RLIMIT_MSGQUEUE},
        {"nice", RLIMIT_NICE},       {"nofile", RLIMIT_NOFILE},
        {"nproc", RLIMIT_NPROC},     {"rss", RLIMIT_RSS},
        {"rtprio", RLIMIT_RTPRIO},   {"rttime", RLIMIT_RTTIME},
        {"stack", RLIMIT_STACK},     {"sigpending", RLIMIT_SIGPENDING},
        {NULL, 0},
    };
    const char *name = strsep(&assignment, "="), *soft = strsep(&assignment, ":");
    struct rlimit limit = {read_limit(soft), read_limit(assignment)};
    if (setrlimit(look_up(resources, name), &limit))
        fail("cannot set the %s limit to %s:%s", name, soft, assignment);
}

void set_nice(char *value)
{
    if (setpriority(PRIO_PROCESS, 0, atoi(value)))
        fail("cannot set the nice value %s", value);
}

void set_policy(char *name)
{
    static const struct named policies[] = {
        {"other", SCHED_OTHER}, {"batch", SCHED_BATCH}, {"idle", SCHED_IDLE}, {NULL, 0}};
    if (syscall(SYS_sched_setscheduler, 0, look_up(policies, name), &(struct sched_param){0}))
        fail("cannot set the scheduling policy %s", name);
}

void set_timer_slack(char *nanoseconds)
{
    if (prctl(PR_SET_TIMERSLACK, strtoul(nanoseconds, NULL, 10), 0, 0, 0))
        fail("cannot set the timer slack");
}

void set_thp(char *state)
{
    if (prctl(PR_SET_THP_DISABLE, (unsigned long)!strcmp(state, "off"), 0, 0, 0))
        fail("cannot turn transparent huge pages %s", state);
}

void set_memory_policy(char *policy)
{
    static const struct named modes[] = {
        {"default", MPOL_DEFAULT},       {"local", MPOL_LOCAL},      {"bind", MPOL_BIND},
        {"interleave", MPOL_INTERLEAVE}, {"prefer", MPOL_PREFERRED}, {NULL, 0}};
    const char *name = strsep(&policy, ":");
    struct mask nodes = policy ? read_list(policy) : (struct mask){0};
    if (syscall(SYS_set_mempolicy, look_up(modes, name), &nodes, MOST))
        fail("cannot set the memory policy %s", name);
}

void set_mitigation(char *assignment)
{
    static const struct named kinds[] = {{"store-bypass", PR_SPEC_STORE_BYPASS},
                                         {"indirect-branch", PR_SPEC_INDIRECT_BRANCH},
                                         {NULL, 0}};
    const char *name = strsep(&assignment, "=");
    /* The mitigation is on where speculation is disabled. */
    unsigned long state = strcmp(assignment, "on") ? PR_SPEC_ENABLE : PR_SPEC_DISABLE;
    if (prctl(PR_SET_SPECULATION_CTRL, (unsigned long)look_up(kinds, name), state, 0, 0))
        fail("cannot turn the %s mitigation %s", name, assignment);
}

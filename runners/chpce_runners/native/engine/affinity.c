/* Confining the command to CPUs and memory nodes, without libnuma. */
#include "engine.h"

#include <ctype.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>

enum { MAX_BITS = 8192, WORD_BITS = CHAR_BIT * sizeof(unsigned long) };

struct mask {
    unsigned long words[MAX_BITS / WORD_BITS];
};

static struct mask parse_list(const char *option, const char *list)
{
    struct mask mask = {{0}};
    for (char *next = (char *)list; isdigit((unsigned char)*next); next++) {
        unsigned long first = strtoul(next, &next, 10), last = first;
        if (next[0] == '-' && isdigit((unsigned char)next[1]))
            last = strtoul(next + 1, &next, 10);
        if (first > last || last >= MAX_BITS)
            break;
        for (unsigned long bit = first; bit <= last; bit++)
            mask.words[bit / WORD_BITS] |= 1UL << bit % WORD_BITS;
        if (!*next)
            return mask;
        if (*next != ',')
            break;
    }
    refuse("%s needs a list such as 0-3,8 of numbers below %d, not '%s'", option, MAX_BITS, list);
}

/* The kernel silently ignores CPUs and nodes that a job may not use, so check each mask. */
void set_affinity(const struct options *options)
{
    if (options->cpus) {
        struct mask wanted = parse_list("--cpus", options->cpus), granted = {{0}};
        if (syscall(SYS_sched_setaffinity, 0, sizeof wanted, &wanted) ||
            syscall(SYS_sched_getaffinity, 0, sizeof granted, &granted) < 0 ||
            memcmp(&wanted, &granted, sizeof wanted))
            refuse("the CPUs %s are not all available\n"
                   "Choose among those that `lscpu` lists and your job was given.", options->cpus);
    }
    if (options->memory_nodes) {
        struct mask wanted = parse_list("--memory-nodes", options->memory_nodes), granted = {{0}};
        if (syscall(SYS_get_mempolicy, NULL, &granted, (long)MAX_BITS, NULL,
                    (long)MPOL_F_MEMS_ALLOWED))
            fail("this kernel does not offer memory-node affinity");
        for (size_t i = 0; i < COUNT(wanted.words); i++)
            if (wanted.words[i] & ~granted.words[i])
                refuse("the memory nodes %s are not all available\nChoose among Mems_allowed_list "
                       "in /proc/self/status.", options->memory_nodes);
        if (syscall(SYS_set_mempolicy, MPOL_BIND, &wanted, (long)MAX_BITS))
            fail("cannot bind memory to the nodes %s", options->memory_nodes);
    }
}

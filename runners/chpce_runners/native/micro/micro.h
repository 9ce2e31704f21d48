/* What the micro benchmarks share: arguments, memory, the clock and the output format.
 *
 * Arguments are name=value, and all are required: the defaults live in chpce_lab.benchmarks.micro.
 * The output, which report.py there reads, is:
 *
 *     chpce-micro 1 p2p
 *     ranks 2 of 2                  (actual, and requested)
 *     threads 1 of 1
 *     value latency 0.21 us size=8
 *     check passed                  (or: check failed: why)
 *     end p2p
 */
#ifndef CHPCE_MICRO_H
#define CHPCE_MICRO_H

#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* Keeps a timed function under its own name in profiles. */
#define KERNEL __attribute__((noinline))

#define MOST_BYTES (1L << 50)
#define MOST_PASSES 1000000L
#define MOST_SIZES 64

static const char *program;
static char **arguments;

__attribute__((noreturn, format(printf, 1, 2))) static inline void refuse(const char *format, ...)
{
    char text[1024];
    va_list rest;
    va_start(rest, format);
    vsnprintf(text, sizeof text, format, rest);
    va_end(rest);
    fprintf(stderr, "micro-%s: %s\n", program, text);
    exit(2);
}

static inline int has_name(const char *argument, const char *name)
{
    return strncmp(argument, name, strlen(name)) == 0 && argument[strlen(name)] == '=';
}

/* `names` ends with NULL. */
static inline void take_arguments(const char *name, char **argv, const char *const *names)
{
    program = name;
    arguments = argv + 1;
    for (char **argument = arguments; *argument; argument++) {
        const char *const *known = names;
        while (*known && !has_name(*argument, *known))
            known++;
        if (!*known)
            refuse("unknown argument %s", *argument);
    }
}

static inline const char *text_argument(const char *name)
{
    for (char **argument = arguments; *argument; argument++)
        if (has_name(*argument, name))
            return *argument + strlen(name) + 1;
    refuse("the argument %s=... is missing", name);
}

/* Reads up to `most` numbers with commas between them, and returns their count. */
static inline int list_argument(const char *name, long low, long high, long *numbers, int most)
{
    const char *text = text_argument(name), *next = text;
    for (int count = 0; count < most;) {
        char *end;
        long number = strtol(next, &end, 10);
        if (end == next || (*end && *end != ',') || number < low || number > high)
            refuse("%s must be a whole number from %ld to %ld, not '%s'", name, low, high, text);
        numbers[count++] = number;
        if (!*end)
            return count;
        next = end + 1;
    }
    refuse("%s has too many values; the limit is %d", name, most);
}

static inline long number_argument(const char *name, long low, long high)
{
    long number;
    list_argument(name, low, high, &number, 1);
    return number;
}

/* Returns zeroed, untouched pages, so that first touch decides their NUMA node. */
static inline void *allocate(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        refuse("cannot allocate %zu bytes: %s; choose a smaller size", bytes, strerror(errno));
    return memory;
}

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Knuth's MMIX generator. Only its high bits are good, and `below` uses those. */
static inline uint64_t next_random(uint64_t *state)
{
    return *state = *state * 6364136223846793005u + 1442695040888963407u;
}

static inline uint64_t below(uint64_t limit, uint64_t random)
{
    return (uint64_t)(((unsigned __int128)random * limit) >> 64);
}

/* Fills `order` with 0 to count - 1 in a random order that only the seed decides. */
static inline void shuffle(int *order, int count, uint64_t seed)
{
    for (int i = 0; i < count; i++) {
        int other = (int)below((uint64_t)i + 1, next_random(&seed));
        order[i] = order[other];
        order[other] = i;
    }
}

enum statistic { BEST, MEDIAN, MEAN };

static inline enum statistic statistic_argument(void)
{
    const char *const names[] = {"best", "median", "mean"}, *text = text_argument("statistic");
    for (enum statistic statistic = BEST; statistic <= MEAN; statistic++)
        if (strcmp(text, names[statistic]) == 0)
            return statistic;
    refuse("statistic must be best, median or mean, not '%s'", text);
}

static inline int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Reduces the passes' times to one statistic. Sorts `seconds` in place. */
static inline double summarise(enum statistic statistic, double *seconds, long count)
{
    qsort(seconds, (size_t)count, sizeof *seconds, ascending);
    if (statistic == BEST)
        return seconds[0];
    if (statistic == MEDIAN)
        return (seconds[(count - 1) / 2] + seconds[count / 2]) / 2;
    double sum = 0;
    for (long i = 0; i < count; i++)
        sum += seconds[i];
    return sum / (double)count;
}

static inline void report_start(int ranks, long ranks_asked, int threads, long threads_asked)
{
    printf("chpce-micro 1 %s\nranks %d of %ld\nthreads %d of %ld\n", program, ranks, ranks_asked,
           threads, threads_asked);
}

/* `keys` is empty, or like " size=8". */
static inline void report_value(const char *metric, double value, const char *unit,
                                const char *keys)
{
    printf("value %s %.9g %s%s\n", metric, value, unit, keys);
}

/* `wrong` counts the `things` that failed the check. Returns the exit status. */
static inline int report_end(long wrong, const char *things)
{
    if (wrong)
        printf("check failed: wrong %s: %ld\n", things, wrong);
    else
        printf("check passed\n");
    printf("end %s\n", program);
    return fflush(stdout) != 0;
}

#ifdef _OPENMP
/* Counts the threads that really enter a parallel region. */
static inline int team_size(void)
{
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads;
}
#endif

#endif

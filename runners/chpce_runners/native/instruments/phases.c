/* Preloaded into HPCC, so that every rank knows when a section ends, also in a stripped binary.
 *
 * On every rank, HPCC calls time(&variable) once when it is set up, and then from main, always
 * with one and the same variable, after each section. Only rank 0 writes the sections' names, so
 * they are numbered here. The reader names them from HPCC's output, if their counts agree. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

static int marks;

static int called_by_the_program(void *return_address)
{
    const char *name = getenv("CHPCE_PHASES_OF");
    Dl_info caller, program;
    return name && !strcmp(name, program_invocation_short_name) &&
           dladdr(return_address, &caller) && dladdr((void *)getauxval(AT_PHDR), &program) &&
           caller.dli_fbase == program.dli_fbase;
}

static void write_time(void)
{
    const char *path = getenv("CHPCE_PHASES_FILE");
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file) {
        fprintf(file, "%lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
        fclose(file);
    }
}

/* Tells count.c that a phase has ended, and waits until it has read the counters. */
static void tell_counter(void)
{
    const char *socket = getenv("CHPCE_PHASES_SOCKET");
    char byte = 0;
    if (socket && write(atoi(socket), &byte, 1) == 1)
        while (read(atoi(socket), &byte, 1) < 0 && errno == EINTR)
            ;
}

static void switch_tau_timer(const char *function, int number)
{
    void (*call)(const char *) = (void (*)(const char *))dlsym(RTLD_DEFAULT, function);
    char name[32];
    snprintf(name, sizeof name, "chpce phase %d", number);
    /* TAU aborts if a timer still runs when main returns, so none starts after the last section. */
    const char *sections = getenv("CHPCE_PHASES");
    if (call && sections && number > 0 && number <= atoi(sections))
        call(name);
}

static void mark(void)
{
    switch_tau_timer("Tau_stop", marks);
    write_time();
    tell_counter();
    switch_tau_timer("Tau_start", ++marks);
}

time_t time(time_t *variable)
{
    static time_t *of_main;
    if (variable && called_by_the_program(__builtin_return_address(0))) {
        if (marks == 1)
            of_main = variable;
        if (marks == 0 || variable == of_main)
            mark();
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (variable)
        *variable = now.tv_sec;
    return now.tv_sec;
}

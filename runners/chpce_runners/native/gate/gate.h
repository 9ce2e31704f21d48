/* The gate starts a program inside its environment, and lets it run only during its turns. */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* All descendants of the gate at one moment. */
struct tree {
    pid_t *pids; /* Parents come before their children. */
    size_t count, capacity;
    size_t running;    /* Threads that run, or wait only for a core. */
    size_t blocked;    /* Threads in a sleep call, or in a wait for a device. */
    bool changed;      /* A process ended during the scan. */
    bool unstoppable;  /* Some process has refused a signal. This is never reset. */
    double memory;     /* Resident bytes. */
    pid_t last_thread; /* The last running thread that was found, and its CPU. */
    int last_cpu;
};

/* Returns why this process cannot see its descendants, or NULL. */
const char *why_no_tree(void);
void scan(struct tree *tree);
/* Tells whether a stopped thread was about to learn the time of day. */
bool is_reading_clock(pid_t thread);
/* Parents are stopped first and continued last, so that none finds a child stopped. */
void signal_all(struct tree *tree, int number);

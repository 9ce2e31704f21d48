/* Taking turns with the other environments' trials, under `interleave: slices`.
 *
 * CHPCE_TURNS names a folder in which the node listens on the socket `turns`. Each rank sends one
 * byte when it has stopped, and gets one when it may go on. A program that cannot reach the socket
 * runs as in an ordinary round, and the node notices that.
 *
 * OpenMP, the BLAS and MPI all have threads that spin while they wait. So the whole process stops
 * itself, and a parent that does nothing else talks to the node and continues it.
 */
#ifndef CHPCE_TURNS_H
#define CHPCE_TURNS_H

#include "micro.h"

/* A program's hash is part of its cell's id. Without TURNS it compiles to the same bytes as it
 * would without this file, so that a study in rounds can go on in the store that it has. */
#ifndef TURNS
#define IN_TURNS(...)
#define untimed_passes 0
#define allocate_in_turns allocate
#define summarise_passes summarise
#else
#define IN_TURNS(...) __VA_ARGS__

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

/* More passes than this share turns. */
#define MOST_TURNS 256
#define MOST_TOUCH_TURNS 16

enum request { WANTS_TURN = 't', HAS_FINISHED = 'f' };

static int in_turns;
/* The passes that only refilled the caches. A check must count them. */
static long untimed_passes __attribute__((unused));
/* Shared with the parent. */
static volatile char *request;

/* Returns -1 if the node cannot be reached from this environment. */
static inline int connect_to_node(const char *folder)
{
    /* A relative name, since a socket's path is limited to 107 bytes. */
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "turns"};
    int here = open(".", O_PATH), node = socket(AF_UNIX, SOCK_STREAM, 0);
    if (chdir(folder) != 0 || connect(node, (struct sockaddr *)&address, sizeof address) != 0) {
        close(node);
        node = -1;
    }
    if (fchdir(here) != 0)
        refuse("cannot return to the working folder: %s", strerror(errno));
    close(here);
    return node;
}

/* Passes on the child's requests, and then ends as the child did. */
__attribute__((noreturn)) static inline void supervise(pid_t child, int node)
{
    int status;
    for (;;) {
        if (waitpid(child, &status, WUNTRACED) < 0)
            refuse("cannot wait for the benchmark: %s", strerror(errno));
        if (!WIFSTOPPED(status))
            break;
        char byte = *request;
        if (!byte) /* Someone else has stopped it, such as a scheduler. */
            continue;
        if (send(node, &byte, 1, MSG_NOSIGNAL) != 1 || recv(node, &byte, 1, 0) != 1)
            refuse("the node has ended the round");
        *request = 0;
        kill(child, SIGCONT);
    }
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    /* The first process of a container cannot signal itself. */
    _exit(128 + WTERMSIG(status));
}

/* Call it before MPI_Init, the first parallel region and the first output. */
static inline void start_turns(void)
{
    const char *folder = getenv("CHPCE_TURNS");
    int node = folder ? connect_to_node(folder) : -1;
    if (node < 0)
        return;
    in_turns = 1;
    request = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), child = request == MAP_FAILED ? -1 : fork();
    if (child < 0)
        refuse("cannot start a process to take turns: %s", strerror(errno));
    if (child > 0)
        supervise(child, node);
    close(node);
    /* Otherwise it would stay stopped for ever. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(2);
}

static inline void stop_with(enum request why)
{
    if (in_turns) {
        *request = (char)why;
        raise(SIGSTOP);
    }
}

/* Ends this turn, and returns when the next begins. */
static inline void next_turn(void)
{
    stop_with(WANTS_TURN);
}

/* Returns when no side has timed work left, so that checking and exiting disturb nobody. */
static inline void end_turns(void)
{
    stop_with(HAS_FINISHED);
}

static inline int starts_turn(long pass, long passes)
{
    return in_turns && pass % ((passes + MOST_TURNS - 1) / MOST_TURNS) == 0;
}

/* Whether the caches would still hold much of this memory, but for the other sides' turns. */
static inline int fits_cache(size_t bytes)
{
    const char *cache = getenv("CHPCE_CACHE_BYTES");
    return in_turns && cache && bytes < 2 * strtoull(cache, NULL, 10);
}

/* Reads memory back into the caches. */
static inline void warm(const void *memory, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += 64)
        (void)((const volatile char *)memory)[i];
}

/* Faults in one of `pieces` pieces of this zeroed memory. */
static inline void touch_piece(void *memory, size_t bytes, size_t piece, size_t pieces)
{
    for (size_t i = bytes * piece / pieces; i < bytes * (piece + 1) / pieces; i += 4096)
        ((volatile char *)memory)[i] = 0;
}

/* Allocates like `allocate`, but under turns the sides get their pages piece by piece, so that
 * none has the first pick. Each thread touches its share of a static schedule. */
static inline void *allocate_in_turns(size_t bytes)
{
    char *memory = allocate(bytes);
    size_t pieces = bytes >> 22 < MOST_TOUCH_TURNS ? (bytes >> 22) + 1 : MOST_TOUCH_TURNS;
    for (size_t piece = 0; in_turns && piece < pieces; piece++) {
        next_turn();
#ifdef _OPENMP
#pragma omp parallel
        {
            size_t share = bytes / (size_t)omp_get_num_threads();
            touch_piece(memory + share * (size_t)omp_get_thread_num(), share, piece, pieces);
        }
#else
        touch_piece(memory, bytes, piece, pieces);
#endif
    }
    return memory;
}

/* Reduces the passes' times to the trial's value. The best pass is one moment, whose noise the
 * other sides do not share, so turns use a summary of all passes in its place. */
static inline double summarise_passes(enum statistic statistic, double *seconds, long count)
{
    if (!in_turns || statistic == MEAN)
        return summarise(statistic, seconds, count);
    return summarise(MEDIAN, seconds, count);
}

#endif
#endif

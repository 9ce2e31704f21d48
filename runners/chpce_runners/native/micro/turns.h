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
#define MOST_PARTS 64
#define MOST_TOUCH_TURNS 128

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

/* Returns in how many turns this much memory is faulted in. */
static inline size_t touch_turns(size_t bytes)
{
    size_t pieces = (bytes >> 21) + 1;
    return !in_turns ? 0 : pieces < MOST_TOUCH_TURNS ? pieces : MOST_TOUCH_TURNS;
}

/* Faults in one of `pieces` pieces of this zeroed memory. */
static inline void touch_piece(void *memory, size_t bytes, size_t piece, size_t pieces)
{
    char *start = (char *)memory + bytes * piece / pieces;
    char *end = (char *)memory + bytes * (piece + 1) / pieces;
#ifdef MADV_POPULATE_WRITE /* Linux 5.14 does it without a fault for each page. */
    char *page = start - (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    if (madvise(page, (size_t)(end - page), MADV_POPULATE_WRITE) == 0)
        return;
#endif
    for (volatile char *byte = start; byte < end; byte += 4096)
        *byte = 0;
}

/* Allocates like `allocate`, but under turns the sides get their pages piece by piece, so that
 * none has the first pick. Each thread touches its share of a static schedule. */
static inline void *allocate_in_turns(size_t bytes)
{
    char *memory = allocate(bytes);
    size_t pieces = touch_turns(bytes);
    for (size_t piece = 0; piece < pieces; piece++) {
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

/* Returns in how many turns a pass runs, given its work and the least that is worth a turn.
 *
 * A turn also writes back what the one before left in the caches. That shifts no cost between the
 * sides only if they all write to the same memory, so a node with several keeps passes whole. */
static inline long parts_of_pass(long work, long least)
{
    const char *memories = getenv("CHPCE_MEMORY_NODES");
    long parts = in_turns && memories && atol(memories) == 1 ? work / least : 1;
    return parts < 1 ? 1 : parts < MOST_PARTS ? parts : MOST_PARTS;
}

#ifdef _OPENMP
/* Like `next_turn`, but returns once all threads run again, so that waking them is not timed. */
static inline void next_team_turn(void)
{
    next_turn();
    if (in_turns)
        team_size();
}
#endif

#endif
#endif

/* What the MPI benchmarks share: messages that can be checked, and timing within a budget. */
#ifndef CHPCE_MESSAGES_H
#define CHPCE_MESSAGES_H

#include "turns.h"

#include <mpi.h>

#define MOST_MESSAGE_BYTES (1L << 30)
#define SHORTEST_PASS 200e-6
/* Where ranks share a core, one exchange can take several time slices. This bounds a pass. */
#define MOST_EXCHANGES 64

static int rank, ranks;
static long wrong_messages;
/* Counts the exchanges. Each message carries it in its first and last byte. */
static unsigned char stamp;
static enum statistic statistic;
static double *pass_seconds;

#ifdef TURNS
#include "message_turns.h"
#endif

static inline void start_messages(int *argc, char ***argv)
{
    long ranks_asked = number_argument("ranks", 2, INT_MAX);
    statistic = statistic_argument();
    pass_seconds = allocate(MOST_PASSES * sizeof(double));
    IN_TURNS(start_turns());
    MPI_Init(argc, argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0)
        report_start(ranks, ranks_asked, 1, 1);
    if (ranks != ranks_asked) {
        int status = rank == 0 ? report_end(0, "") : 0;
        MPI_Finalize();
        exit(status);
    }
}

static inline double budget_argument(void)
{
    return 1e-6 * (double)number_argument("microseconds_per_size", 1, LONG_MAX - 1);
}

static inline int end_messages(void)
{
    IN_TURNS(end_rank_turns());
    long wrong = 0;
    MPI_Reduce(&wrong_messages, &wrong, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    int status = rank == 0 ? report_end(wrong, "messages") : 0;
    MPI_Finalize();
    return status;
}

static inline void report_at_size(const char *metric, double value, const char *unit, long size)
{
    char keys[32];
    snprintf(keys, sizeof keys, " size=%ld", size);
    if (rank == 0)
        report_value(metric, value, unit, keys);
}

static inline unsigned char message_byte(int from, int to, int position)
{
    uint32_t mixed = (uint32_t)position + 7919u * (uint32_t)from + 104729u * (uint32_t)to;
    return (unsigned char)((mixed * 2654435761u) >> 24);
}

/* Writes the message for a partner, and clears the buffer for that partner's message. */
static inline void prepare_messages(unsigned char *out, unsigned char *in, int size, int partner)
{
    for (int i = 0, self = rank; i < size; i++)
        out[i] = message_byte(self, partner, i);
    memset(in, 0, (size_t)size);
}

static inline void put_stamp(unsigned char *out, int size)
{
    out[0] = out[size - 1] = stamp;
}

static inline void check_stamp(const unsigned char *in, int size)
{
    wrong_messages += in[0] != stamp || in[size - 1] != stamp;
}

/* Too slow to do while the clock runs, so it is done on the last message from each partner. */
static inline void check_body(const unsigned char *in, int size, int partner)
{
    int differs = 0;
    for (int i = 1; i < size - 1; i++)
        differs |= in[i] != message_byte(partner, rank, i);
    wrong_messages += differs;
}

/* Returns the seconds that one exchange takes on the slowest rank. Every rank must call it.
 *
 * Passes repeat until the budget is spent, since a fixed count that suits shared memory would take
 * hours where ranks outnumber cores.
 */
static inline double time_exchange(void (*exchange)(void), double budget)
{
    IN_TURNS(if (in_turns) return time_in_turns(exchange, budget));
    double deadline = now() + budget;
    long passes = 0;
    for (int exchanges = 1;;) {
        double start = 0;
        /* One untimed exchange brings the ranks into step, and opens the connections. */
        for (int i = -1; i < exchanges; i++) {
            if (i == 0)
                start = now();
            stamp++;
            exchange();
        }
        double end = now(), here[] = {end - start, end > deadline}, slowest[2];
        MPI_Allreduce(here, slowest, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (slowest[0] < SHORTEST_PASS && exchanges < MOST_EXCHANGES) {
            exchanges *= 2;
            passes = 0;
            continue;
        }
        pass_seconds[passes++] = slowest[0] / exchanges;
        /* Three at least, so that one interruption is not the whole result. */
        if ((slowest[1] > 0 && passes >= 3) || passes == MOST_PASSES)
            return summarise(statistic, pass_seconds, passes);
    }
}

#endif

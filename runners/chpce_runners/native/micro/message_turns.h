/* Timing messages in turns. messages.h includes it, after the variables that it uses. */
#include <math.h>
#include <sched.h>

/* A pass moves about this much, and a turn lasts about as long as such a pass. Neither is
 * calibrated, so that they are the same on every side. */
#define PASS_BYTES (1L << 20)
#define TURN_SECONDS 250e-6
/* An exchange this slow shows ranks that share a core, unless it is a whole pass anyway. */
#define CROWDED_SECONDS 1e-3

/* The bytes in a message, which each program sets. */
static int size;

/* Counts the ranks that have come to the end of a turn, in a file that all of them map. */
static inline long *map_arrivals(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/arrivals", getenv("CHPCE_TURNS"));
    int file = open(path, O_RDWR | O_CREAT, 0600);
    long *arrivals = MAP_FAILED;
    if (file >= 0 && ftruncate(file, sizeof(long)) == 0)
        arrivals = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (arrivals == MAP_FAILED)
        refuse("cannot map %s: %s", path, strerror(errno));
    close(file);
    return arrivals;
}

/* A rank may leave even a barrier while another still needs its MPI library to make progress. So
 * it keeps the library going until all ranks are here, and only then may it stop. */
static inline void wait_for_all_ranks(void)
{
    static long *arrivals, expected;
    if (!arrivals)
        arrivals = map_arrivals();
    expected += ranks;
    __atomic_add_fetch(arrivals, 1, __ATOMIC_SEQ_CST);
    for (int found; __atomic_load_n(arrivals, __ATOMIC_SEQ_CST) < expected; sched_yield())
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static inline void end_rank_turns(void)
{
    if (in_turns)
        wait_for_all_ranks();
    end_turns();
}

struct pass {
    double seconds, is_late;
};

/* Returns the time of the slowest rank, and whether any rank has passed its deadline. */
static inline struct pass time_pass(void (*exchange)(void), int exchanges, double deadline)
{
    double start = 0;
    for (int i = -1; i < exchanges; i++) {
        if (i == 0)
            start = now();
        stamp++;
        exchange();
    }
    double end = now(), here[] = {end - start, end > deadline}, slowest[2];
    MPI_Allreduce(here, slowest, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return (struct pass){slowest[0], slowest[1]};
}

/* A median would take one turn from each side, at different moments. The mean of the middle half
 * leaves out interruptions as well, and takes nearly the same moments from all sides. */
static inline double summarise_turns(double *seconds, long turns)
{
    if (statistic != MEDIAN)
        return summarise(statistic, seconds, turns);
    qsort(seconds, (size_t)turns, sizeof *seconds, ascending);
    long cut = (turns + 1) / 4;
    return summarise(MEAN, seconds + cut, turns - 2 * cut);
}

/* Every side has the same number of turns, so that they measure the same thing at the same time.
 * Each turn gives one time: the statistic of its passes. */
static KERNEL double time_in_turns(void (*exchange)(void), double budget)
{
    double length = TURN_SECONDS * fmax((double)size / PASS_BYTES, 1);
    long turns = (long)fmin(fmax(budget / length, 3), MOST_TURNS), taken = 0;
    long wanted = (long)fmin(fmax((double)(PASS_BYTES / size), 1), MOST_EXCHANGES);
    double turn_seconds[MOST_TURNS], spent = 0;
    /* The second limit is met only where an exchange takes far longer than a turn should. */
    while (taken < turns && (taken < 3 || spent < 20 * budget)) {
        wait_for_all_ranks();
        next_turn();
        MPI_Barrier(MPI_COMM_WORLD);
        double start = now(), deadline = start + budget / (double)turns;
        /* This refills the caches, and shows whether the ranks are too crowded for a whole pass. */
        struct pass pass = time_pass(exchange, 1, deadline);
        int exchanges = pass.seconds > CROWDED_SECONDS ? 1 : (int)wanted;
        long passes = 0;
        do {
            pass = time_pass(exchange, exchanges, deadline);
            pass_seconds[passes++] = pass.seconds / exchanges;
        } while (!pass.is_late && passes < MOST_PASSES);
        turn_seconds[taken++] = summarise(statistic, pass_seconds, passes);
        spent += now() - start;
        MPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return summarise_turns(turn_seconds, taken);
}

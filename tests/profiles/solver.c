/* `assemble` is the longest function, until SLOW makes `relax` longer. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static volatile double sink;

static inline __attribute__((always_inline, no_instrument_function)) double thread_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* By processor time, so that a busy machine changes nothing. */
static inline __attribute__((always_inline, no_instrument_function)) void work(double seconds)
{
    for (double end = thread_time() + seconds; thread_time() < end;)
        for (int i = 0; i < 200000; i++)
            sink += i;
}

__attribute__((noinline)) void assemble(void)
{
    work(0.1);
}

__attribute__((noinline)) void relax(void)
{
    work(getenv("SLOW") ? 0.32 : 0.04);
}

int main(void)
{
    int rank = 0;
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
#pragma omp parallel
    {
        assemble();
        relax();
    }
#ifdef WITH_MPI
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
#endif
    if (rank == 0)
        printf("elapsed %f\n", (double)clock() / CLOCKS_PER_SEC);
}

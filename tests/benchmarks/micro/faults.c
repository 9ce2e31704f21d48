/* Linked into a micro benchmark with --wrap, this damages the work that MICRO_FAULT names. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int fault(const char *name)
{
    const char *chosen = getenv("MICRO_FAULT");
    return chosen && strcmp(chosen, name) == 0;
}

/* "ticks": each reading is 1 ms after the last. "slowing": the k-th pair is k^2 ms apart.
 * "logged": readings go to stderr. "dies" and "hangs": at the third reading, but not on rank 0. */
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    static long readings, milliseconds;
    if (!fault("ticks") && !fault("slowing")) {
        const char *rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");
        if (++readings == 3 && (!rank || atoi(rank) > 0)) {
            if (fault("dies"))
                raise(SIGKILL);
            while (fault("hangs"))
                pause();
        }
        int status = __real_clock_gettime(clock, time);
        if (fault("logged"))
            fprintf(stderr, "clock %ld.%09ld\n", (long)time->tv_sec, time->tv_nsec);
        return status;
    }
    long pair = readings++ / 2 + 1;
    milliseconds += fault("ticks") ? 1 : pair * pair;
    *time = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
    return 0;
}

#ifdef WRAP_GOMP_parallel
/* The first two regions count the threads and fill the memory. The third is timed work. */
void __real_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags);
void __wrap_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags)
{
    static int regions;
    if (++regions != 3 || !fault("lost-work"))
        __real_GOMP_parallel(body, data, threads, flags);
}
#endif

#ifdef WRAP_dgemm_
typedef void Dgemm(void *, void *, void *, void *, void *, void *, void *, void *, void *, void *,
                   void *, double *, void *, size_t, size_t);
Dgemm __real_dgemm_;
void __wrap_dgemm_(void *ta, void *tb, void *m, void *n, void *k, void *alpha, void *a, void *lda,
                   void *b, void *ldb, void *beta, double *c, void *ldc, size_t la, size_t lb)
{
    __real_dgemm_(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, la, lb);
    if (fault("one-entry"))
        c[0] *= 1 + 1e-6;
}
#endif

#ifdef WRAP_pwrite
ssize_t __real_pwrite(int descriptor, const void *data, size_t bytes, off_t offset);
ssize_t __wrap_pwrite(int descriptor, const void *data, size_t bytes, off_t offset)
{
    if (fault("lost-overwrite") && offset == 0 && lseek(descriptor, 0, SEEK_END) > 0)
        return (ssize_t)bytes;
    if (fault("short-writes") && bytes > 1000)
        bytes = 1000;
    ssize_t written = __real_pwrite(descriptor, data, bytes, offset);
    if (fault("one-byte") && offset == 0)
        __real_pwrite(descriptor, &(char){(char)~((const char *)data)[100]}, 1, 100);
    return written;
}
#endif

#if defined WRAP_MPI_Recv || defined WRAP_MPI_Alltoallv
#include <mpi.h>

/* Only on rank 1, so the damage must also reach the rank that prints. */
static int damage(unsigned char *message, int size, int status)
{
    static int messages;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1 && fault("one-byte"))
        message[size / 2] ^= 1;
    if (rank == 1 && fault("one-stale-message") && ++messages == 2)
        message[0]--;
    return status;
}

int __wrap_MPI_Recv(void *in, int size, MPI_Datatype type, int from, int tag, MPI_Comm group,
                    MPI_Status *status)
{
    return damage(in, size, PMPI_Recv(in, size, type, from, tag, group, status));
}

int __wrap_MPI_Alltoallv(const void *out, const int *sizes, const int *offsets, MPI_Datatype type,
                         void *in, const int *in_sizes, const int *in_offsets,
                         MPI_Datatype in_type, MPI_Comm group)
{
    return damage(in, in_sizes[0], PMPI_Alltoallv(out, sizes, offsets, type, in, in_sizes,
                                                  in_offsets, in_type, group));
}
#endif

/* Prints, for each MPI rank, what a container could have broken. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

static char sent[2 << 20], received[2 << 20];

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int peer = size - 1 - rank, last = sizeof sent - 1;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);

    sent[last] = 10 + rank;
    MPI_Sendrecv(sent, sizeof sent, MPI_CHAR, peer, 0, received, sizeof received, MPI_CHAR, peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    /* What single-copy transfers do: read the peer's memory directly. */
    long own[2] = {getpid(), (long)&sent[last]}, other[2];
    MPI_Sendrecv(own, 2, MPI_LONG, peer, 0, other, 2, MPI_LONG, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    char copied = 0;
    struct iovec here = {&copied, 1}, there = {(void *)other[1], 1};
    if (process_vm_readv(other[0], &here, 1, &there, 1, 0) != 1) perror("process_vm_readv");
    MPI_Barrier(MPI_COMM_WORLD);

    struct statvfs shm = {0};
    statvfs("/dev/shm", &shm);
    printf("{\"rank\": %d, \"size\": %d, \"received\": %d, \"copied\": %d, \"cpu\": %d, "
           "\"shm\": %lu}\n",
           rank, size, received[last], copied, sched_getcpu(), shm.f_blocks * shm.f_frsize);
    return MPI_Finalize();
}

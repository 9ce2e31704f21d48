/* Two ranks exchange small messages between steps of work. */
#include <mpi.h>
#include <stdio.h>

enum { STEPS = 40000, WORK = 1500 };

int main(int argc, char **argv) {
    int rank;
    volatile double work = 0;
    double sent = 1, received;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
        MPI_Sendrecv(&sent, 1, MPI_DOUBLE, !rank, 0, &received, 1, MPI_DOUBLE, !rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < WORK; i++) work += 1;
    }
    if (!rank) printf("elapsed %.6f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}

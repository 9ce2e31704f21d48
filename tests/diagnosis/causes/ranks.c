/* The ranks exchange a message, and stay for long enough to be observed. */
#include <mpi.h>
#include <unistd.h>

int main(int count, char **words)
{
    MPI_Init(&count, &words);
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(300000);
    return MPI_Finalize();
}

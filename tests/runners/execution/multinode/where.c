/* Says where each rank runs, after every rank has exchanged a message with every other. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE = 512, MOST_RANKS = 16, WORDS = 32768 };

static unsigned long namespace(const char *path)
{
    struct stat status;
    return stat(path, &status) ? 0 : status.st_ino;
}

int main(int argc, char **argv)
{
    static int out[MOST_RANKS * WORDS], in[MOST_RANKS * WORDS];
    static char line[LINE], lines[MOST_RANKS][LINE], library[MPI_MAX_LIBRARY_VERSION_STRING];
    char host[65] = "", input[32] = "none";
    int rank, ranks, neighbours, length;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < ranks * WORDS; i++)
        out[i] = rank;
    MPI_Alltoall(out, WORDS, MPI_INT, in, WORDS, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < ranks * WORDS; i++)
        if (in[i] != i / WORDS)
            MPI_Abort(MPI_COMM_WORLD, 9);

    const char *order = argc > 1 ? argv[1] : "";
    if (!strcmp(order, "fail") && rank == ranks - 1)
        exit(7);
    if (!strcmp(order, "hang")) {
        if (!fork() && setsid() > 0)
            execlp("sleep", "sleep", "987", (char *)NULL);
        for (;;)
            pause();
    }

    MPI_Comm near;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Comm_size(near, &neighbours);
    MPI_Get_library_version(library, &length);
    gethostname(host, sizeof host - 1);
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    int first = 0;
    while (!CPU_ISSET(first, &set))
        first++;
    FILE *file = fopen("prepared", "r");
    if (file && fscanf(file, "%31s", input) != 1)
        MPI_Abort(MPI_COMM_WORLD, 8);
    snprintf(line, LINE, "rank=%d host=%s net=%lu mnt=%lu near=%d cpu=%d cpus=%d mpi=%.4s input=%s",
             rank, host, namespace("/proc/self/ns/net"), namespace("/proc/self/ns/mnt"), neighbours,
             first, CPU_COUNT(&set), library, input);
    MPI_Gather(line, LINE, MPI_CHAR, lines, LINE, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (int i = 0; rank == 0 && i < ranks; i++)
        puts(lines[i]);
    if (rank == 0)
        printf("ranks %d\n", ranks);
    return MPI_Finalize();
}

/* Each rank sends 1 MB to the next, and reports what its interfaces and its CPU mask say. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { SIZE = 1000000, LINE = 200 };

static char out[SIZE], in[SIZE];

/* Returns the bytes that all interfaces but the loopback have sent, and names the busiest. */
static long sent(char *busiest)
{
    char line[LINE], name[32];
    long bytes, total = 0, most = -1;
    FILE *file = fopen("/proc/net/dev", "r");
    while (fgets(line, LINE, file)) {
        if (sscanf(line, " %31[^:]: %*d %*d %*d %*d %*d %*d %*d %*d %ld", name, &bytes) != 2 ||
            !strcmp(name, "lo"))
            continue;
        total += bytes;
        if (bytes > most)
            most = bytes, strcpy(busiest, name);
    }
    fclose(file);
    return total;
}

static void find(const char *path, const char *pattern, char *word)
{
    char line[LINE];
    FILE *file = fopen(path, "r");
    while (file && fgets(line, LINE, file) && sscanf(line, pattern, word) != 1)
        continue;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    char interface[32] = "none", cpus[64] = "none", memory[32] = "default", own[LINE];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long before = sent(interface);
    double started = MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Sendrecv(out, SIZE, MPI_BYTE, (rank + 1) % ranks, 0, in, SIZE, MPI_BYTE,
                 (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - started;
    long bytes = sent(interface) - before;
    find("/proc/self/status", "Cpus_allowed_list: %63s", cpus);
    find("/proc/self/numa_maps", "%*s %31s", memory);
    snprintf(own, LINE, "{\"sent\": %ld, \"interface\": \"%s\", \"cpus\": \"%s\", \"memory\": \"%s\"}",
             bytes, interface, cpus, memory);
    char all[ranks][LINE];
    MPI_Gather(own, LINE, MPI_CHAR, all, LINE, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (int each = 0; each < ranks && rank == 0; each++)
        printf("rank %s\n", all[each]);
    if (rank == 0)
        printf("seconds %.9f\n", seconds);
    return MPI_Finalize();
}

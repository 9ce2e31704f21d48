/* Sends 2 MB from rank 0 to rank 1, and says how much of it moved in a single copy.
 * Link it with -rdynamic, so that the MPI library calls the two counting functions. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SIZE = 2 << 20, MESSAGES = 4 };

static char message[SIZE];
static long copied, refused;

static ssize_t counted(long result)
{
    copied += result > 0 ? result : 0;
    refused += result < 0;
    return result;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long locals,
                         const struct iovec *remote, unsigned long remotes, unsigned long flags)
{
    return counted(syscall(SYS_process_vm_readv, pid, local, locals, remote, remotes, flags));
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long locals,
                          const struct iovec *remote, unsigned long remotes, unsigned long flags)
{
    return counted(syscall(SYS_process_vm_writev, pid, local, locals, remote, remotes, flags));
}

int main(int argc, char **argv)
{
    int rank, ranks;
    long intact = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2)
        MPI_Abort(MPI_COMM_WORLD, 1);
    copied = refused = 0;
    for (char fill = 1; fill <= MESSAGES; fill++) {
        if (rank == 0) {
            memset(message, fill, SIZE);
            MPI_Send(message, SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(message, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            intact += message[0] == fill && !memcmp(message, message + 1, SIZE - 1);
        }
    }
    struct stat namespace;
    stat("/proc/self/ns/user", &namespace);
    long own[] = {copied, refused, intact, (long)namespace.st_ino}, all[2][4];
    MPI_Gather(own, 4, MPI_LONG, all, 4, MPI_LONG, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("{\"single_copy\": %.2f, \"refused\": %ld, \"intact\": %s, "
               "\"namespaces\": [%ld, %ld]}\n",
               (double)(all[0][0] + all[1][0]) / SIZE / MESSAGES, all[0][1] + all[1][1],
               all[1][2] == MESSAGES ? "true" : "false", all[0][3], all[1][3]);
    return MPI_Finalize();
}

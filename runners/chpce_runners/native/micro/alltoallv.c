/* The time of an MPI_Alltoallv in which every rank sends the same amount to every rank. */
#include "messages.h"

static int size, *counts, *offsets;
static unsigned char *out, *in;

static KERNEL void all_to_all(void)
{
    for (int other = 0; other < ranks; other++)
        put_stamp(out + offsets[other], size);
    MPI_Alltoallv(out, counts, offsets, MPI_BYTE, in, counts, offsets, MPI_BYTE, MPI_COMM_WORLD);
    for (int other = 0; other < ranks; other++)
        check_stamp(in + offsets[other], size);
}

int main(int argc, char **argv)
{
    take_arguments("alltoallv", argv,
                   (const char *[]){"ranks", "sizes", "microseconds_per_size", "statistic", NULL});
    /* MPI's offsets are of type int. */
    long sizes[MOST_SIZES], largest = INT_MAX / number_argument("ranks", 2, INT_MAX);
    int count = list_argument("sizes", 1, largest, sizes, MOST_SIZES);
    double budget = budget_argument();
    start_messages(&argc, &argv);

    counts = allocate((size_t)ranks * sizeof(int));
    offsets = allocate((size_t)ranks * sizeof(int));
    for (int i = 0; i < count; i++) {
        size = (int)sizes[i];
        size_t bytes = (size_t)size * (size_t)ranks;
        out = allocate(bytes);
        in = allocate(bytes);
        for (int other = 0; other < ranks; other++) {
            counts[other] = size;
            offsets[other] = other * size;
            prepare_messages(out + offsets[other], in + offsets[other], size, other);
        }
        report_at_size("latency", 1e6 * time_exchange(all_to_all, budget), "us", size);
        for (int other = 0; other < ranks; other++)
            check_body(in + offsets[other], size, other);
        munmap(out, bytes);
        munmap(in, bytes);
    }
    return end_messages();
}

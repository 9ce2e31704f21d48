/* MPI latency and bandwidth: between two ranks, and around random rings of all ranks. */
#include "messages.h"

#include <math.h>

enum { LEFT, RIGHT, SIDES };
enum { NOBODY = -1, RINGS = 8 };

/* A pair uses only the left side. A message's tag is the side on which it arrives. */
static int size, partner[SIDES];
static unsigned char *out[SIDES], *in[SIDES];

static void send_left(void)
{
    put_stamp(out[LEFT], size);
    MPI_Send(out[LEFT], size, MPI_BYTE, partner[LEFT], LEFT, MPI_COMM_WORLD);
}

static KERNEL void ping_pong(void)
{
    if (partner[LEFT] == NOBODY)
        return;
    if (rank == 0)
        send_left();
    MPI_Recv(in[LEFT], size, MPI_BYTE, partner[LEFT], LEFT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_stamp(in[LEFT], size);
    if (rank != 0)
        send_left();
}

static void send_and_receive(int to, int from)
{
    put_stamp(out[to], size);
    MPI_Sendrecv(out[to], size, MPI_BYTE, partner[to], from, in[from], size, MPI_BYTE,
                 partner[from], from, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_stamp(in[from], size);
}

static KERNEL void both_ways(void)
{
    if (partner[LEFT] != NOBODY)
        send_and_receive(LEFT, LEFT);
}

static KERNEL void ring_in_turn(void)
{
    send_and_receive(RIGHT, LEFT);
    send_and_receive(LEFT, RIGHT);
}

static KERNEL void ring_at_once(void)
{
    MPI_Request requests[2 * SIDES];
    MPI_Status statuses[2 * SIDES];
    for (int side = LEFT; side < SIDES; side++)
        MPI_Irecv(in[side], size, MPI_BYTE, partner[side], side, MPI_COMM_WORLD, &requests[side]);
    for (int side = RIGHT; side >= LEFT; side--) {
        put_stamp(out[side], size);
        MPI_Isend(out[side], size, MPI_BYTE, partner[side], !side, MPI_COMM_WORLD,
                  &requests[SIDES + side]);
    }
    MPI_Waitall(2 * SIDES, requests, statuses);
    for (int side = LEFT; side < SIDES; side++)
        check_stamp(in[side], size);
}

static double measure(void (*exchange)(void), int left, int right, double budget)
{
    partner[LEFT] = left;
    partner[RIGHT] = right;
    for (int side = LEFT; side < SIDES; side++)
        if (partner[side] != NOBODY)
            prepare_messages(out[side], in[side], size, partner[side]);
    double seconds = time_exchange(exchange, budget);
    for (int side = LEFT; side < SIDES; side++)
        if (partner[side] != NOBODY)
            check_body(in[side], size, partner[side]);
    return seconds;
}

/* Returns the seconds per message as HPCC defines them: the faster of the two ways to go round a
 * ring, and the geometric mean over the rings. */
static double measure_rings(int *order, double budget)
{
    /* Up to three ranks, every order gives the same neighbours. */
    int rings = ranks > 3 ? RINGS : 1;
    double logarithms = 0, share = budget / rings / 2;
    for (int ring = 0; ring < rings; ring++) {
        shuffle(order, ranks, (uint64_t)ring + 1);
        int place = 0;
        while (order[place] != rank)
            place++;
        int left = order[(place + ranks - 1) % ranks], right = order[(place + 1) % ranks];
        double in_turn = measure(ring_in_turn, left, right, share);
        double at_once = measure(ring_at_once, left, right, share);
        logarithms += log(fmin(in_turn, at_once) / SIDES);
    }
    return exp(logarithms / rings);
}

int main(int argc, char **argv)
{
    take_arguments("p2p", argv, (const char *[]){"ranks", "sizes", "peer", "microseconds_per_size",
                                                 "statistic", NULL});
    long sizes[MOST_SIZES];
    int count = list_argument("sizes", 1, MOST_MESSAGE_BYTES, sizes, MOST_SIZES);
    int peer = (int)number_argument("peer", 1, number_argument("ranks", 2, INT_MAX) - 1);
    double budget = budget_argument();
    start_messages(&argc, &argv);

    int other = rank == 0 ? peer : rank == peer ? 0 : NOBODY;
    int *order = allocate((size_t)ranks * sizeof(int));
    for (int i = 0; i < count; i++) {
        size = (int)sizes[i];
        for (int side = LEFT; side < SIDES; side++) {
            out[side] = allocate((size_t)size);
            in[side] = allocate((size_t)size);
        }
        double one_way = measure(ping_pong, other, NOBODY, budget / 2) / 2;
        double swap = measure(both_ways, other, NOBODY, budget / 6);
        double ring = measure_rings(order, budget / 3);
        report_at_size("latency", 1e6 * one_way, "us", size);
        report_at_size("bandwidth", 1e-9 * size / one_way, "GB/s", size);
        report_at_size("bidirectional_bandwidth", 2e-9 * size / swap, "GB/s", size);
        report_at_size("ring_latency", 1e6 * ring, "us", size);
        report_at_size("ring_bandwidth", 1e-9 * size / ring, "GB/s", size);
        for (int side = LEFT; side < SIDES; side++) {
            munmap(out[side], (size_t)size);
            munmap(in[side], (size_t)size);
        }
    }
    return end_messages();
}

/* Floating-point rate of C += A B through the BLAS, whole or in square blocks.
 *
 * Built without OpenMP: under OMP_PROC_BIND its runtime binds the main thread to one core as it
 * loads, and every thread of a pthread BLAS would inherit that core.
 */
#include "turns.h"
#ifdef TURNS
#include "timer_turns.h"
#endif

#include <dlfcn.h>
#include <float.h>
#include <math.h>

/* The last two are the lengths that Fortran passes with character arguments. */
void dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const double *alpha, const double *a, const int *lda, const double *b,
            const int *ldb, const double *beta, double *c, const int *ldc, size_t, size_t);

/* OpenBLAS cuts OPENBLAS_NUM_THREADS down to the CPU count, but a study may ask for more. */
static void allow_oversubscription(long threads)
{
    void (*set)(int) = (void (*)(int))dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
    const char *variable = getenv("OPENBLAS_NUM_THREADS");
    if (set && variable && atol(variable) == threads)
        set((int)threads);
}

/* Asks the BLAS for its thread count, or else counts this process's threads after a call. */
static int blas_threads(void)
{
    const char *const questions[] = {"flexiblas_get_num_threads", "openblas_get_num_threads",
                                     "MKL_Get_Max_Threads", "bli_thread_get_num_threads", NULL};
    for (const char *const *name = questions; *name; name++) {
        int (*ask)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, *name);
        if (ask && ask() > 0)
            return ask();
    }
    int threads = 1;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status) && sscanf(line, "Threads: %d", &threads) != 1)
        continue;
    if (status)
        fclose(status);
    return threads;
}

/* Positive entries: nothing cancels, so the check's rounding error has a simple bound. */
static double *random_numbers(long count, uint64_t seed)
{
    double *numbers = allocate_in_turns((size_t)count * sizeof(double));
    for (long i = 0; i < count; i++)
        numbers[i] = 0.5 + 0x1p-53 * (double)(int64_t)(next_random(&seed) >> 11);
    return numbers;
}

static int edge(long start, long block, long n)
{
    return (int)(n - start < block ? n - start : block);
}

static KERNEL void dgemm_multiply(const double *a, const double *b, double *c, int n, long block)
{
    const double one = 1;
    for (long j = 0; j < n; j += block)
        for (long k = 0; k < n; k += block)
            for (long i = 0; i < n; i += block) {
                int rows = edge(i, block, n), columns = edge(j, block, n);
                int depth = edge(k, block, n);
                dgemm_("N", "N", &rows, &columns, &depth, &one, a + i + k * n, &n, b + k + j * n,
                       &n, &one, c + i + j * n, &n, 1, 1);
            }
}

/* Multiplies without the BLAS, since this is used to check it. */
static KERNEL double *times_vector(const double *matrix, const double *x, long n)
{
    double *y = allocate((size_t)n * sizeof(double));
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n; i++)
            y[i] += matrix[i + j * n] * x[j];
    return y;
}

#ifdef TURNS
/* Up to this order, a pass is short enough to feel all that another side has evicted. */
#define SMALL_ORDER 512

static void begin_turn(const double *a, const double *b, double *c, long n, long block, long pass)
{
    next_turn();
    size_t bytes = (size_t)(n * n) * sizeof(double);
    if (!fits_cache(3 * bytes))
        return;
    /* The first call also starts the threads of the BLAS. */
    if (n <= SMALL_ORDER || pass == 0) {
        dgemm_multiply(a, b, c, (int)n, block ? block : n);
        untimed_passes++;
    } else {
        warm(a, bytes);
        warm(b, bytes);
        warm(c, bytes);
    }
}

/* A long pass is one call, so a timer divides it. That is only for a single thread, since the time
 * to wake others would be charged to the pass. */
static void time_in_turns(const double *a, const double *b, double *c, long n, long block,
                          long passes, int is_serial, double *seconds)
{
    int by_timer = in_turns && is_serial && n > SMALL_ORDER;
    /* A millisecond, and up to ten where a pass still gets some dozens of turns. */
    if (by_timer)
        start_turn_timer(fmin(fmax(1e-3 * pow((double)n / 768, 3), 1e-3), 1e-2));
    for (long pass = 0; pass < passes; pass++) {
        if (!by_timer && starts_turn(pass, passes))
            begin_turn(a, b, c, n, block, pass);
        double start = time_without_stops();
        dgemm_multiply(a, b, c, (int)n, block ? block : n);
        seconds[pass] = time_without_stops() - start;
    }
    stop_turn_timer();
    end_turns();
}
#endif

int main(int argc, char **argv)
{
    (void)argc;
    take_arguments("dgemm", argv,
                   (const char *[]){"threads", "n", "block", "passes", "statistic", NULL});
    long threads = number_argument("threads", 1, INT_MAX);
    long n = number_argument("n", 1, 1000000), block = number_argument("block", 0, n);
    long passes = number_argument("passes", 1, MOST_PASSES);
    enum statistic statistic = statistic_argument();
    IN_TURNS(start_turns());
    allow_oversubscription(threads);

    double *a = random_numbers(n * n, 1), *b = random_numbers(n * n, 2);
    double *c = random_numbers(n * n, 3), *x = random_numbers(n, 4);
    double *before = times_vector(c, x, n), *seconds = allocate((size_t)passes * sizeof(double));
#ifdef TURNS
    time_in_turns(a, b, c, n, block, passes, threads == 1, seconds);
#else
    for (long pass = 0; pass < passes; pass++) {
        double start = now();
        dgemm_multiply(a, b, c, (int)n, block ? block : n);
        seconds[pass] = now() - start;
    }
#endif

    /* Freivalds' check: C x must have grown by A (B x) in each pass. */
    double *after = times_vector(c, x, n), *growth = times_vector(a, times_vector(b, x, n), n);
    double additions = 4.0 * (double)n + (double)(passes + untimed_passes) * (double)n;
    long wrong = 0;
    for (long i = 0; i < n; i++) {
        double expected = before[i] + (double)(passes + untimed_passes) * growth[i];
        wrong += !(fabs(after[i] - expected) <= additions * DBL_EPSILON * expected);
    }

    report_start(1, 1, blas_threads(), threads);
    double operations = 2.0 * (double)n * (double)n * (double)n;
    report_value("dgemm", 1e-9 * operations / summarise(statistic, seconds, passes), "GFLOP/s", "");
    return report_end(wrong, "rows of the product");
}

/* Multiplies matrices with whatever libblas.so.3 is, among other work, and prints its rate. */
#include <stdio.h>
#include <time.h>

enum { N = 400, PRODUCTS = 20, OTHER_STEPS = 50000000 };
static double a[N * N], b[N * N], c[N * N];

void dgemm_(const char *, const char *, int *, int *, int *, double *, double *, int *, double *,
            int *, double *, double *, int *);

int main(void) {
    int n = N;
    double one = 1;
    struct timespec start, end;
    volatile double other = 0;
    for (int i = 0; i < N * N; i++) a[i] = b[i] = 1.0 / (i + 1);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < PRODUCTS; i++) dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &one, c, &n);
    for (int i = 0; i < OTHER_STEPS; i++) other += 1;
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("rate %.6f\n", PRODUCTS / (end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec)));
    return 0;
}

/* Turns that a timer ends, for work that the program cannot divide. Include turns.h first. */
#include <sys/time.h>

static struct itimerval turn_length;
static volatile sig_atomic_t timer_runs;
static volatile double stopped_seconds;

static void end_timed_turn(int signal)
{
    (void)signal;
    if (!timer_runs)
        return;
    int error = errno;
    double stopped_at = now();
    next_turn();
    setitimer(ITIMER_REAL, &turn_length, NULL);
    stopped_seconds += now() - stopped_at;
    errno = error;
}

/* Returns in the first turn. Each lasts `seconds`, which must be under one. */
static inline void start_turn_timer(double seconds)
{
    struct sigaction action = {.sa_handler = end_timed_turn, .sa_flags = SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    turn_length.it_value.tv_usec = (suseconds_t)(1e6 * seconds);
    timer_runs = 1;
    end_timed_turn(SIGALRM);
}

/* The last signal may still come, and then does nothing. */
static inline void stop_turn_timer(void)
{
    timer_runs = 0;
}

/* A clock that stands still while the program is stopped. */
static inline double time_without_stops(void)
{
    for (;;) {
        double stopped = stopped_seconds, time = now();
        if (stopped == stopped_seconds)
            return time - stopped;
    }
}

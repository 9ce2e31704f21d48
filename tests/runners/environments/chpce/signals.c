/* Counts the SIGRTMINs that arrive before SIGRTMAX. Real-time signals queue, so none is lost. */
#include <signal.h>
#include <stdio.h>

int main(void)
{
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGRTMIN);
    sigaddset(&both, SIGRTMAX);
    sigprocmask(SIG_BLOCK, &both, NULL);
    puts("ready");
    fflush(stdout);
    int count = 0;
    while (sigwaitinfo(&both, NULL) == SIGRTMIN)
        count++;
    printf("%d\n", count);
    return 0;
}

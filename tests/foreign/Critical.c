/* The library for Critical.java. */
#include <unistd.h>

/* Says that it has started, waits to be let go, and then writes to the array. */
void hold(int *array, volatile int *flags) {
    for (flags[0] = 1; !flags[1];) usleep(100);
    array[0]++;
}

void call(void (*f)(void)) { f(); }

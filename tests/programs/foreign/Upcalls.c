/* The library for Upcalls.java. */
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

typedef struct { double d; int64_t l; } Mixed;
typedef struct { double a, b; } Doubles;
typedef struct { int64_t a, b; } Longs;
typedef struct { int64_t a, b, c; } Large;

float spilled(float (*f)(int8_t, double, int64_t, float, int16_t, double, int64_t, float, _Bool, double, int64_t, float,
                         int32_t, double, float, float)) {
    return f(-1, 2, 3, 4, -5, 6, 7, 8, 1, 10, 11, 12, -13, 14, 15, 16);
}

double structs(Mixed (*mixed)(Mixed), Doubles (*doubles)(Doubles), Longs (*longs)(Longs), Large (*large)(Large)) {
    Mixed m = mixed((Mixed){1.5, 2});
    Doubles d = doubles((Doubles){3, 4});
    Longs l = longs((Longs){5, 6});
    Large g = large((Large){7, 8, 9});
    double all[] = {m.d, m.l, d.a, d.b, l.a, l.b, g.a, g.b, g.c}, sum = 0;
    for (int x = 0; x < 9; x++) sum = sum * 10 + all[x];
    return sum;
}

int apply(int (*f)(int), int x) { return f(x) + 1; }

static pthread_key_t key;
static void last_words(void *f) { ((int (*)(int))f)(-1); }

static void *twice(void *f) {
    ((int (*)(int))f)(1);
    ((int (*)(int))f)(2);
    /* This destructor runs after the one that detaches the thread. */
    pthread_key_create(&key, last_words);
    pthread_setspecific(key, f);
    return 0;
}

void on_thread(void *f) {
    pthread_t thread;
    pthread_create(&thread, 0, twice, f);
    pthread_join(thread, 0);
}

/* Waits for another thread, which collects first. */
void await(volatile int *flags) {
    if (flags[1]) return;
    for (flags[0] = 1; !flags[1];) usleep(100);
    errno = 42;
}

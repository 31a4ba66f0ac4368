/* The library for Downcalls.java. */
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>

typedef struct { int64_t a, b; } Longs;
typedef struct { double a, b; } Doubles;
typedef struct { double d; int32_t i; } DoubleInt;
typedef struct { int8_t b; float f, g; } ByteFloats;
typedef struct { int8_t bytes[3]; } Three;
typedef struct { int64_t a; double b; int64_t c; } Large;

int8_t narrow(int8_t b, int16_t s, uint16_t c, _Bool z) { return b + s + c + z; }
float halve(float f) { return f / 2; }

/* Two integers and two floats go on the stack, mixed. */
double spilled(int32_t a, double b, int64_t c, float d, int32_t e, double f, int64_t g, float h, int32_t i, double j,
               int64_t k, float l, int32_t m, double n, float o, float p, int64_t q, double r) {
    double all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r}, sum = 0;
    for (int x = 0; x < 18; x++) sum = sum * 3 + all[x];
    return sum;
}

/* One word goes on the stack, which must still be aligned. */
int64_t aligned(int a, int b, int c, int d, int e, int f, int g) {
    return (uintptr_t)__builtin_frame_address(0) % 16 * 1000 + g;
}

Longs longs(Longs x) { return (Longs){x.b + 1, x.a - 1}; }
Doubles doubles(Doubles x) { return (Doubles){x.b * 2, x.a / 2}; }
DoubleInt double_int(DoubleInt x) { return (DoubleInt){x.i, (int32_t)x.d}; }
ByteFloats byte_floats(ByteFloats x) { return (ByteFloats){x.b + 1, x.g, x.f}; }
Three three(Three x) { return (Three){{x.bytes[2], x.bytes[0], x.bytes[1]}}; }
/* The struct is on the stack although registers are free. */
Large large(int32_t before, Large x, int32_t after) { return (Large){x.c + before, x.b + 1, x.a + after}; }
/* The struct does not fit the last register, which `f` then takes. */
int64_t crowded(int a, int b, int c, int d, int e, Longs x, int f) { return e + 10 * x.a + 100 * x.b + 1000 * f; }

double alternate(int pairs, ...) {
    va_list list;
    va_start(list, pairs);
    double sum = 0;
    while (pairs--) {
        sum = sum * 2 + va_arg(list, int64_t);
        sum += va_arg(list, double);
    }
    va_end(list);
    return sum;
}

Longs fail(int code) { errno = code; return (Longs){code, -code}; }

/* The two may overlap. */
int32_t *add_into(int32_t *to, const int32_t *from, int count) {
    for (int i = 0; i < count; i++) to[i] += from[i];
    errno = count;
    return 0;
}

void six(int32_t *a, int32_t *b, int32_t *c, int32_t *d, int32_t *e, int32_t *f) { *f = *a + *b + *c + *d + *e; }

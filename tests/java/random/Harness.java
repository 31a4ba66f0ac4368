import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.*;
import java.math.BigInteger;
import java.nio.ByteOrder;
import java.util.*;
import java.util.function.IntBinaryOperator;

class Cell implements Cloneable {
    int i, k; long l; double d; float f; byte b; short h; char c; boolean z;
    volatile int vi; volatile long vl; volatile double vd;
    final int fixed;
    Cell next;
    volatile Cell vnext;

    Cell(int i, long l) { this.i = i; this.l = l; fixed = i; }
    final Cell plus(int more) { return new Cell(i + more, l ^ more); }
    final Cell ifOdd(int x) { return (x & 1) == 0 ? null : new Cell(x, l); }
    final Cell copy() throws CloneNotSupportedException { return (Cell) clone(); }
    final synchronized int bump() { return ++i; }
    final void check(int x) { if ((x & 7) == 0) throw new Failure(i); }
    int weight() { return i - k; }
    static int tag(Cell cell) { return cell == null ? -1 : cell.i; }
    static long bits(double x) { return Double.doubleToLongBits(x); }
    final long sum() { return i + 3 * k + l + bits(d) + bits(f) + b + h + c + (z ? 1 : 0) + tag(next); }
}

interface Shape { int apply(int x); }
class Plain implements Shape { public int apply(int x) { return x + 1; } }
final class Twisted extends Plain { public int apply(int x) { return 1000 / (x | 256); } }
record Scaled(int by) implements Shape { public int apply(int x) { return x * by; } }

interface Probe { void look(Cell cell, int at); }

final class Failure extends RuntimeException {
    final int code;
    Failure(int code) { super(null, null, false, false); this.code = code; }
}

/** Calls a random method many times, and sums up all that it returns, throws and stores. */
abstract class Subject extends Cell {
    static final int ROUNDS = 160, LENGTH = 60, NARROW_LENGTH = 200;
    static final int[] EDGES = {0, -1, Integer.MIN_VALUE, Integer.MAX_VALUE, Integer.MAX_VALUE - 3, 1 << 16, -129};
    static final double[] REAL_EDGES = {Double.NaN, -0.0, 1e300, -1 / 0.0};
    static final Shape[] SHAPES = {new Plain(), new Twisted(), new Scaled(-7)};
    static final Probe[] PROBES = {
        (cell, at) -> peek(cell, at), (cell, at) -> observe(cell, at), (cell, at) -> Subject.seen += cell.sum()};
    static final String TEXT = "a stitch in time saves nine";
    static final BigInteger BIG = BigInteger.TEN.pow(30).add(BigInteger.ONE);
    static final Cell SHARED = new Cell(1, 2);
    static final int[] FIXED = new int[LENGTH];
    static final VarHandle INT, LONG, BYTE, NEXT, STATIC;
    static final VarHandle INTS = MethodHandles.arrayElementVarHandle(int[].class);
    static final VarHandle CELLS = MethodHandles.arrayElementVarHandle(Cell[].class);
    static final VarHandle LONG_VIEW = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);
    static final MethodHandle BUMP;

    static int si; static long sl; static double sd; static float sf;
    static byte sb; static short sh; static char sc; static boolean sz;
    static volatile int svi;
    static int[] ia, ib; static int[][] grid; static long[] la, lb; static double[] da, db; static float[] fa;
    static byte[] ba; static short[] ha; static char[] ca; static boolean[] za; static Cell[] cells; static Object[] oa;
    static MemorySegment segment;
    static Cell escaped;
    static Object garbage;
    static Probe probe;
    static int laps;
    /** What the calls have read. */
    static long seen;
    static long random;

    static {
        try {
            MethodHandles.Lookup lookup = MethodHandles.lookup();
            INT = lookup.findVarHandle(Cell.class, "i", int.class);
            LONG = lookup.findVarHandle(Cell.class, "l", long.class);
            BYTE = lookup.findVarHandle(Cell.class, "b", byte.class);
            NEXT = lookup.findVarHandle(Cell.class, "next", Cell.class);
            STATIC = lookup.findStaticVarHandle(Subject.class, "si", int.class);
            BUMP = lookup.findVirtual(Cell.class, "bump", MethodType.methodType(int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    final long seed;

    Subject(long seed) { super(4, 5); this.seed = seed; }
    abstract long run(int i0, int i1, long l0, double d0, int[] ia, int[] ib, Cell c0, Shape s0) throws Throwable;
    /** A checksum of the arrays that {@code run} uses. */
    abstract long arrays();
    @Override int weight() { return k + 1; }

    static boolean same(Cell a, Cell b) { return a == b; }
    static int apply(IntBinaryOperator op, int x, int y) { return op.applyAsInt(x, y); }
    static void peek(Cell cell, int at) { seen = seen * 31 + cell.i + cell.l + si + ia[at & 31]; }
    static int climb(Cell cell, int n) { return n < 6 ? cell.i + n : climb(cell, n - 5) + cell.k++ - climb(cell, n - 7); }
    static int find(int[] array, int x) { return (x & 3) == 0 ? -1 : array[x & 31] & 15; }
    static void litter(Cell cell) { garbage = new Object[] {cell, new byte[400]}; }

    static void disturb(Cell cell, int at) {
        observe(cell, at);
        cell.i ^= at; cell.l++; cell.next = escaped; si += 3; ia[3]--; ib[at & 31] += at;
    }

    /** Must stay too large to inline. */
    static void observe(Cell cell, int at) {
        at &= 31;
        long sum = cell.i + 3 * cell.k + 5 * cell.l + cell.b + 7 * cell.h + 9 * cell.c + (cell.z ? 1 : 0) + cell.vi + cell.vl;
        sum = sum * 31 + (long) cell.d + (long) cell.f + (long) cell.vd + tag(cell.next) + 3 * tag(cell.vnext);
        sum = sum * 31 + si + 3 * sl + (long) sd + (long) sf + sb + 5 * sh + 7 * sc + (sz ? 1 : 0) + svi + tag(escaped);
        sum = sum * 31 + ia[at] + 3 * ib[at] + 5 * ia[3] + 7 * ib[3] + FIXED[at] + 9 * FIXED[3] + la[at] + 3 * lb[at];
        sum = sum * 31 + (long) da[at] + (long) fa[at] + ba[at] + 3 * ha[at] + 5 * ca[at] + tag(cells[at]);
        seen = seen * 31 + sum;
    }

    static int hash(int[] array) { return Arrays.hashCode(array); }
    static int hash(int[][] array) { return Arrays.deepHashCode(array); }
    static int hash(long[] array) { return Arrays.hashCode(array); }
    static int hash(double[] array) { return Arrays.hashCode(array); }
    static int hash(float[] array) { return Arrays.hashCode(array); }
    static int hash(boolean[] array) { return Arrays.hashCode(array); }
    static int hash(byte[] array) { return Arrays.hashCode(array); }
    static int hash(short[] array) { return Arrays.hashCode(array); }
    static int hash(char[] array) { return Arrays.hashCode(array); }

    static int hash(Object[] array) {
        int sum = 0;
        for (Object element : array) sum = sum * 31 + (element instanceof Cell cell ? cell.i : element == null ? 0 : 1);
        return sum;
    }

    static int next(int bound) {
        random = random * 6364136223846793005L + 1442695040888963407L;
        return (int) ((random >>> 33) % bound);
    }

    static int number(boolean wild) {
        return !wild ? next(100) : next(3) == 0 ? EDGES[next(EDGES.length)] : next(2000) - 1000;
    }

    static int[] spoil(int[] array) {
        return next(40) == 0 ? null : next(8) == 0 ? Arrays.copyOf(array, next(LENGTH)) : next(4) == 0 ? ia : array;
    }

    /** Sums in floating point and products would otherwise stick at infinity or zero. */
    static void refill() {
        for (int at = 0; at < LENGTH; at++) {
            int x = next(1 << 16) - 20000;
            ia[at] = x; ib[at] = x * x; FIXED[at] = x >> 9; la[at] = random; da[at] = x / 16.0; fa[at] = x >> 4;
            ba[3 * at] = (byte) x; ha[3 * at] = (short) x; ca[3 * at] = (char) x;
        }
        sd = sf = 1;
    }

    void reset() {
        random = seed;
        seen = sl = si = svi = sh = sb = 0; sc = 0; sz = false;
        ia = new int[LENGTH]; ib = new int[LENGTH]; grid = new int[][] {ia, new int[LENGTH]};
        segment = MemorySegment.ofArray(ia);
        la = new long[LENGTH]; lb = new long[LENGTH]; da = new double[LENGTH]; db = new double[LENGTH];
        fa = new float[LENGTH]; za = new boolean[LENGTH]; cells = new Cell[LENGTH]; oa = new Object[LENGTH];
        ba = new byte[NARROW_LENGTH]; ha = new short[NARROW_LENGTH]; ca = new char[NARROW_LENGTH];
        Cell s = SHARED;
        s.d = s.vd = s.f = s.l = s.vl = s.i = s.k = s.vi = s.h = s.b = 0; s.c = 0; s.z = false;
        escaped = s.next = s.vnext = null;
    }

    long round(int round, boolean wild) {
        Cell cell = !wild || next(2) == 0 ? new Cell(number(wild), random) : next(20) == 0 ? null : next(2) == 0 ? this : SHARED;
        double real = wild && next(9) == 0 ? REAL_EDGES[next(4)] : number(wild) / 8.0;
        probe = PROBES[round % 3];
        laps = round % 80 == 5 ? 1100 : 6;
        long sum;
        try {
            sum = run(number(wild), number(wild), number(wild) * (wild ? random : 3), real, wild ? spoil(ia) : ia,
                wild ? spoil(ib) : ib, cell, SHAPES[wild ? next(3) : 0]);
        } catch (Failure e) {
            sum = e.code;
        } catch (RuntimeException e) {
            sum = e.getClass().getName().hashCode();
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
        observe(this, round);
        if (cell != null) sum = sum * 31 + cell.sum() + cell.vi + cell.vl + bits(cell.vd) + tag(cell.vnext);
        return sum * 31 + SHARED.sum() + SHARED.vi + SHARED.vl + bits(d) + bits(sd) + seen;
    }

    final void report() {
        reset();
        // Until this round the arguments are tame, so that the compiler speculates on their staying so.
        int firstWild = new int[] {0, 0, 110, 140, ROUNDS}[next(5)];
        long sum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            if (round % 32 == 0) { refill(); d = f = round; }
            boolean wild = round >= firstWild;
            if (wild && round == ROUNDS - 12) { oa = cells; lb = la; db = da; }
            sum = sum * 31 + round(round, wild);
            if (round % 8 == 7) sum += arrays();
        }
        System.out.println(getClass().getName().concat(" ").concat(Long.toString(sum)));
    }

    /** With {@code -Dpasses=N} the program repeats itself, and gives a background compiler time in between. */
    static boolean startPass(int pass, int subjects) throws InterruptedException {
        boolean isWanted = pass < Integer.getInteger("passes", 1);
        if (isWanted && pass > 0) Thread.sleep(100 + subjects);
        return isWanted;
    }
}

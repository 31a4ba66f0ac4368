// C calls Java: with every sort of value, from its own threads, from virtual ones, and around collections.
// flags: -Xmx64m -Xbatch --enable-native-access=ALL-UNNAMED
import static java.lang.foreign.MemoryLayout.structLayout;
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.lang.ref.WeakReference;
import java.util.*;
import java.util.function.IntUnaryOperator;

public class Upcalls {
    static { System.loadLibrary("Upcalls"); }

    static final Linker LINKER = Linker.nativeLinker();
    static final MemoryLayout I = JAVA_INT, J = JAVA_LONG, F = JAVA_FLOAT, D = JAVA_DOUBLE, P = ADDRESS;
    static final MethodHandle APPLY = link("apply", FunctionDescriptor.of(I, P, I)),
        AWAIT = link("await", FunctionDescriptor.ofVoid(P), Linker.Option.captureCallState("errno"));
    static final int ROUNDS = Integer.getInteger("rounds", 5000);

    static MethodHandle link(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(SymbolLookup.loaderLookup().findOrThrow(name), type, options);
    }

    static MemorySegment stub(String name, FunctionDescriptor type) throws Exception {
        return LINKER.upcallStub(MethodHandles.lookup().findStatic(Upcalls.class, name, type.toMethodType()), type, Arena.ofAuto());
    }

    static MemorySegment stub(Arena arena, IntUnaryOperator body) throws Exception {
        FunctionDescriptor type = FunctionDescriptor.of(I, I);
        MethodHandle method = MethodHandles.lookup().findVirtual(IntUnaryOperator.class, "applyAsInt", type.toMethodType());
        return LINKER.upcallStub(method.bindTo(body), type, arena);
    }

    static int apply(MemorySegment function, int x) {
        try { return (int) APPLY.invokeExact(function, x); } catch (Throwable e) { throw new AssertionError(e); }
    }

    static float spilled(byte a, double b, long c, float d, short e, double f, long g, float h, boolean i, double j,
                         long k, float l, int m, double n, float o, float p) {
        System.out.println(List.of(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p));
        return 0.5f;
    }

    static MemorySegment rotate(MemorySegment struct) {
        long[] words = struct.toArray(JAVA_LONG), rotated = new long[words.length];
        Arrays.setAll(rotated, i -> words[(i + 1) % words.length]);
        return MemorySegment.ofArray(rotated);
    }

    static MemorySegment increment(MemorySegment mixed) {
        mixed.set(JAVA_DOUBLE, 0, mixed.get(JAVA_DOUBLE, 0) + 1);
        mixed.set(JAVA_LONG, 8, mixed.get(JAVA_LONG, 8) + 1);
        return mixed;
    }

    static FunctionDescriptor endo(MemoryLayout... members) {
        return FunctionDescriptor.of(structLayout(members), structLayout(members));
    }

    static void values() throws Throwable {
        var many = FunctionDescriptor.of(F, JAVA_BYTE, D, J, F, JAVA_SHORT, D, J, F, JAVA_BOOLEAN, D, J, F, I, D, F, F);
        System.out.println(link("spilled", FunctionDescriptor.of(F, P)).invoke(stub("spilled", many)));
        System.out.println(link("structs", FunctionDescriptor.of(D, P, P, P, P)).invoke(stub("increment", endo(D, J)),
            stub("rotate", endo(D, D)), stub("rotate", endo(J, J)), stub("rotate", endo(J, J, J))));
    }

    static MemorySegment descend;

    /** Each level holds an object in a frame below C's, and the deepest may collect. */
    static int level(int depth) {
        int[] held = {depth};
        if (depth == 0 || depth == 100) {
            if (depth == 100) System.gc();
            return (int) Arrays.stream(new Throwable().getStackTrace()).filter(f -> f.getMethodName().equals("level")).count();
        }
        kept = held;
        return apply(descend, depth - 1) + held[0] % 100;
    }

    static Object kept;

    static void nested() throws Exception {
        descend = stub(Arena.global(), Upcalls::level);
        for (int i = 0; i < ROUNDS; i++) level(1);
        System.out.println(level(10) + " " + level(110));
    }

    static void threadOfC() throws Throwable {
        List<Thread> threads = new ArrayList<>();
        link("on_thread", FunctionDescriptor.ofVoid(P)).invoke(stub(Arena.ofAuto(), x -> {
            System.gc();
            threads.add(Thread.currentThread());
            return 0;
        }));
        System.out.println(threads.size() + " calls, same thread " + (threads.get(0) == threads.get(1)) + ", daemon "
            + threads.get(0).isDaemon() + ", alive " + threads.get(0).isAlive());
    }

    static void virtualThreads() throws Exception {
        MemorySegment stays = stub(Arena.ofAuto(), x -> {
            String carrier = Thread.currentThread().toString();
            if (x == 0) java.util.concurrent.locks.LockSupport.parkNanos(100_000);
            Thread.yield();
            return carrier.equals(Thread.currentThread().toString()) ? 0 : 1000;
        });
        int[] sums = new int[8];
        List<Thread> threads = new ArrayList<>();
        for (int t = 0; t < sums.length; t++) {
            int own = t;
            threads.add(Thread.startVirtualThread(() -> {
                for (int i = 0; i < 50; i++) {
                    sums[own] += apply(stays, i % 10);
                    Thread.yield();
                }
            }));
        }
        for (Thread thread : threads) thread.join();
        System.out.println(Arrays.toString(sums));
    }

    static int await(MemorySegment state, MemorySegment flags) throws Throwable {
        AWAIT.invokeExact(state, flags);
        return state.get(JAVA_INT, 0);
    }

    static void collectionDuringCall() throws Throwable {
        MemorySegment flags = Arena.global().allocateFrom(JAVA_INT, 0, 1), state = Arena.global().allocate(I);
        for (int i = 0; i < ROUNDS; i++) await(state, flags);
        flags.fill((byte) 0);
        Thread.ofPlatform().start(() -> {
            while ((int) JAVA_INT.varHandle().getVolatile(flags, 0L) == 0) Thread.yield();
            System.gc();
            flags.set(JAVA_INT, 4, 1);
        });
        System.out.println("errno " + await(state, flags));
    }

    static void freed() throws Exception {
        Object captured = new Object();
        WeakReference<Object> weak = new WeakReference<>(captured);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment stub = stub(arena, List.of(captured)::indexOf);
            captured = null;
            System.gc();
            System.out.println(apply(stub, 1) + " open, kept " + (weak.get() != null));
        }
        System.gc();
        System.out.println("closed, kept " + (weak.get() != null));
        Set<Long> addresses = new HashSet<>();
        for (int i = 0; i < 300; i++) {
            try (Arena arena = Arena.ofConfined()) { addresses.add(stub(arena, x -> x).address()); }
        }
        System.out.println("memory is reused " + (addresses.size() < 200));
    }

    public static void main(String[] args) throws Throwable {
        values();
        nested();
        threadOfC();
        virtualThreads();
        collectionDuringCall();
        freed();
    }
}

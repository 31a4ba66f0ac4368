// Every way in which C takes and returns values, interpreted and then compiled, while another thread collects.
// flags: -Xmx64m -Xbatch --enable-native-access=ALL-UNNAMED
import static java.lang.foreign.MemoryLayout.*;
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.foreign.Linker.Option;
import java.lang.invoke.MethodHandle;
import java.util.*;

public class Downcalls {
    static { System.loadLibrary("Downcalls"); }

    static final MemoryLayout I = JAVA_INT, J = JAVA_LONG, F = JAVA_FLOAT, D = JAVA_DOUBLE, P = ADDRESS,
        LONGS = structLayout(J, J), DOUBLES = structLayout(D, D), DOUBLE_INT = structLayout(D, I, paddingLayout(4)),
        BYTE_FLOATS = structLayout(JAVA_BYTE, paddingLayout(3), F, F),
        THREE = structLayout(sequenceLayout(3, JAVA_BYTE)), LARGE = structLayout(J, D, J);
    static final Option ERRNO = Option.captureCallState("errno"), HEAP = Option.critical(true);

    static FunctionDescriptor of(MemoryLayout result, MemoryLayout... arguments) {
        return FunctionDescriptor.of(result, arguments);
    }

    static MethodHandle link(String name, FunctionDescriptor type, Option... options) {
        Linker linker = Linker.nativeLinker();
        return linker.downcallHandle(SymbolLookup.loaderLookup().or(linker.defaultLookup()).findOrThrow(name), type, options);
    }

    static final MethodHandle
        narrow = link("narrow", of(JAVA_BYTE, JAVA_BYTE, JAVA_SHORT, JAVA_CHAR, JAVA_BOOLEAN)),
        halve = link("halve", of(F, F), Option.critical(false)),
        spilled = link("spilled", of(D, I, D, J, F, I, D, J, F, I, D, J, F, I, D, F, F, J, D)),
        aligned = link("aligned", of(J, I, I, I, I, I, I, I)),
        longs = link("longs", of(LONGS, LONGS)),
        doubles = link("doubles", of(DOUBLES, DOUBLES)),
        doubleInt = link("double_int", of(DOUBLE_INT, DOUBLE_INT)),
        byteFloats = link("byte_floats", of(BYTE_FLOATS, BYTE_FLOATS)),
        three = link("three", of(THREE, THREE)),
        large = link("large", of(LARGE, I, LARGE, I)),
        crowded = link("crowded", of(J, I, I, I, I, I, LONGS, I)),
        alternate = link("alternate", of(D, I, J, D, J, D), Option.firstVariadicArg(1)),
        fail = link("fail", of(LONGS, I), ERRNO),
        addInto = link("add_into", of(P, P, P, I), HEAP, ERRNO),
        six = link("six", FunctionDescriptor.ofVoid(P, P, P, P, P, P), HEAP),
        strlen = link("strlen", of(J, P), HEAP);

    static String scalars(Arena arena) throws Throwable {
        return (byte) narrow.invokeExact((byte) -3, (short) -300, 'é', true) + " " + (float) halve.invokeExact(5f)
            + " " + (double) spilled.invokeExact(1, 2., 3L, 4f, -5, 6., 7L, 8f, 9, 10., 11L, 12f, -13, 14., 15f, 16f, 17L, 18.)
            + " " + (long) aligned.invokeExact(1, 2, 3, 4, 5, 6, 7)
            + " " + (double) alternate.invokeExact(2, 1L, .5, 1L << 40, .25);
    }

    static String structs(Arena arena) throws Throwable {
        SegmentAllocator to = arena;
        MemorySegment pair = arena.allocateFrom(JAVA_LONG, 3, 4), mixed = arena.allocate(DOUBLE_INT);
        mixed.set(JAVA_DOUBLE, 0, 7.5);
        mixed.set(JAVA_INT, 8, -2);
        mixed = (MemorySegment) doubleInt.invokeExact(to, mixed);
        MemorySegment small = (MemorySegment) byteFloats.invokeExact(to, arena.allocateFrom(JAVA_FLOAT, 0, 1.5f, 2.5f));
        return Arrays.deepToString(new Object[] {
            ((MemorySegment) longs.invokeExact(to, pair)).toArray(JAVA_LONG),
            ((MemorySegment) doubles.invokeExact(to, arena.allocateFrom(JAVA_DOUBLE, 3, 4))).toArray(JAVA_DOUBLE),
            mixed.get(JAVA_DOUBLE, 0), mixed.get(JAVA_INT, 8),
            small.get(JAVA_BYTE, 0), small.get(JAVA_FLOAT, 4), small.get(JAVA_FLOAT, 8),
            ((MemorySegment) three.invokeExact(to, MemorySegment.ofArray(new byte[] {1, 2, 3}))).toArray(JAVA_BYTE),
            ((MemorySegment) large.invokeExact(to, 10, arena.allocateFrom(JAVA_LONG, 1, 0, 3), 20)).toArray(JAVA_LONG),
            (long) crowded.invokeExact(0, 0, 0, 0, 1, pair, 5)});
    }

    static String errno(Arena arena) throws Throwable {
        MemorySegment state = arena.allocate(Option.captureStateLayout());
        MemorySegment result = (MemorySegment) fail.invokeExact((SegmentAllocator) arena, state, 71);
        return state.get(JAVA_INT, 0) + " " + result.get(JAVA_LONG, 8);
    }

    static String arrays(Arena arena) throws Throwable {
        int[] numbers = {1, 2, 3, 4, 5}, state = new int[1], sum = new int[1];
        MemorySegment all = MemorySegment.ofArray(numbers);
        MemorySegment none = (MemorySegment) addInto.invokeExact(MemorySegment.ofArray(state), all.asSlice(4), all, 4);
        six.invokeExact(all, all.asSlice(4), all.asSlice(8), all.asSlice(12), all.asSlice(16), MemorySegment.ofArray(sum));
        return Arrays.toString(numbers) + " " + state[0] + " " + none.address() + " " + sum[0]
            + " " + (long) strlen.invokeExact(MemorySegment.ofArray("heap\0".getBytes()))
            + " " + (long) strlen.invokeExact(arena.allocateFrom("native"));
    }

    interface Case { String run(Arena arena) throws Throwable; }

    static volatile Object garbage;

    public static void main(String[] args) throws Throwable {
        Thread.ofPlatform().daemon().start(() -> {
            while (true) {
                for (int i = 0; i < 200; i++) garbage = new byte[10_000];
                java.util.concurrent.locks.LockSupport.parkNanos(5_000_000);
            }
        });
        for (Case each : List.<Case>of(Downcalls::scalars, Downcalls::structs, Downcalls::errno, Downcalls::arrays)) {
            Set<String> seen = new LinkedHashSet<>();
            for (int i = Integer.getInteger("rounds", 5000); i > 0; i--) {
                try (Arena arena = Arena.ofConfined()) { seen.add(each.run(arena)); }
            }
            System.out.println(seen);
        }
    }
}

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.lang.ref.WeakReference;
import java.nio.ByteOrder;
import java.util.*;

/** Makes one feature hot, of those that Java 8 lacks. This class has no lambda either. */
public final class NewLibrary {
    static final int TURNS = 20_000;

    record Pair(int number, String text) {}

    static class Point implements Runnable {
        int x;

        Point(int x) { this.x = x; }
        @Override public void run() { x++; }
    }

    static final class Elements {
        static final VarHandle INTS = MethodHandles.arrayElementVarHandle(int[].class);
    }

    static final class Handles {
        static final VarHandle X;

        static {
            try {
                X = MethodHandles.lookup().findVarHandle(Point.class, "x", int.class);
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }
    }

    public static void main(String[] args) throws Throwable {
        long sum = 0;
        // The pauses let a background compiler finish, so that its code runs.
        for (int pass = 0; pass < 3; pass++) {
            sum += heat(args[0]);
            Thread.sleep(30);
        }
        System.out.println(args[0].concat(" ").concat(Long.toString(sum)));
    }

    static long heat(String feature) throws Throwable {
        switch (feature) {
            case "FieldHandle": return heatFieldHandle();
            case "ArrayHandle": return heatArrayHandle();
            case "VariableHandle": return heatVariableHandle();
            case "Concatenation": return heatConcatenation();
            case "Record": return heatRecord();
            case "TypeSwitch": return heatTypeSwitch();
            case "HeapSegment": return heatHeapSegment();
            case "ConfinedArena": return heatConfinedArena();
            case "SharedArena": return heatSharedArena();
            case "ScopedValue": return heatScopedValue();
            case "VirtualThread": return heatVirtualThread();
            case "ImmutableCollections": return heatImmutableCollections();
            case "RefersTo": return heatRefersTo();
            case "CallerClass": return heatCallerClass();
            default: throw new IllegalArgumentException(feature);
        }
    }

    static long heatFieldHandle() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            Point point = new Point(i);
            sum += (int) Handles.X.getAndAdd(point, 2) + point.x;
        }
        return sum;
    }

    static long heatArrayHandle() throws Throwable {
        int[] array = new int[8];
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += (int) Elements.INTS.getAndAdd(array, i & 7, 3); }
        return sum;
    }

    static long heatVariableHandle() throws Throwable {
        VarHandle view = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
        byte[] bytes = new byte[16];
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { view.set(bytes, i & 7, i); sum += bytes[5]; }
        return sum;
    }

    static long heatConcatenation() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += ("n" + i + '.' + 0.5).length(); }
        return sum;
    }

    static long heatRecord() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += new Pair(i, "").equals(new Pair(7, "")) ? 5 : 1; }
        return sum;
    }

    static long heatTypeSwitch() throws Throwable {
        Object[] values = {"", 1, new Pair(5, "")};
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            sum += switch (values[i % 3]) {
                case Pair(int number, String text) -> number;
                case String text -> 2;
                default -> 3;
            };
        }
        return sum;
    }

    static long heatHeapSegment() throws Throwable {
        MemorySegment segment = MemorySegment.ofArray(new long[8]);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            segment.setAtIndex(ValueLayout.JAVA_INT, i & 15, i); sum += segment.get(ValueLayout.JAVA_LONG, 8);
        }
        return sum;
    }

    static long heatConfinedArena() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            try (Arena arena = Arena.ofConfined()) {
                sum += arena.allocateFrom(ValueLayout.JAVA_INT, i).get(ValueLayout.JAVA_BYTE, 0);
            }
        }
        return sum;
    }

    static long heatSharedArena() throws Throwable {
        MemorySegment segment = Arena.ofShared().allocate(64, 8);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            segment.setAtIndex(ValueLayout.JAVA_INT, i & 15, i); sum += segment.get(ValueLayout.JAVA_LONG, 8);
        }
        return sum;
    }

    static long heatScopedValue() throws Throwable {
        ScopedValue<Integer> value = ScopedValue.newInstance();
        Point point = new Point(0) {
            @Override public void run() { x = value.get(); }
        };
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { ScopedValue.where(value, i).run(point); sum += point.x; }
        return sum;
    }

    static long heatVirtualThread() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            if (i % 16 != 0) continue;
            Point point = new Point(i);
            Thread.startVirtualThread(point).join();
            sum += point.x;
        }
        return sum;
    }

    static long heatImmutableCollections() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += List.of(i, 2, 3).get(i % 3) + Map.of(1, i, 2, 5).get(1); }
        return sum;
    }

    static long heatRefersTo() throws Throwable {
        Object referent = new Object();
        WeakReference<Object> weak = new WeakReference<>(referent);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { if (weak.refersTo(referent)) sum += i; }
        return sum;
    }

    static long heatCallerClass() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += MethodHandles.lookup().lookupClass().getName().length(); }
        return sum;
    }
}

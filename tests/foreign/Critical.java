import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;

/** Critical calls that do what they should not: one takes long while others collect and call, and one calls back. */
public class Critical {
    static { System.loadLibrary("Critical"); }

    static final MethodHandle HOLD = link("hold", ADDRESS, ADDRESS);

    static MethodHandle link(String name, MemoryLayout... arguments) {
        return Linker.nativeLinker().downcallHandle(SymbolLookup.loaderLookup().findOrThrow(name),
            FunctionDescriptor.ofVoid(arguments), Linker.Option.critical(true));
    }

    static void hold(int[] array, MemorySegment flags) {
        try { HOLD.invokeExact(MemorySegment.ofArray(array), flags); } catch (Throwable e) { throw new AssertionError(e); }
    }

    /** Each flag array is in the heap too, so that a copy would not do. */
    static void duringCollection(boolean collectorWaits) throws Exception {
        MemorySegment open = MemorySegment.ofArray(new int[] {0, 1});
        for (int i = 0; i < 3000; i++) hold(new int[1], open);

        int[] held = new int[1], other = new int[1], flags = new int[2];
        Thread holder = Thread.ofPlatform().start(() -> hold(held, MemorySegment.ofArray(flags)));
        while (flags[0] == 0) Thread.sleep(1);
        Thread collector = Thread.ofPlatform().start(System::gc);
        collector.join(collectorWaits ? 300 : 0);
        System.out.println("collected " + !collector.isAlive());
        // A collector that is waiting refuses new pins.
        hold(other, open);
        flags[1] = 1;
        holder.join();
        collector.join();
        System.out.println(held[0] + " " + other[0]);
    }

    public static void main(String[] args) throws Throwable {
        if (args[0].equals("upcall")) {
            MethodHandle nothing = MethodHandles.empty(MethodType.methodType(void.class));
            link("call", ADDRESS).invoke(Linker.nativeLinker().upcallStub(nothing, FunctionDescriptor.ofVoid(), Arena.global()));
        } else {
            duringCollection(args[0].equals("waits"));
        }
    }
}

// flags: -Xbatch --add-exports java.base/jdk.internal.misc=ALL-UNNAMED
// Loops over memory outside the heap are warmed up in bounds, and then run off either end. The exception comes at the
// exact iteration. A store there may also be to a static field.
import static java.lang.foreign.ValueLayout.JAVA_INT;

import module java.base;
import jdk.internal.misc.Unsafe;

public class SegmentEdges {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();
    static final Object BASE;
    static final long OFFSET;
    static int counted;

    static {
        try {
            Field field = SegmentEdges.class.getDeclaredField("counted");
            BASE = UNSAFE.staticFieldBase(field);
            OFFSET = UNSAFE.staticFieldOffset(field);
        } catch (NoSuchFieldException e) {
            throw new AssertionError(e);
        }
    }

    interface Loop {
        void run(MemorySegment segment, int from, int to);
    }

    static void indexed(MemorySegment segment, int from, int to) {
        for (int i = from; i < to; i++) segment.setAtIndex(JAVA_INT, i, i + 1);
    }

    static void downward(MemorySegment segment, int from, int to) {
        for (int i = to - 1; i >= from; i--) segment.set(JAVA_INT, 4L * i, i + 1);
    }

    static void buffered(MemorySegment segment, int from, int to) {
        ByteBuffer buffer = segment.asByteBuffer();
        for (int i = from; i < to; i++) buffer.putInt(4 * i, i + 1);
    }

    static int throughStatic(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            UNSAFE.putInt(BASE, OFFSET, i);
            sum += counted;
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        // Each case is a segment's bytes, and the loop's first index and limit. Each loop meets another one first.
        int[][] cases = {{400, 0, 101}, {400, -1, 50}, {2, 0, 9}, {0, 5, 5}, {400, 90, Integer.MAX_VALUE}, {400, 0, 100}};
        List<Loop> loops = List.of(SegmentEdges::indexed, SegmentEdges::downward, SegmentEdges::buffered);
        for (int index = 0; index < loops.size(); index++) {
            Loop loop = loops.get(index);
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment whole = arena.allocate(1200, 4);
                for (int i = 0; i < 3000; i++) loop.run(whole, 0, 100);
                for (int turn = 0; turn < cases.length; turn++) {
                    int[] edge = cases[(index + turn) % cases.length];
                    String outcome = "ends";
                    try {
                        loop.run(whole.fill((byte) 0).asSlice(400, edge[0]), edge[1], edge[2]);
                    } catch (IndexOutOfBoundsException e) {
                        outcome = "throws";
                    }
                    System.out.println(Arrays.toString(edge) + " " + outcome + " " + Arrays.hashCode(whole.toArray(JAVA_INT)));
                }
            }
        }
        long sum = 0;
        for (int i = 0; i < 3000; i++) sum += throughStatic(100);
        System.out.println(sum);
    }
}

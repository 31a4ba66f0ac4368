// Every sort of access to the part of a mapping that its file no longer covers throws at once, hot or cold.
import module java.base;

public class CutMapping {
    static final VarHandle INT = ValueLayout.JAVA_INT.varHandle(), LONG = ValueLayout.JAVA_LONG.varHandle();
    static final long KEPT = 0, CUT = 500_000;
    static int completed;
    static double sink;

    static void access(MemorySegment memory, int sort, long at) {
        switch (sort) {
            case 0 -> sink = memory.get(ValueLayout.JAVA_BYTE, at);
            case 1 -> sink = memory.get(ValueLayout.JAVA_CHAR, at);
            case 2 -> sink = memory.get(ValueLayout.JAVA_INT.withOrder(ByteOrder.BIG_ENDIAN), at);
            case 3 -> sink = memory.get(ValueLayout.JAVA_DOUBLE, at);
            case 4 -> memory.set(ValueLayout.JAVA_BYTE, at, (byte) 1);
            case 5 -> memory.set(ValueLayout.JAVA_SHORT, at, (short) 300);
            case 6 -> memory.set(ValueLayout.JAVA_LONG, at, at);
            case 7 -> memory.set(ValueLayout.JAVA_FLOAT, at, completed);
            case 8 -> INT.setVolatile(memory, at, 3);
            case 9 -> sink = (long) LONG.getAndAdd(memory, at + 8, 1L);
            case 10 -> sink = INT.compareAndSet(memory, at, 3, 4) ? 1 : 0;
            case 11 -> memory.asSlice(at, 200).asSlice(100).fill((byte) 1);
            case 12 -> sink = memory.asSlice(at, 100).toArray(ValueLayout.JAVA_BYTE)[0];
            default -> new CRC32().update(memory.asSlice(at, 1000).asByteBuffer());
        }
        completed++;
    }

    public static void main(String[] args) throws Exception {
        Path file = Files.createTempFile("cut", ".bin");
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            MemorySegment memory = channel.map(FileChannel.MapMode.READ_WRITE, 0, 1 << 20, Arena.global());
            channel.truncate(4096);
            int errors = 0;
            for (int round = 0; round < 10; round++) {
                for (int sort = 0; sort < 14; sort++) {
                    try {
                        access(memory, sort, CUT);
                    } catch (InternalError expected) {
                        errors++;
                    }
                }
                for (int i = 0; i < 14 * 1000; i++) access(memory, i % 14, KEPT);
            }
            System.out.println(errors + " errors, " + completed + " completed, " + memory.get(ValueLayout.JAVA_LONG, 8) + " added");
        }
    }
}

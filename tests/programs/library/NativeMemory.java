// Unsafe, direct and mapped buffers, and arenas, which reach memory without bytecodes.
// flags: --sun-misc-unsafe-memory-access=allow
import java.lang.foreign.*;
import java.lang.reflect.Field;
import java.nio.*;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.Arrays;
import java.util.concurrent.*;
import java.util.zip.CRC32;
import sun.misc.Unsafe;

@SuppressWarnings("removal")
public class NativeMemory {
    static long number = 3;
    static Object reference = "old";
    int field = 9;

    public static void main(String[] args) throws Exception {
        unsafe();
        swapping();
        checksums();
        mapping();
        closing();
    }

    static void unsafe() throws Exception {
        Field instance = Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Unsafe unsafe = (Unsafe) instance.get(null);
        Field primitive = NativeMemory.class.getDeclaredField("number");
        Field object = NativeMemory.class.getDeclaredField("reference");
        unsafe.getAndAddLong(unsafe.staticFieldBase(primitive), unsafe.staticFieldOffset(primitive), 4);
        unsafe.compareAndSwapObject(unsafe.staticFieldBase(object), unsafe.staticFieldOffset(object), "old", "new");
        System.out.println(number + " " + reference + " " + ((NativeMemory) unsafe.allocateInstance(NativeMemory.class)).field);

        // Longer than one slice of a copy, and overlapping in both directions.
        int[] values = new int[300_000];
        Arrays.setAll(values, i -> i);
        long base = Unsafe.ARRAY_INT_BASE_OFFSET, bytes = 4L * (values.length - 1);
        unsafe.copyMemory(values, base, values, base + 4, bytes);
        System.out.println(Arrays.hashCode(values));
        unsafe.copyMemory(values, base + 4, values, base, bytes);
        System.out.println(Arrays.hashCode(values));
        long block = unsafe.reallocateMemory(unsafe.allocateMemory(8), bytes);
        unsafe.setMemory(block, bytes, (byte) 1);
        System.out.println(Long.toHexString(unsafe.getLong(block + bytes - 9)));
        unsafe.freeMemory(block);
        try {
            unsafe.allocateMemory(Long.MAX_VALUE / 2);
        } catch (OutOfMemoryError e) {
            System.out.println("too much");
        }
    }

    static void swapping() {
        ByteBuffer buffer = ByteBuffer.allocateDirect(64).order(ByteOrder.BIG_ENDIAN);
        buffer.asLongBuffer().put(new long[] {0x0102030405060708L, 2, 3, 4, 5, 6, 7, 8});
        short[] shorts = new short[8];
        int[] ints = new int[8];
        buffer.asShortBuffer().get(shorts);
        buffer.asIntBuffer().get(ints);
        System.out.println(buffer.get(0) + " " + Arrays.toString(shorts) + " " + Arrays.toString(ints));
    }

    static void checksums() {
        byte[] bytes = new byte[300_000];
        new java.util.Random(1).nextBytes(bytes);
        var crc = new CRC32();
        crc.update(0x1ff);
        crc.update(bytes, 7, bytes.length - 9);
        crc.update(bytes, bytes.length, 0);
        crc.update(ByteBuffer.allocateDirect(bytes.length).put(bytes).position(5));
        System.out.println(crc.getValue());
    }

    static void mapping() throws Exception {
        Path file = Files.createTempFile("mapped", ".bin");
        try (var channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            channel.map(FileChannel.MapMode.READ_WRITE, 0, 5).put("bytes".getBytes());
            System.out.println(Files.readString(file));
        } finally {
            Files.delete(file);
        }
    }

    // The block is large enough to be unmapped when it is freed, so a late access would crash.
    static void closing() throws Exception {
        int stopped = 0;
        for (int round = 0; round < 5; round++) {
            Arena arena = Arena.ofShared();
            MemorySegment segment = arena.allocate(40 << 20);
            var running = new CountDownLatch(1);
            var reader = new FutureTask<>(() -> {
                for (long sum = 0, i = 0; ; i++) {
                    if (i == 100_000) running.countDown();
                    try {
                        sum += segment.get(ValueLayout.JAVA_BYTE, i & 0xfffff);
                    } catch (IllegalStateException closed) {
                        return sum;
                    }
                }
            });
            new Thread(reader).start();
            running.await();
            arena.close();
            if (reader.get() == 0) stopped++;
        }
        System.out.println("readers stopped: " + stopped);
    }
}

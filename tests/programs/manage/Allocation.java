// Each thread's allocated bytes are exact: across collections, for small and large objects, and seen from outside.
// flags: -Xmx32m
import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.CountDownLatch;

public class Allocation {
    static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    static volatile Object sink;

    /** A long[n] takes 16 + 8n bytes. */
    static long measure(int count, int length, int collections) {
        long before = THREADS.getCurrentThreadAllocatedBytes();
        for (int i = 1; i <= count; i++) {
            sink = new long[length];
            if (collections > 0 && i % (count / collections) == 0) System.gc();
        }
        return THREADS.getCurrentThreadAllocatedBytes() - before;
    }

    public static void main(String[] args) throws Exception {
        measure(1, 0, 1);
        System.out.println("nothing: " + measure(0, 0, 0));
        System.out.println("three small: " + measure(3, 1, 0));
        System.out.println("several heaps of small: " + measure(1_000_000, 10, 0) / 1000);
        System.out.println("between collections: " + measure(8, 2, 8));
        System.out.println("medium: " + measure(2_000, 1_248, 0) / 1000);
        System.out.println("large: " + measure(20, 249_998, 0) / 1000);

        CountDownLatch allocated = new CountDownLatch(1), seen = new CountDownLatch(1);
        long totalBefore = THREADS.getTotalThreadAllocatedBytes();
        Thread other = Thread.ofPlatform().start(() -> {
            for (int i = 0; i < 50_000; i++) sink = new long[23];
            allocated.countDown();
            while (seen.getCount() > 0) Thread.yield();
        });
        allocated.await();
        System.gc();
        long[] both = THREADS.getThreadAllocatedBytes(new long[] {other.threadId(), 1 << 30});
        System.out.println("another thread, in MB: " + both[0] / 1_000_000 + ", none: " + both[1]);
        seen.countDown();
        other.join();
        System.out.println("ended: " + THREADS.getThreadAllocatedBytes(other.threadId()));
        System.out.println("total, in MB: " + (THREADS.getTotalThreadAllocatedBytes() - totalBefore) / 1_000_000);

        totalBefore = THREADS.getTotalThreadAllocatedBytes();
        Thread.startVirtualThread(() -> {
            for (int i = 0; i < 50_000; i++) {
                sink = new long[48];
                if (i % 1000 == 0) Thread.yield();
            }
        }).join();
        System.out.println("on carriers, in 5 MB: " + (THREADS.getTotalThreadAllocatedBytes() - totalBefore) / 5_000_000);

        THREADS.setThreadAllocatedMemoryEnabled(false);
        System.out.println("switched off: " + THREADS.getCurrentThreadAllocatedBytes());
    }
}

// A usage threshold is announced once for each crossing, and a collection threshold after each collection.
// flags: -Xms128m -Xmx128m
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.*;
import javax.management.NotificationEmitter;
import javax.management.openmbean.CompositeData;

public class Thresholds {
    static final long THRESHOLD = 16 << 20;
    static final BlockingQueue<MemoryNotificationInfo> crossed = new LinkedBlockingQueue<>(), survived = new LinkedBlockingQueue<>();
    static final List<byte[]> held = new ArrayList<>();

    static MemoryNotificationInfo collectUntil(BlockingQueue<MemoryNotificationInfo> queue) throws InterruptedException {
        for (int i = 0; i < 200; i++) {
            System.gc();
            if (queue.poll(100, TimeUnit.MILLISECONDS) instanceof MemoryNotificationInfo info) return info;
        }
        throw new AssertionError("no notification");
    }

    public static void main(String[] args) throws Exception {
        List<MemoryPoolMXBean> pools = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP && pool.isUsageThresholdSupported()).toList();
        System.out.println("heap pools with a usage threshold: " + pools.size());
        MemoryPoolMXBean pool = pools.getFirst();
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean()).addNotificationListener((notification, _) -> {
            boolean isUsage = notification.getType().equals(MemoryNotificationInfo.MEMORY_THRESHOLD_EXCEEDED);
            (isUsage ? crossed : survived).add(MemoryNotificationInfo.from((CompositeData) notification.getUserData()));
        }, null, null);
        pool.setUsageThreshold(THRESHOLD);

        for (int round = 1; round <= 2; round++) {
            for (int i = 0; i < 3_000; i++) held.add(new byte[8_000]);
            MemoryNotificationInfo info = collectUntil(crossed);
            System.out.println("crossing " + info.getCount() + ": " + info.getPoolName().equals(pool.getName()) + " "
                    + (info.getUsage().getUsed() >= THRESHOLD) + " " + pool.isUsageThresholdExceeded());
            pool.setCollectionUsageThreshold(THRESHOLD);
            long first = collectUntil(survived).getCount();
            System.out.println("each collection counts: " + (collectUntil(survived).getCount() - first));
            held.clear();
            while (pool.isUsageThresholdExceeded() || pool.isCollectionUsageThresholdExceeded()) {
                System.gc();
                Thread.sleep(20);
            }
            survived.clear();
            System.out.println("crossings: " + pool.getUsageThresholdCount());
        }
    }
}

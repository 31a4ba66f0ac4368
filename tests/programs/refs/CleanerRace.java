// A cleaner stores its action after the last use of the object. A collection in between would lose the action.
// flags: -Xmx64m
import module java.base;

public class CleanerRace {
    static volatile boolean stopping;

    public static void main(String[] args) throws Exception {
        Cleaner cleaner = Cleaner.create();
        var outstanding = new AtomicInteger();
        Runnable action = outstanding::decrementAndGet;
        var threads = Stream.generate(() -> Thread.ofPlatform().start(() -> {
            while (!stopping) {
                if (outstanding.get() > 200) {
                    Thread.yield();
                    continue;
                }
                outstanding.incrementAndGet();
                cleaner.register(new Object(), action);
            }
        })).limit(8).toList();
        for (long end = System.nanoTime() + 1_500_000_000; System.nanoTime() < end; LockSupport.parkNanos(20_000)) System.gc();
        stopping = true;
        for (Thread thread : threads) thread.join();
        for (int round = 0; outstanding.get() > 0 && round < 1000; round++) {
            System.gc();
            Thread.sleep(10);
        }
        System.out.println(outstanding + " actions never ran");
    }
}

// flags: -Xmx2g

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** Starts 1,000,000 virtual threads, holds them all parked at once, then wakes and joins them. */
public final class ParkedThreads extends Harness {
    private static final int THREADS = Integer.getInteger("threads", 1_000_000);
    private static final int REHEARSALS = 20;
    private static final int REHEARSAL_THREADS = 2000;

    private final AtomicLong total = new AtomicLong();
    private volatile boolean released;

    public static void main(String[] args) throws Exception {
        ParkedThreads workload = new ParkedThreads();
        // A JIT that has never seen a thread wake would deoptimise a million stacks one by one.
        for (int i = 0; i < REHEARSALS; i++) {
            workload.parkAndRelease(REHEARSAL_THREADS);
        }
        workload.measure(0, 1);
    }

    @Override
    long iteration() throws InterruptedException {
        parkAndRelease(THREADS);
        return total.get();
    }

    private void parkAndRelease(int count) throws InterruptedException {
        released = false;
        CountDownLatch started = new CountDownLatch(count);
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            long id = i;
            threads[i] = Thread.startVirtualThread(() -> live(id, started));
        }
        started.await();
        for (Thread thread : threads) {
            while (thread.getState() != Thread.State.WAITING) {
                check(thread.isAlive(), "a thread ended before it was released");
                Thread.yield();
            }
        }
        released = true;
        for (Thread thread : threads) {
            LockSupport.unpark(thread);
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private void live(long id, CountDownLatch started) {
        long token = Checksum.mix(id, id);
        started.countDown();
        while (!released) {
            LockSupport.park();
        }
        total.addAndGet(token);
    }
}

// Under a limit on writable memory, virtual threads run, and running out of platform threads is an error
// that the program survives.
// under: prlimit --data=1500000000
import java.util.*;
import java.util.concurrent.*;

public class DataLimit {
    public static void main(String[] args) throws Exception {
        CountDownLatch parked = new CountDownLatch(100), finish = new CountDownLatch(1);
        Runnable wait = () -> {
            parked.countDown();
            try { finish.await(); } catch (InterruptedException e) { throw new AssertionError(e); }
        };
        List<Thread> threads = new ArrayList<>();
        while (threads.size() < 100) threads.add(Thread.startVirtualThread(wait));
        parked.await();
        System.out.println("100 virtual threads wait");
        try {
            while (true) threads.add(Thread.ofPlatform().stackSize(16 << 20).start(wait));
        } catch (OutOfMemoryError e) {
            finish.countDown();
        }
        for (Thread thread : threads) thread.join();
        System.out.println("survived running out of threads");
    }
}

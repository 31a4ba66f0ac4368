// Time blocked and time waiting are told apart, from when monitoring is switched on. The compiler's time is known.
import java.lang.management.*;

public class Contention {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static ThreadInfo after(Thread thread, Thread.State state, long millis) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
        Thread.sleep(millis);
        return THREADS.getThreadInfo(thread.threadId());
    }

    public static void main(String[] args) throws Exception {
        Object lock = new Object();
        Thread worker = Thread.ofPlatform().daemon().unstarted(() -> {
            synchronized (lock) {
                try {
                    while (true) lock.wait();
                } catch (InterruptedException _) {
                }
            }
        });
        System.out.println("off: " + THREADS.getThreadInfo(Thread.currentThread().threadId()).getBlockedTime());
        THREADS.setThreadContentionMonitoringEnabled(true);
        synchronized (lock) {
            worker.start();
            ThreadInfo blocked = after(worker, Thread.State.BLOCKED, 200);
            System.out.println("blocked: " + (blocked.getBlockedTime() >= 150) + ", waited " + blocked.getWaitedTime());
        }
        ThreadInfo early = after(worker, Thread.State.WAITING, 20), late = after(worker, Thread.State.WAITING, 200);
        System.out.println("waited: " + (late.getWaitedTime() - early.getWaitedTime() >= 150)
                + ", blocked " + (late.getBlockedTime() - early.getBlockedTime()));
        synchronized (lock) {
            lock.notify();
            ThreadInfo notified = after(worker, Thread.State.BLOCKED, 200);
            System.out.println("blocked after notify: " + (notified.getBlockedTime() - late.getBlockedTime() >= 150));
        }
        after(worker, Thread.State.WAITING, 20);
        THREADS.setThreadContentionMonitoringEnabled(false);
        THREADS.setThreadContentionMonitoringEnabled(true);
        System.out.println("begun again: " + THREADS.getThreadInfo(worker.threadId()).getBlockedTime());

        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        while (compiler != null && compiler.getTotalCompilationTime() == 0) String.valueOf(Math.random());
        System.out.println("compiling takes time");
    }
}

import java.util.concurrent.locks.ReentrantLock;

/** Deadlocks two threads, sends itself SIGQUIT, and ends when the dump has reached the file that it is given. */
public class Deadlock {
    public static void main(String[] args) throws Exception {
        Object monitor = new StringBuilder();
        var lock = new ReentrantLock();
        Thread inner = Thread.ofPlatform().name("inner").daemon().unstarted(() -> {
            synchronized (monitor) {
                lock.lock();
            }
        });
        Thread outer = Thread.ofPlatform().name("outer").daemon().start(() -> {
            lock.lock();
            inner.start();
            while (!lock.hasQueuedThreads()) Thread.yield();
            synchronized (monitor) {}
        });
        while (outer.getState() != Thread.State.BLOCKED || inner.getState() != Thread.State.WAITING) Thread.sleep(1);
        new ProcessBuilder("sh", "-c", "kill -QUIT " + ProcessHandle.current().pid()).start().waitFor();
        while (!java.nio.file.Files.readString(java.nio.file.Path.of(args[0])).contains("Heap")) Thread.sleep(5);
    }
}

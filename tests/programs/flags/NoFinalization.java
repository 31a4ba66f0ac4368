// With finalization off, an object that has a finalizer dies in one collection, and the finalizer never runs.
// flags: --finalization=disabled
import module java.base;

public class NoFinalization {
    static volatile boolean finalized;

    @Override
    @SuppressWarnings("removal")
    protected void finalize() {
        finalized = true;
    }

    @SuppressWarnings("removal")
    public static void main(String[] args) throws InterruptedException {
        var queue = new ReferenceQueue<>();
        var phantom = new PhantomReference<>(new NoFinalization(), queue);
        System.gc();
        System.out.println("dead: " + (queue.remove(30_000) == phantom));
        System.runFinalization();
        System.out.println("finalized: " + finalized);
        var threads = Thread.getAllStackTraces().keySet().stream();
        System.out.println("finalizer thread: " + threads.anyMatch(thread -> thread.getName().equals("Finalizer")));
    }
}

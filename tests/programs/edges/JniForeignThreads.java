// Threads that C made, with their own stacks and floating-point modes, and the invocation interface.
// flags: --enable-native-access=ALL-UNNAMED
import java.util.stream.IntStream;

public class JniForeignThreads {
    static final Object LOCK = new Object();
    static volatile double tiny = Double.MIN_NORMAL, one = 1;

    /** Calls the method on a new thread, which leaves an exception pending and holds `LOCK` as it detaches. */
    static native String onThread(String method, int kilobytes);
    static native String invocationInterface();
    static native void lock(Object object, boolean held);

    static int descend(int depth) { return descend(depth + 1) + 1; }

    static String arithmetic() { return tiny / 4 + " " + one / 3; }

    static String busy() {
        System.gc();
        return IntStream.range(0, 4).mapToObj(i -> "<" + i + ">").toList() + String.format(" %5.2f", one);
    }

    static String overflow() {
        try { return "" + descend(0); } catch (StackOverflowError e) { return "overflowed"; }
    }

    static String callerless() throws Exception {
        Thread thread = Thread.currentThread();
        return thread.getName().replaceAll("\\d", "") + " in " + thread.getThreadGroup().getName() + ", "
            + thread.getStackTrace().length + " frames, loader " + thread.getContextClassLoader();
    }

    static String failing() {
        Thread.currentThread().setUncaughtExceptionHandler((t, e) -> System.out.println("uncaught " + e));
        throw new IllegalStateException("left pending");
    }

    /** C takes and leaves a monitor out of step with Java's blocks. */
    static int interleave(Object outer, Object inner) {
        synchronized (outer) { lock(inner, true); }
        int held = (Thread.holdsLock(outer) ? 1 : 0) + (Thread.holdsLock(inner) ? 2 : 0);
        synchronized (outer) { lock(inner, false); }
        return held + (Thread.holdsLock(inner) ? 4 : 0);
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("JniForeignThreads");
        for (String method : new String[] {"busy", "arithmetic", "overflow", "callerless", "failing"}) {
            for (int kilobytes : new int[] {256, 160}) System.out.println(method + ": " + onThread(method, kilobytes));
        }
        System.out.println("a tiny stack: " + onThread("arithmetic", 32));
        synchronized (LOCK) { System.out.println("detaching left the monitor"); }
        System.out.println(invocationInterface());
        int sum = 0;
        for (int i = 0; i < 50_000; i++) sum += interleave(new Object(), LOCK);
        System.out.println("monitors: " + sum);
    }
}

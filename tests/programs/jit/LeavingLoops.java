// A loop may leave its compiled code and enter it again any number of times in one call, with monitors
// held and exceptions in flight. What a deoptimised frame drops can be collected.
// flags: -Xmx64m -Xss256k -Xbatch
import java.lang.ref.WeakReference;

public class LeavingLoops {
    static final Object LOCK = new Object();

    /** The inner loop's code ends where it has to release a monitor that it did not take. */
    static synchronized long underMonitors() {
        long sum = 0;
        for (int round = 0; round < 20_000; round++) {
            synchronized (LOCK) {
                for (int i = 0; i < 300; i++) sum += i ^ round;
            }
        }
        return sum;
    }

    static int checked(int value) {
        if (value == 150_000) throw new IllegalStateException("at " + value);
        return value;
    }

    static synchronized void untilThrown() {
        for (int i = 0; ; i++) checked(i);
    }

    static boolean isCollectedAfterLoop() {
        int[] counts = new int[16];
        for (int i = 0; i < 200_000; i++) counts[i & 15]++;
        WeakReference<int[]> reference = new WeakReference<>(counts);
        counts = null;
        System.gc();
        return reference.refersTo(null);
    }

    public static void main(String[] args) {
        System.out.println("sum " + underMonitors());
        try {
            untilThrown();
        } catch (IllegalStateException e) {
            System.out.println(e.getMessage() + " in " + e.getStackTrace()[0].getMethodName());
        }
        System.out.println("locked: " + (Thread.holdsLock(LOCK) || Thread.holdsLock(LeavingLoops.class)));
        System.out.println("collected: " + isCollectedAfterLoop());
    }
}

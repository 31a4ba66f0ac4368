/** Leaks a little among much garbage until the heap is full, and then recovers. */
public class SlowLeak {
    record Entry(Entry next, long[] payload) {}

    static Entry leaked;
    static volatile long[] garbage;

    static void leak(long entries) {
        for (long i = 0; i < entries; i++) {
            leaked = new Entry(leaked, new long[4]);
            for (int j = 0; j < 30; j++) garbage = new long[14];
        }
    }

    public static void main(String[] args) {
        try {
            leak(Long.MAX_VALUE);
        } catch (OutOfMemoryError e) {
            leaked = null;
        }
        leak(Runtime.getRuntime().maxMemory() / 200);
        System.out.println("recovered");
    }
}

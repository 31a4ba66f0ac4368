// Once a burst of live data is dropped, explicit collections give most of its memory back, and the heap can grow again.
// flags: -Xms16m -Xmx640m
import module java.base;

public class GivesMemoryBack {
    static final int ENTRIES = 60_000;
    static final Map<Integer, long[]> CACHE = new HashMap<>();

    static long residentPages() throws IOException {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]);
    }

    public static void main(String[] args) throws Exception {
        long idle = residentPages();
        for (int burst = 1; burst <= 2; burst++) {
            for (int key = 0; key < ENTRIES; key++) Arrays.fill(CACHE.computeIfAbsent(key, _ -> new long[500]), key);
            long committed = Runtime.getRuntime().totalMemory(), growth = residentPages() - idle;
            CACHE.keySet().removeIf(key -> key >= 1000);
            for (int i = 0; i < 6; i++) {
                System.gc();
                Thread.sleep(100); // A collector may give memory back on a thread of its own.
            }
            System.out.println("committed halved: " + (Runtime.getRuntime().totalMemory() < committed / 2));
            System.out.println("resident halved: " + (residentPages() - idle < growth / 2));
            System.out.println("kept: " + CACHE.values().stream().flatMapToLong(Arrays::stream).sum());
        }
    }
}

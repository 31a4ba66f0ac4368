// Resident memory stays level while loaders come and go, some of them with compiled code. The arguments
// are the number of loaders before the first reading and before the last; `./dev soak loaders` raises them.
// flags: -Xms64m -Xmx64m
import module java.base;

public class LevelMemory {
    public static class Plugin implements IntUnaryOperator {
        static final int[] TABLE = new int[1024];

        @Override
        public int applyAsInt(int value) {
            return TABLE[value & 1023] += value;
        }
    }

    static class Loader extends ClassLoader {
        IntUnaryOperator create(byte[] bytes) throws Exception {
            return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    /** Returns the highest resident size seen in kilobytes, since it rises and falls between unloadings. */
    static long churn(byte[] bytes, int loaders) throws Exception {
        long peak = 0;
        for (int i = 0; i < loaders; i++) {
            IntUnaryOperator plugin = new Loader().create(bytes);
            boolean hot = i % 500 == 0;
            for (int call = hot ? 50_000 : 1; call > 0; call--) plugin.applyAsInt(call);
            if (hot) peak = Math.max(peak, residentKilobytes());
        }
        return peak;
    }

    /** How much of the heap a concurrent collector comes to use depends on scheduling, and is no leak. */
    static void touchWholeHeap() {
        try {
            for (Object[] chain = null; ; ) chain = new Object[] {chain, new int[1024]};
        } catch (OutOfMemoryError full) {
            // The chain is garbage now.
        }
    }

    static long residentKilobytes() throws IOException {
        String residentPages = Files.readString(Path.of("/proc/self/statm")).split(" ")[1];
        return Long.parseLong(residentPages) * 4;
    }

    static long settledKilobytes() throws IOException {
        System.gc();
        System.gc();
        return residentKilobytes();
    }

    public static void main(String[] args) throws Exception {
        int first = args.length > 0 ? Integer.parseInt(args[0]) : 50_000;
        int last = args.length > 1 ? Integer.parseInt(args[1]) : 120_000;
        byte[] bytes = LevelMemory.class.getResourceAsStream("LevelMemory$Plugin.class").readAllBytes();
        touchWholeHeap();
        long earlyPeak = churn(bytes, first), early = settledKilobytes();
        long latePeak = churn(bytes, last - first), late = settledKilobytes();
        System.err.printf("%d KB (peak %d) by %d loaders, %d KB (peak %d) by %d%n", early, earlyPeak, first, late, latePeak, last);
        if (late > early * 1.1) throw new AssertionError("resident memory grew by more than 10%");
        // The peak follows the longest concurrent cycle, during which dead loaders pile up until the heap is full.
        if (latePeak > earlyPeak + 32 * 1024) throw new AssertionError("only System.gc() frees metadata");
        System.out.println("resident memory stayed within 10%");
    }
}

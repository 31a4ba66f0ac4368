import module java.base;
import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;

/** What the suite's programs share. Each sets itself up as it is constructed, and the last iteration is its score. */
abstract class Benchmark {
    /** Fixed, so that the minimum heaps hold on every machine. */
    static final int THREADS = Integer.getInteger("threads", 2);

    private static final int ITERATIONS = Integer.getInteger("iterations", 5);
    private static final boolean IS_SMALL = "small".equals(System.getProperty("size"));

    interface Share {
        void run(int thread) throws Exception;
    }

    /** Does the same amount of work each time, and throws if a result is wrong. */
    abstract void iterate() throws Exception;

    /** More figures, as {@code " name=value"}, measured after the last iteration. */
    String moreFigures() throws Exception {
        return "";
    }

    final void main() {
        try {
            measure();
            System.exit(0);
        } catch (Throwable failure) {
            // A server's threads would keep the process alive.
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private void measure() throws Exception {
        var runtime = ManagementFactory.getRuntimeMXBean();
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        String score = "";
        for (int iteration = 1; iteration <= ITERATIONS; iteration++) {
            long uptime = runtime.getUptime(), cpu = system.getProcessCpuTime(), start = System.nanoTime();
            iterate();
            double millis = (System.nanoTime() - start) / 1e6, cpuMillis = (system.getProcessCpuTime() - cpu) / 1e6;
            score = "start_ms=" + uptime + " time_ms=" + millis + " cpu_ms=" + cpuMillis;
            System.out.println("iteration " + iteration + ": " + Math.round(millis) + " ms");
        }
        System.out.println("MOLT-SCORE " + score + moreFigures());
    }

    static int sized(int small, int usual) {
        return IS_SMALL ? small : usual;
    }

    static void expect(Object expected, Object found, String what) {
        if (!expected.equals(found)) {
            throw new AssertionError("wrong result: " + what + " is " + found + ", not " + expected);
        }
    }

    static void inParallel(Share share) throws Exception {
        var tasks = new ArrayList<FutureTask<Void>>();
        for (int thread = 0; thread < THREADS; thread++) {
            int own = thread;
            tasks.add(new FutureTask<>(() -> {
                share.run(own);
                return null;
            }));
            new Thread(tasks.getLast()).start();
        }
        for (var task : tasks) {
            task.get();
        }
    }

    /** A made-up word. Low ranks come far more often, as in real text. */
    static int rank(Random random, int vocabulary) {
        return (int) Math.pow(vocabulary, random.nextDouble()) - 1;
    }

    static String word(int rank) {
        var word = new StringBuilder();
        for (int rest = rank + 80; rest > 0; rest /= 80) {
            word.append("bcdfghjklmnprstv".charAt(rest % 16)).append("aeiou".charAt(rest % 80 / 16));
        }
        return word.toString();
    }

    static String sentence(Random random, int words) {
        return IntStream.range(0, words).mapToObj(_ -> word(rank(random, 20_000))).collect(Collectors.joining(" "));
    }
}

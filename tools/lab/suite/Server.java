import module java.base;

/**
 * A program that serves requests. In an iteration each client sends its next one at once. Afterwards they arrive at a
 * fixed rate, and latency counts from when each was due, so one that waits behind a pause is late by that wait.
 */
abstract class Server extends Benchmark {
    private static final int PACED = Integer.getInteger("paced", sized(10_000, 50_000));
    private static final String[] PERCENTILES = {"50", "99", "99.9", "99.99"};

    interface Client {
        /** Sends one request, and throws if the answer is wrong. */
        void request() throws Exception;
    }

    /** One for each thread. */
    final List<Client> clients = new ArrayList<>();

    private final int perIteration;
    private final int perSecond;

    Server(int perIteration, int perSecond) {
        this.perIteration = perIteration;
        this.perSecond = Integer.getInteger("rate", perSecond);
    }

    @Override
    final void iterate() throws Exception {
        inParallel(thread -> {
            for (int i = 0; i < perIteration / THREADS; i++) {
                clients.get(thread).request();
            }
        });
    }

    @Override
    final String moreFigures() throws Exception {
        long[] latencies = new long[PACED];
        var next = new AtomicInteger();
        // Time enough for the threads to start.
        long first = System.nanoTime() + 10_000_000;
        inParallel(thread -> {
            for (int i; (i = next.getAndIncrement()) < PACED; ) {
                long due = first + i * 1_000_000_000L / perSecond;
                for (long early; (early = due - System.nanoTime()) > 0; ) {
                    LockSupport.parkNanos(early);
                }
                clients.get(thread).request();
                latencies[i] = System.nanoTime() - due;
            }
        });
        Arrays.sort(latencies);
        var figures = new StringBuilder();
        for (String percent : PACED > 0 ? PERCENTILES : new String[0]) {
            long rank = Math.ceilDiv(Math.round(Double.parseDouble(percent) * 100) * PACED, 10_000);
            figures.append(" p" + percent + "_ms=" + latencies[(int) rank - 1] / 1e6);
        }
        return figures.toString();
    }
}

import java.util.Arrays;

/**
 * One thread serves 10,000 requests a second over 300 MB of live sessions, and measures with
 * {@link System#nanoTime} what the application sees. A request allocates 16 KB (160 MB/s), of
 * which a quarter replaces a long-lived session.
 *
 * <p><b>Stall</b> is the time from when a request is due, on a fixed schedule, until it is served.
 * A pause therefore counts against every request that falls due during it, not only the one it
 * interrupts: p99.9 exceeds X once the loop has been more than X behind for 0.1% of the run. With
 * no pauses a stall is the service time, a few microseconds.
 *
 * <p><b>Mutator utilisation</b> is the share of a sliding 10 ms window in which the loop ran. The
 * loop never sleeps, and reads the clock about every microsecond; a gap of over 20 microseconds
 * between two readings counts as lost, whether to a pause, an allocation stall or the scheduler.
 *
 * <p>{@code -Dscale=X} multiplies the live set. The rate stays the same, so above 1 the run is
 * also X times as long, to hold the same number of collections. {@code -Dseconds=N} sets its length.
 */
final class RequestLoop {
    private static final double SCALE = Double.parseDouble(System.getProperty("scale", "1"));
    static final int SECONDS = Integer.getInteger("seconds", (int) (10 * Math.max(1, SCALE)));

    private static final int REQUESTS_PER_SECOND = 10_000;
    private static final long INTERVAL_NANOS = 1_000_000_000 / REQUESTS_PER_SECOND;
    private static final int SESSIONS = (int) (76_000 * SCALE);
    private static final int ITEMS_PER_SESSION = 16;
    private static final int PAYLOAD_BYTES = 208;
    private static final int SCRATCH_SESSIONS = 3;

    private static final long GAP_NANOS = 20_000;
    private static final int SLOT_NANOS = 100_000;
    private static final int SLOTS_PER_WINDOW = 100;

    private record Item(long stamp, byte[] payload, Item next) {}

    private final Item[] sessions = new Item[SESSIONS];
    private final Rng rng = new Rng(1);
    private long checksum;

    private long lastReading;
    private long[] gaps = new long[1 << 18];
    private int gapEnds;

    /** Builds the live set, then allocates a heap's worth so that first touches are not measured. */
    RequestLoop() {
        for (int i = 0; i < SESSIONS; i++) {
            sessions[i] = newSession(i);
        }
        serve(new long[SESSIONS], 0);
    }

    /** Settles for a second at the fixed rate, then measures for {@link #SECONDS}. */
    Result measure() {
        long[] stalls = new long[SECONDS * REQUESTS_PER_SECOND];
        serve(new long[REQUESTS_PER_SECOND], INTERVAL_NANOS);
        long start = serve(stalls, INTERVAL_NANOS);
        long[] utilisation = utilisationPermille(start, lastReading);
        for (Item session : sessions) {
            checksum = Checksum.mix(checksum, digest(session));
        }
        Arrays.sort(stalls);
        Arrays.sort(utilisation);
        return new Result(checksum)
                .with("p50_us", percentile(stalls, 50) / 1000)
                .with("p99_us", percentile(stalls, 99) / 1000)
                .with("p999_us", percentile(stalls, 99.9) / 1000)
                .with("max_us", percentile(stalls, 100) / 1000)
                .with("mmu_worst_permille", percentile(utilisation, 0))
                .with("mmu_p1_permille", percentile(utilisation, 1));
    }

    /** Serves one request per element of {@code stalls}, and returns the time it started. */
    private long serve(long[] stalls, long intervalNanos) {
        gapEnds = 0;
        long start = lastReading = System.nanoTime();
        for (int i = 0; i < stalls.length; i++) {
            stalls[i] = serveAt(start + i * intervalNanos);
        }
        return start;
    }

    private long serveAt(long due) {
        while (readClock() - due < 0) {
            // Spin: a sleeping thread would not see the pauses between requests.
        }
        for (int i = 0; i < SCRATCH_SESSIONS; i++) {
            checksum = Checksum.mix(checksum, digest(newSession(checksum)));
            readClock();
        }
        checksum = Checksum.mix(checksum, digest(sessions[rng.nextInt(SESSIONS)]));
        readClock();
        sessions[rng.nextInt(SESSIONS)] = newSession(checksum);
        return readClock() - due;
    }

    private static Item newSession(long stamp) {
        Item head = null;
        for (int i = 0; i < ITEMS_PER_SESSION; i++) {
            byte[] payload = new byte[PAYLOAD_BYTES];
            payload[0] = (byte) (stamp + i);
            head = new Item(stamp + i, payload, head);
        }
        return head;
    }

    private static long digest(Item session) {
        long digest = 0;
        for (Item item = session; item != null; item = item.next) {
            Harness.check(item.payload[0] == (byte) item.stamp, "a session is corrupt");
            digest += item.stamp;
        }
        return digest;
    }

    private long readClock() {
        long now = System.nanoTime();
        if (now - lastReading > GAP_NANOS) {
            if (gapEnds == gaps.length) {
                gaps = Arrays.copyOf(gaps, 2 * gaps.length);
            }
            gaps[gapEnds++] = lastReading;
            gaps[gapEnds++] = now;
        }
        return lastReading = now;
    }

    /** Returns the utilisation of every window, sliding one slot at a time. */
    private long[] utilisationPermille(long start, long end) {
        long[] lost = new long[(int) ((end - start) / SLOT_NANOS) + 1];
        for (int i = 0; i < gapEnds; i += 2) {
            long from = gaps[i] - start;
            long to = gaps[i + 1] - start;
            for (long slot = from / SLOT_NANOS; slot * SLOT_NANOS < to; slot++) {
                long slotStart = slot * SLOT_NANOS;
                lost[(int) slot] += Math.min(to, slotStart + SLOT_NANOS) - Math.max(from, slotStart);
            }
        }
        long windowNanos = (long) SLOT_NANOS * SLOTS_PER_WINDOW;
        long[] windows = new long[lost.length - SLOTS_PER_WINDOW + 1];
        for (int i = 0; i < windows.length; i++) {
            long ran = windowNanos;
            for (int slot = i; slot < i + SLOTS_PER_WINDOW; slot++) {
                ran -= lost[slot];
            }
            windows[i] = 1000 * ran / windowNanos;
        }
        return windows;
    }

    private static long percentile(long[] sorted, double percent) {
        return sorted[(int) Math.round((sorted.length - 1) * percent / 100)];
    }
}

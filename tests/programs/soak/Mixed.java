// Class churn, references, finalizers, virtual threads and JNI at once, in a heap that soft references keep
// full. All data carries its own checksum. `./dev soak mixed` raises -Dseconds, and -Dseed repeats its choices.
// flags: -Xms128m -Xmx128m --enable-native-access=ALL-UNNAMED
import module java.base;

public class Mixed {
    static final int WORKERS = 3;
    /** Resident memory is compared only in a run long enough for the compiler to have settled. */
    static final int SECONDS_TO_SETTLE = 120;

    /** A small tree of arrays, all derived from its seed. */
    record Blob(long seed, int[] numbers, Blob[] children) {
        static Blob of(long seed, int length, int depth) {
            int[] numbers = new int[length];
            Arrays.setAll(numbers, index -> (int) seed + 31 * index);
            Blob[] children = new Blob[depth];
            Arrays.setAll(children, index -> of(seed * 7 + index, length / 8, index));
            return new Blob(seed, numbers, children);
        }

        static Blob of(SplittableRandom random) {
            return of(random.nextLong(), random.nextInt(600), random.nextInt(5));
        }

        Blob checked() {
            for (int index = 0; index < numbers.length; index++)
                require(numbers[index] == (int) seed + 31 * index, "an array keeps its contents");
            for (int index = 0; index < children.length; index++)
                require(children[index].checked().seed == seed * 7 + index, "a tree keeps its shape");
            return this;
        }
    }

    /** Blobs that threads replace at random, each with a weak reference that must follow it. */
    static class Store {
        record Entry(Blob blob, WeakReference<Blob> weak, int hash) {}

        final AtomicReferenceArray<Entry> entries = new AtomicReferenceArray<>(20_000);

        void put(SplittableRandom random, Blob blob) {
            var entry = new Entry(blob.checked(), new WeakReference<>(blob), System.identityHashCode(blob));
            Entry old = entries.getAndSet(random.nextInt(entries.length()), entry);
            if (old == null) return;
            require(old.weak.get() == old.blob.checked(), "a weak reference follows a live object");
            require(System.identityHashCode(old.blob) == old.hash, "an identity hash is stable");
        }
    }

    public static class Plugin implements UnaryOperator<Object> {
        static Object held;

        @Override
        public Object apply(Object next) {
            Object previous = held;
            held = next;
            return previous;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    record Loaded(UnaryOperator<Object> plugin, long seed) {}

    /** Its finalizer hands the blob back to the workers. */
    static class Mortal {
        final Blob blob;
        boolean finalized;

        Mortal(Blob blob) {
            this.blob = blob;
        }

        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            require(!finalized, "a finalizer runs once");
            finalized = true;
            blob.checked();
            resurrected.add(this);
        }
    }

    static final Store store = new Store();
    static final AtomicReferenceArray<SoftReference<Blob>> cache = new AtomicReferenceArray<>(400);
    static final AtomicReferenceArray<Loaded> plugins = new AtomicReferenceArray<>(100);
    static final Queue<Mortal> resurrected = new ConcurrentLinkedQueue<>();
    static final Cleaner cleaner = Cleaner.create();
    static final Object monitor = new Object();
    // Each permit that is out stands for something that must come back by the end.
    static final int PERMITS = 1000;
    static final Semaphore mortals = new Semaphore(PERMITS), phantoms = new Semaphore(PERMITS), virtuals = new Semaphore(PERMITS);
    static byte[] pluginBytes;
    static volatile boolean stopping;

    /** Holds `blob` by JNI references of every kind while it calls `meanwhile`, and returns it. */
    static native Blob hold(Blob blob, Runnable meanwhile);

    /** Adds up `numbers` in a critical section. */
    static native int sum(int[] numbers);

    static void require(boolean holds, String rule) {
        if (!holds) fail(new AssertionError("broken: " + rule));
    }

    static void fail(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    static void fillCache(SplittableRandom random) {
        Blob large = Blob.of(random.nextLong(), random.nextInt(200_000), 2);
        SoftReference<Blob> old = cache.getAndSet(random.nextInt(cache.length()), new SoftReference<>(large));
        if (old != null && old.get() instanceof Blob kept) kept.checked();
    }

    @SuppressWarnings("unchecked")
    static void replacePlugin(SplittableRandom random) throws Exception {
        Class<?> type = random.nextBoolean()
            ? new Loader().define(pluginBytes)
            : MethodHandles.lookup().defineHiddenClass(pluginBytes, true).lookupClass();
        var plugin = (UnaryOperator<Object>) type.getConstructor().newInstance();
        Blob blob = Blob.of(random);
        for (int calls = random.nextInt(100) == 0 ? 30_000 : 1; calls > 0; calls--) plugin.apply(blob);
        Loaded old = plugins.getAndSet(random.nextInt(plugins.length()), new Loaded(plugin, blob.seed));
        if (old != null) require(((Blob) old.plugin.apply(null)).checked().seed == old.seed, "a live class keeps its statics");
    }

    static void park(SplittableRandom random, int depth) throws InterruptedException {
        Blob onlyOnThisStack = Blob.of(random);
        if (depth > 0) park(random, depth - 1);
        switch (random.nextInt(3)) {
            case 0 -> Thread.yield();
            case 1 -> Thread.sleep(random.nextInt(30));
            default -> {
                synchronized (monitor) {
                    monitor.wait(1 + random.nextInt(5));
                }
            }
        }
        store.put(random, onlyOnThisStack);
    }

    static void startVirtualThread(SplittableRandom random) {
        Thread.startVirtualThread(() -> {
            try {
                park(random, random.nextInt(4));
                virtuals.release();
            } catch (InterruptedException unexpected) {
                fail(unexpected);
            }
        });
    }

    static void callNativeCode(SplittableRandom random) {
        Blob blob = hold(Blob.of(random), () -> store.put(random, Blob.of(random)));
        require(blob != null, "JNI references agree");
        require(sum(blob.checked().numbers) == Arrays.stream(blob.numbers).sum(), "a critical section sees the array");
    }

    static void receiveResurrected(SplittableRandom random) {
        for (Mortal mortal; (mortal = resurrected.poll()) != null; mortals.release()) store.put(random, mortal.blob);
    }

    static void step(SplittableRandom random) throws Exception {
        switch (random.nextInt(40)) {
            case 0 -> replacePlugin(random);
            case 1 -> callNativeCode(random);
            case 2 -> receiveResurrected(random);
            case 3 -> {
                if (mortals.tryAcquire()) new Mortal(Blob.of(random));
            }
            case 4 -> {
                if (phantoms.tryAcquire()) cleaner.register(Blob.of(random), phantoms::release);
            }
            case 5 -> {
                if (virtuals.tryAcquire()) startVirtualThread(random.split());
            }
            case 6 -> {
                if (random.nextInt(30) == 0) fillCache(random);
            }
            case 7 -> {
                String text = "name" + random.nextInt(100_000);
                require(text.intern() == new String(text).intern(), "interning gives one string");
            }
            default -> store.put(random, Blob.of(random));
        }
    }

    /** Returns the highest resident size seen, in kilobytes. */
    static long watchMemory(long millis) throws Exception {
        long peak = 0;
        for (long end = System.currentTimeMillis() + millis; System.currentTimeMillis() < end; Thread.sleep(100))
            peak = Math.max(peak, 4 * Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]));
        return peak;
    }

    public static void main(String[] args) throws Exception {
        long seed = Long.getLong("seed", 1), seconds = Long.getLong("seconds", 2);
        System.err.println("seed " + seed + ", for " + seconds + " s");
        System.loadLibrary("Mixed");
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> fail(failure));
        pluginBytes = Mixed.class.getResourceAsStream("Mixed$Plugin.class").readAllBytes();

        var random = new SplittableRandom(seed);
        var steps = new LongAdder();
        var workers = Stream.generate(random::split).limit(WORKERS).map(own -> Thread.ofPlatform().start(() -> {
            try {
                for (; !stopping; steps.increment()) step(own);
            } catch (Exception unexpected) {
                fail(unexpected);
            }
        })).toList();
        long early = watchMemory(seconds * 500), late = watchMemory(seconds * 500);
        stopping = true;
        for (Thread worker : workers) worker.join();

        var outstanding = List.of(mortals, phantoms, virtuals);
        for (int round = 0; outstanding.stream().anyMatch(permits -> permits.availablePermits() < PERMITS); round++) {
            require(round < 200, "every finalizer, cleaner and virtual thread ends: " + outstanding);
            System.gc();
            Thread.sleep(100);
            receiveResurrected(random);
        }
        System.err.println(steps + " steps; resident " + early + " KB in the first half, " + late + " KB in the second");
        require(seconds < SECONDS_TO_SETTLE || late <= early * 1.1, "resident memory stays within 10%");
        System.out.println("all data was intact");
    }
}

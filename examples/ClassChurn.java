// Threads define classes, run some until they are compiled, and drop them all. The collector
// unloads them as fast as they come, so the program runs in a small heap.
//
//     ./dev run examples/ClassChurn.java [CLASSES]
//
// flags: -Xmx64m

import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.Cleaner;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongUnaryOperator;

public class ClassChurn {
    static final int THREADS = 4;
    static final int HOT_EVERY = 500;
    static final int REPORT_EVERY = 5_000;

    static final Cleaner CLEANER = Cleaner.create();
    static final AtomicInteger loaded = new AtomicInteger();
    static final AtomicInteger unloaded = new AtomicInteger();

    /** Each loader gets its own copy of this class, with its own statics and compiled code. */
    public static class Plugin implements LongUnaryOperator {
        static final long[] HISTORY = new long[512];

        @Override
        public long applyAsLong(long value) {
            return HISTORY[(int) (value & 511)] += value * 31 + 1;
        }
    }

    static class PluginLoader extends ClassLoader {
        Class<?> define(byte[] classFile) {
            return defineClass(null, classFile, 0, classFile.length);
        }
    }

    static void churn(byte[] classFile, int classes) {
        for (int i = 0; i < classes; i++) {
            Class<?> type = new PluginLoader().define(classFile);
            CLEANER.register(type, unloaded::incrementAndGet);
            exercise(type, i % HOT_EVERY == 0 ? 200_000 : 1);
            if (loaded.incrementAndGet() % REPORT_EVERY == 0) {
                report();
            }
        }
    }

    static void exercise(Class<?> type, int calls) {
        try {
            var plugin = (LongUnaryOperator) type.getConstructor().newInstance();
            for (int call = 0; call < calls; call++) {
                plugin.applyAsLong(call);
            }
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    static void report() {
        int gone = unloaded.get();
        int all = loaded.get();
        System.out.println("loaded " + all + ", unloaded " + gone + ", still here " + (all - gone));
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        int classes = args.length > 0 ? Integer.parseInt(args[0]) : 40_000;
        byte[] classFile;
        try (InputStream in = ClassChurn.class.getResourceAsStream("ClassChurn$Plugin.class")) {
            classFile = in.readAllBytes();
        }
        Thread[] threads = new Thread[THREADS];
        for (int i = 0; i < THREADS; i++) {
            threads[i] = Thread.ofPlatform().start(() -> churn(classFile, classes / THREADS));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        for (int round = 0; round < 100 && unloaded.get() < loaded.get(); round++) {
            System.gc();
            Thread.sleep(20);
        }
        System.out.println("after a full collection:");
        report();
    }
}

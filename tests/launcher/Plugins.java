import java.lang.ref.WeakReference;
import java.util.ArrayDeque;

/** Drops 100 loaders of one class each, then causes collections: by `System.gc()`, or by fast or slow allocation. */
public class Plugins {
    static volatile byte[] latest;

    static class Plugin {}

    static class Loader extends ClassLoader {
        Loader(byte[] bytes) {
            defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Plugins.class.getResourceAsStream("Plugins$Plugin.class").readAllBytes();
        for (int i = 0; i < 100; i++) new Loader(bytes);
        if (args[0].equals("explicit")) {
            System.gc();
            new Loader(bytes);
            System.gc();
        } else if (args[0].equals("trickle")) {
            // The second object dies in a later cycle than the loaders, so theirs has ended by then.
            for (int i = 0; i < 2; i++) {
                for (var canary = new WeakReference<>(new Object()); !canary.refersTo(null); Thread.sleep(1)) {
                    latest = new byte[10_000];
                }
            }
        } else {
            // Each array lives long enough to be promoted, so the old generation fills again and again.
            ArrayDeque<byte[]> recent = new ArrayDeque<>();
            for (int i = 0; i < 3_000; i++) {
                recent.add(new byte[100_000]);
                if (recent.size() > 120) recent.remove();
            }
        }
    }
}

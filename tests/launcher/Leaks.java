import module java.base;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

/** A known heap: 1,234 markers, and three loaders that each leak in a way of their own. */
public class Leaks {
    record Marker(int number, Marker next) {}

    public static class Plugin {}

    static final ContinuationScope SCOPE = new ContinuationScope("leak");
    static final ThreadLocal<Object> LOCAL = new ThreadLocal<>();
    static final Map<String, Object> CACHE = new HashMap<>();
    static Continuation parked;
    static Marker markers;
    static volatile Object garbage;

    static Object plugin(String loaderName) {
        try (var in = Leaks.class.getResourceAsStream("Leaks$Plugin.class")) {
            byte[] bytes = in.readAllBytes();
            var loader = new ClassLoader(loaderName, null) {
                final Class<?> defined = defineClass(null, bytes, 0, bytes.length);
            };
            return loader.defined.getConstructor().newInstance();
        } catch (IOException | ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static void holdAcrossYield() {
        Object held = plugin("by-continuation");
        Continuation.yield(SCOPE);
        garbage = held;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 1234; i++) {
            markers = new Marker(i, markers);
        }
        LOCAL.set(plugin("by-thread-local"));
        CACHE.put("key", plugin("by-cache"));
        parked = new Continuation(SCOPE, Leaks::holdAcrossYield);
        parked.run();
        // A dump is to show this thread at rest, and it has only just been started.
        while (Thread.getAllStackTraces().values().stream().flatMap(java.util.Arrays::stream)
                .noneMatch(frame -> frame.getMethodName().equals("takeVirtualThreadListToUnblock"))) {
            Thread.sleep(1);
        }
        switch (args[0]) {
            case "oom" -> garbage = new long[1 << 28];
            case "cycle" -> {
                System.gc();
                while (!Files.exists(Path.of(args[1]))) {
                    for (int i = 0; i < 10_000; i++) {
                        garbage = new byte[1000];
                    }
                }
            }
            default -> {
                System.out.println("ready");
                System.in.read();
            }
        }
    }
}

import module java.base;

/** A host that keeps reloading its plugins, each in a loader of its own, with statics and a lambda. */
final class PluginChurn extends Benchmark {
    private static final int RELOADS = sized(800, 6000);

    public static final class Plugin implements IntFunction<IntSupplier> {
        private static final Map<Integer, String> NAMES = new HashMap<>();

        @Override
        public IntSupplier apply(int version) {
            for (int key = 0; key < 200; key++) {
                NAMES.put(key, Integer.toString(version + key));
            }
            return () -> NAMES.size() + Integer.parseInt(NAMES.get(0));
        }
    }

    private record Loaded(int version, IntSupplier plugin) {}

    private final Loaded[] slots = new Loaded[sized(200, 2000)];
    private final Random random = new Random(1);
    private final byte[] classFile;
    private int version;

    PluginChurn() throws IOException {
        try (InputStream in = getClass().getResourceAsStream("PluginChurn$Plugin.class")) {
            classFile = in.readAllBytes();
        }
    }

    @Override
    void iterate() throws ReflectiveOperationException {
        for (int reload = 0; reload < RELOADS; reload++) {
            Class<?> defined = new ClassLoader(null) {
                final Class<?> plugin = defineClass(null, classFile, 0, classFile.length);
            }.plugin;
            @SuppressWarnings("unchecked")
            var plugin = (IntFunction<IntSupplier>) defined.getConstructor().newInstance();
            slots[random.nextInt(slots.length)] = new Loaded(++version, plugin.apply(version));
            for (int call = 0; call < 100; call++) {
                if (slots[random.nextInt(slots.length)] instanceof Loaded(int own, IntSupplier answer)) {
                    expect(200 + own, answer.getAsInt(), "a plugin's answer");
                }
            }
        }
    }
}

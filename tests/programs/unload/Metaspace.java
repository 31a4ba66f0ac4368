// A limit on metadata is no obstacle to classes that die, and a program survives reaching it with live ones.
// flags: -Xmx256m -XX:MaxMetaspaceSize=32m
import module java.base;

public class Metaspace {
    public static class Plugin implements Supplier<String> {
        @Override
        public String get() {
            return "alive";
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Metaspace.class.getResourceAsStream("Metaspace$Plugin.class").readAllBytes();
        for (int round = 0; round < 2; round++) {
            List<Class<?>> kept = new ArrayList<>();
            try {
                while (true) kept.add(new Loader().define(bytes));
            } catch (OutOfMemoryError e) {
                int count = kept.size();
                kept.clear();
                System.out.println(e.getMessage());
                for (int i = 0; i < 2 * count; i++) new Loader().define(bytes);
            }
            System.out.println(((Supplier<?>) new Loader().define(bytes).getConstructor().newInstance()).get());
        }
    }
}

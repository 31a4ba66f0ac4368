// Defining, verifying and linking a class with no stack or no heap left ends in a Java error, and works afterwards.
// flags: -Xmx32m -Xss512k
import module java.base;

public class LinkingUnderPressure {
    public static class Plugin implements Supplier<String> {
        static final List<String> WORDS = new ArrayList<>(List.of("linked"));

        @Override
        public String get() {
            Supplier<String> word = () -> WORDS.getFirst() + new Plugin[1][1].length;
            return word.get();
        }
    }

    static class Loader extends ClassLoader {
        Object run() throws ReflectiveOperationException {
            return ((Supplier<?>) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance()).get();
        }
    }

    static byte[] bytes;
    static Object[] ballast;

    /** Null if the thread ran short, however that was wrapped. */
    static Object attempt() {
        try {
            return new Loader().run();
        } catch (VirtualMachineError | LinkageError | ReflectiveOperationException e) {
            return null;
        }
    }

    /** Tries at every depth, from the deepest up. */
    static Object fromTheBrink() {
        Object result;
        try {
            result = fromTheBrink();
        } catch (StackOverflowError e) {
            result = null;
        }
        return result != null ? result : attempt();
    }

    /** Fills the heap, and tries again each time that a little is given back. */
    static Object fromAFullHeap() {
        for (int size = 1 << 14; size > 16; size /= 4) {
            try {
                while (true) ballast = new Object[] {ballast, new byte[size]};
            } catch (OutOfMemoryError e) {
            }
        }
        Object result;
        for (int step = 1; (result = attempt()) == null; step += 1 + step / 4) {
            for (int i = 0; i < step && ballast != null; i++) ballast = (Object[]) ballast[0];
        }
        ballast = null;
        return result;
    }

    public static void main(String[] args) throws Exception {
        bytes = LinkingUnderPressure.class.getResourceAsStream("LinkingUnderPressure$Plugin.class").readAllBytes();
        // Initialises the class library's part, which a failure would leave unusable.
        for (int i = 0; i < 200; i++) new Loader().run();
        System.out.println(fromTheBrink());
        Thread.startVirtualThread(() -> System.out.println(fromTheBrink())).join();
        System.out.println(fromAFullHeap());
    }
}

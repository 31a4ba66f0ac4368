import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Loads a class many times over, and makes each copy hot. Takes a count, and "kept" or "dropped". */
public class HotPlugins {
    public static class Plugin implements IntUnaryOperator {
        private final StringBuilder text = new StringBuilder();

        @Override
        public int applyAsInt(int value) {
            text.setLength(0);
            text.append(value).append(':').append(value * 7L).append('/').append(-value).reverse();
            return text.toString().hashCode();
        }
    }

    static class Loader extends ClassLoader {
        IntUnaryOperator create(byte[] bytes) throws ReflectiveOperationException {
            return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static int exercise(IntUnaryOperator plugin) {
        int sum = 0;
        for (int i = 0; i < 3000; i++) sum += plugin.applyAsInt(i);
        return sum;
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = HotPlugins.class.getResourceAsStream("HotPlugins$Plugin.class").readAllBytes();
        List<IntUnaryOperator> kept = new ArrayList<>();
        int expected = exercise(new Plugin()), agreeing = 0;
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            IntUnaryOperator plugin = new Loader().create(bytes);
            if (args[1].equals("kept")) kept.add(plugin);
            if (exercise(plugin) == expected) agreeing++;
        }
        System.out.println(agreeing + " plugins agree");
    }
}

// What JNI functions throw and return when C asks for something wrong or unusual.
// flags: --enable-native-access=ALL-UNNAMED
import java.util.Arrays;
import java.util.stream.Collectors;

public class JniMistakes {
    static class Base { int hidden = 1; static int covered = 2; }
    static class Derived extends Base { static int hidden = 3; int covered = 4; }
    static class Lazy { static { System.out.println("Lazy is initialised"); } }
    static class Wordless extends Exception {}
    abstract static class Shape { abstract int sides(); }
    static class Square extends Shape { int sides() { return 4; } }
    interface Greeter { default String greet() { return "hello"; } static int count() { return 1; } }
    static class Polite implements Greeter {}

    static boolean flag;

    static native void members(Object derived, Object square, Object polite);
    static native void classes(Object handle);
    static native void arrays(Class<?> lazy);
    static native void strings();
    static native void references();
    static native Object deleted(Object value);

    static String same(boolean value) { return value + " " + (value == Boolean.TRUE.booleanValue()); }

    static void show(String label, Object value, Throwable thrown) {
        if (value instanceof String text && label.startsWith("bytes")) {
            value = text.chars().mapToObj(Integer::toHexString).collect(Collectors.joining(" "));
        }
        System.out.println(label + ": " + (thrown != null ? thrown : value instanceof Object[] all ? Arrays.toString(all) : value));
    }

    public static void main(String[] args) {
        System.loadLibrary("JniMistakes");
        members(new Derived(), new Square(), new Polite());
        classes(java.lang.invoke.MethodHandles.constant(int.class, 1));
        arrays(Lazy.class);
        strings();
        references();
        System.out.println("a deleted reference: " + deleted("text"));
    }
}

// The JNI function table, group by group: signatures, calls, fields, strings, arrays, exceptions,
// references, reflection, classes, monitors, buffers, registration and attached threads.
// flags: -Xmx64m --enable-native-access=ALL-UNNAMED
import module java.base;

public class Jni {
    interface Named {
        int CONSTANT = Integer.parseInt("7");

        default String name() { return "named"; }
    }

    static class Base implements Named {
        boolean z; byte b; char c; short s; int i; volatile long j; float f; double d; Object l;
        static boolean sz; static byte sb; static char sc; static short ss; static int si; static long sj;
        static float sf; static double sd; static volatile Object sl;

        Base() { i = -1; }

        Base(int i, double d) { this.i = i; this.d = d; }

        String who() { return "base"; }

        static String mix(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object l,
                double d2, double d3, double d4, double d5, double d6, double d7, float f8, long j2) {
            return List.of(z, b, c, s, i, j, f, d, l, d2, d3, d4, d5, d6, d7, f8, j2).toString();
        }

        boolean getZ() { return z; } byte getB() { return b; } char getC() { return c; } short getS() { return s; }
        int getI() { return i; } long getJ() { return j; } float getF() { return f; } double getD() { return d; }

        void fail() { throw new IllegalStateException("from Java"); }
    }

    static class Derived extends Base {
        @Override
        String who() { return "derived"; }
    }

    static class Defined {}

    /** The C code prints through this, so that all output is in one order. */
    static void show(String label, Object value) {
        System.out.println(label + ": " + (value instanceof Object[] array ? Arrays.deepToString(array) : value));
    }

    static native String signature(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object l,
            double d2, double d3, double d4, double d5, double d6, double d7, float f8, long j2);
    static native byte narrowByte(int value);
    static native char narrowChar(int value);
    static native boolean narrowBoolean(int value);
    static native float half(float value);
    static native int overloaded(int value);
    static native int overloaded(String[] values);
    static native int odd_näme();
    static native int registered();
    static native void missing();
    synchronized native boolean holdsOwnLock();

    static native void fieldsAndCalls(Base object);
    static native void strings(String text);
    static native void arrays(int[] numbers);
    static native void exceptions(Base object);
    static native void references(Object object);
    static native void classes(byte[] classFile, ClassLoader loader);
    static native void monitors(Object object);
    static native void buffers(ByteBuffer direct, ByteBuffer heap);
    static native void register(boolean on);
    static native void threads();
    static native int recurse(int depth);

    static int recurseInJava(int depth) {
        return recurse(depth + 1);
    }

    static String describeThread() {
        Thread thread = Thread.currentThread();
        return thread.getName() + " in " + thread.getThreadGroup().getName() + ", daemon " + thread.isDaemon();
    }

    static void attempt(String label, Callable<?> action) {
        try {
            show(label, action.call());
        } catch (Throwable thrown) {
            show(label, thrown.getClass());
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("Jni");
        show("signature", signature(true, (byte) -2, '\uFFFD', (short) -4, -5, 1L << 40, 7.5f, 8.25, "nine",
                10, 11, 12, 13, 14, 15, 16.5f, -17));
        show("narrow", narrowByte(0x1FF) + " " + (int) narrowChar(-1) + " " + narrowBoolean(0x100) + " "
                + narrowBoolean(2) + " " + half(5));
        show("names", overloaded(1) + " " + overloaded(new String[2]) + " " + odd_näme());
        show("synchronized", new Jni().holdsOwnLock());
        attempt("missing", () -> { missing(); return null; });

        fieldsAndCalls(new Derived());
        strings("a\0é€\uD83D\uDE00");
        strings("plain");
        arrays(new int[] {1, 2, 3, 4});
        attempt("left pending", () -> { exceptions(new Base()); return null; });
        references("referent");
        classes(Jni.class.getResourceAsStream("Jni$Defined.class").readAllBytes(), new ClassLoader(null) {});
        monitors(new Object());
        buffers(ByteBuffer.allocateDirect(16).put(0, (byte) 42), ByteBuffer.allocate(16));

        attempt("before registering", Jni::registered);
        register(true);
        attempt("registered", Jni::registered);
        register(false);
        attempt("unregistered", Jni::registered);
        threads();
        attempt("endless recursion", () -> recurse(0));
    }
}

public class Crash {
    static native void writeTo(long address);

    public static void main(String[] args) {
        System.loadLibrary("Crash");
        writeTo(0x1234);
    }
}

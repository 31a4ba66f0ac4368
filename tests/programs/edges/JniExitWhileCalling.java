// No thread enters a library once its exit handlers have begun to take it apart.
// flags: --enable-native-access=ALL-UNNAMED
// exit: 7
public class JniExitWhileCalling {
    static native void register();
    static native void use();

    public static void main(String[] args) throws Exception {
        System.loadLibrary("JniExitWhileCalling");
        register();
        Thread.ofPlatform().daemon().start(() -> { while (true) use(); });
        Thread.ofVirtual().start(() -> Runtime.getRuntime().halt(7)).join();
    }
}

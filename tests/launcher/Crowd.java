import java.util.concurrent.locks.LockSupport;

/** Parks as many virtual threads as its argument says, and waits for the last one to run. */
public class Crowd {
    static void park() {
        while (true) LockSupport.park();
    }

    static void parkWithMonitor() {
        synchronized (Thread.currentThread()) {
            park();
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            Thread.startVirtualThread(Boolean.getBoolean("locked") ? Crowd::parkWithMonitor : Crowd::park);
        }
        // Printing from a virtual thread would start another carrier, for which there may be no room.
        String[] result = {"the last one never ran"};
        Thread.startVirtualThread(() -> result[0] = "all ran").join();
        System.out.println(result[0]);
    }
}

// A parent's signal mask must not keep signals from the VM, and an ignored SIGHUP stays ignored.
// under: env --block-signal --default-signal=INT --ignore-signal=HUP,CHLD
// exit: 143
import java.util.concurrent.*;
import sun.misc.*;

public class BlockedSignals {
    static void send(String signal) throws Exception {
        new ProcessBuilder("sh", "-c", "kill -" + signal + " " + ProcessHandle.current().pid()).start().waitFor();
    }

    public static void main(String[] args) throws Exception {
        System.out.println("a child's status: " + new ProcessBuilder("sh", "-c", "exit 5").start().waitFor());
        BlockingQueue<Signal> handled = new LinkedBlockingQueue<>();
        System.out.println("was ignored: " + (Signal.handle(new Signal("HUP"), handled::add) == SignalHandler.SIG_IGN));
        send("HUP");
        for (String name : new String[] {"INT", "USR2"}) {
            Signal.handle(new Signal(name), handled::add);
            send(name);
            System.out.println("handled " + handled.poll(20, TimeUnit.SECONDS));
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("the hook ran")));
        send("TERM");
        Thread.sleep(20_000);
    }
}

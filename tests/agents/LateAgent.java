import java.util.concurrent.FutureTask;

/** Loads the agent when a compiled loop is already running. */
public class LateAgent {
    static volatile boolean isRedefined;
    static volatile int turns;

    public static void main(String[] arguments) throws Exception {
        FutureTask<String> loop = new FutureTask<>(LateAgent::spin);
        new Thread(loop).start();
        while (turns < 300_000) Thread.sleep(1);
        for (int i = 0; i < 3000; i++) caller();
        Class.forName("sun.instrument.InstrumentationImpl").getMethod("loadAgent", String.class).invoke(null, "late.jar");
        Probe.redefine(Inlined0.class, "Inlined1");
        isRedefined = true;
        System.out.println("a call sees " + caller() + ", and the loop sees " + loop.get());
    }

    static String caller() {
        return Inlined0.name();
    }

    static String spin() {
        for (int i = 0; ; turns = ++i) {
            boolean isDue = isRedefined;
            String name = Inlined0.name();
            if (isDue | i < 0) return name;
        }
    }
}

class Inlined0 { static String name() { return "old"; } }
class Inlined1 { static String name() { return "new"; } }

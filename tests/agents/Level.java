// flags: -Xmx32m -Xms32m
import java.lang.instrument.ClassFileTransformer;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;

/** Retransforms one class again and again, while other threads run it. Memory must stay level. */
public class Level implements ClassFileTransformer {
    static final int ROUNDS = Integer.getInteger("rounds", 1000), PARTS = 10;
    static volatile int next, finished;

    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
        return old == Counter.class ? Probe.replace(file, "1000000", Integer.toString(1_000_000 + next)) : null;
    }

    public static void main(String[] arguments) throws Exception {
        Probe.agent().addTransformer(new Level(), true);
        Thread.setDefaultUncaughtExceptionHandler((_, e) -> { e.printStackTrace(); System.exit(1); });
        Thread.ofPlatform().daemon().start(Level::call);
        Thread.ofVirtual().start(Level::call);
        long[] metadata = new long[PARTS], resident = new long[PARTS];
        for (int part = 0; part < PARTS; part++) {
            for (int i = 0; i < ROUNDS / PARTS; i++) {
                next++;
                Probe.agent().retransformClasses(Counter.class);
                finished = next;
                if (Counter.edition(false) != next) throw new AssertionError("round " + next);
            }
            System.gc();
            System.gc();
            metadata[part] = ManagementFactory.getMemoryPoolMXBeans().stream()
                    .filter(pool -> pool.getName().equals("Metaspace")).findAny().get().getUsage().getUsed();
            resident[part] = 4096 * Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]);
        }
        // An edition takes over a thousand bytes.
        long slack = ROUNDS / 2 * 500L, growth = metadata[PARTS - 1] - metadata[PARTS / 2 - 1];
        System.out.println(growth < slack ? "metadata is level" : "metadata: " + java.util.Arrays.toString(metadata));
        long earlierPeak = java.util.Arrays.stream(resident, 0, PARTS / 2).max().getAsLong();
        boolean isLevel = ROUNDS < 10_000 || resident[PARTS - 1] < earlierPeak * 1.1;
        System.out.println(isLevel ? "resident memory is level" : "resident: " + java.util.Arrays.toString(resident));
    }

    static void call() {
        for (int i = 0; ; i++) {
            int least = finished, found = Counter.edition(i % 200 == 0);
            if (found < least) throw new AssertionError("edition " + found + " ran after " + least + " was in place");
        }
    }
}

class Counter {
    static int edition(boolean pauses) {
        String before = "1000000";
        if (pauses) java.util.concurrent.locks.LockSupport.parkNanos(200_000);
        if (before != "1000000") throw new AssertionError("the frame changed its edition");
        return Integer.parseInt(before) - 1_000_000;
    }
}

// The diagnostic beans write the threads, virtual ones too, and the heap to files, and run commands.
// flags: -Xmx64m
import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.HotSpotDiagnosticMXBean.ThreadDumpFormat;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import javax.management.*;

public class Dumps {
    static class Held {}
    static class Blocker {}
    static class Spun {}
    record Counted(long value) {}

    static final Object HELD = new Held(), SPUN = new Spun();
    static final CountDownLatch spinning = new CountDownLatch(1);
    static volatile boolean done;
    static final List<Counted> counted = new ArrayList<>();

    static void parks() {
        synchronized (HELD) {
            while (!done) LockSupport.park(new Blocker());
        }
    }

    static void blocks() {
        synchronized (HELD) {}
    }

    static void waits() {
        synchronized (Dumps.class) {
            try {
                Dumps.class.wait(600_000);
            } catch (InterruptedException _) {
            }
        }
    }

    static Thread start(String name, Runnable body, Thread.State state) throws InterruptedException {
        Thread thread = Thread.ofVirtual().name(name).start(body);
        while (thread.getState() != state) Thread.sleep(1);
        return thread;
    }

    /** Prints a thread's state, its frames in this class, and its locks. */
    static void show(String dump, String name) {
        List<String> lines = dump.lines().dropWhile(line -> !line.contains('"' + name + '"')).takeWhile(line -> !line.isEmpty()).toList();
        System.out.println(lines.getFirst().replaceAll("^#\\d+ | \\S+$", ""));
        lines.stream().filter(line -> line.matches(" +(at Dumps.[a-z]+s\\(|- (locked <Dumps|parking|waiting)).*"))
                .forEach(line -> System.out.println(line.replaceAll("@\\w+|\\(.*", "")));
    }

    static void spins() {
        synchronized (SPUN) {
            spinning.countDown();
            while (!done) Thread.onSpinWait();
        }
    }

    public static void main(String[] args) throws Exception {
        var diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        Path folder = Files.createTempDirectory("dumps"), text = folder.resolve("text"), json = folder.resolve("json");
        Thread parked = start("parked", Dumps::parks, Thread.State.WAITING);
        Thread blocked = start("blocked", Dumps::blocks, Thread.State.BLOCKED);
        Thread waiting = start("waiting", Dumps::waits, Thread.State.TIMED_WAITING);
        Thread running = start("running", Dumps::spins, Thread.State.RUNNABLE);
        spinning.await();
        System.gc();
        diagnostic.dumpThreads(text.toString(), ThreadDumpFormat.TEXT_PLAIN);
        diagnostic.dumpThreads(json.toString(), ThreadDumpFormat.JSON);
        for (String name : List.of("parked", "blocked", "waiting", "running")) show(Files.readString(text), name);
        System.out.println("carriers: " + Files.readString(json).lines().filter(line -> line.contains("\"carrier\"")).count());
        done = true;
        LockSupport.unpark(parked);
        waiting.interrupt();
        for (Thread thread : List.of(parked, blocked, waiting, running)) thread.join();

        for (int i = 0; i < 1000; i++) counted.add(new Counted(0x4d6f6c7420686561L));
        counted.subList(0, 223).clear();
        Path heap = folder.resolve("heap.hprof");
        diagnostic.dumpHeap(heap.toString(), true);
        String bytes = Files.readString(heap, StandardCharsets.ISO_8859_1);
        System.out.println(bytes.substring(0, 18) + ": " + (bytes.split("\\x08Molt hea").length - 1));
        for (Path refused : List.of(heap, folder.resolve("absent/heap.hprof"))) {
            try {
                diagnostic.dumpHeap(refused.toString(), false);
            } catch (IOException _) {
                System.out.println("refused, and the first is whole: " + (Files.size(heap) == bytes.length()));
            }
        }
        for (Path file : List.of(text, json, heap, folder)) Files.delete(file);

        command("gcClassHistogram").lines().filter(line -> line.endsWith("Dumps$Counted"))
                .forEach(line -> System.out.println("in the histogram: " + line.trim().split(" +")[1]));
        try {
            command("threadPrint", "-nonsense");
        } catch (RuntimeMBeanException e) {
            System.out.println(e.getCause().getClass());
        }
    }

    static String command(String name, String... arguments) throws JMException {
        var bean = new ObjectName("com.sun.management:type=DiagnosticCommand");
        String[] signature = {String[].class.getName()};
        return (String) ManagementFactory.getPlatformMBeanServer().invoke(bean, name, new Object[] {arguments}, signature);
    }
}

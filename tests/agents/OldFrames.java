// flags: -Xmx64m
import java.lang.instrument.ClassDefinition;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.function.Supplier;

/** Frames finish in the edition that they began in, whatever is collected meanwhile. */
public class OldFrames {
    static volatile boolean isRedefined;
    static volatile int turns;

    public static void main(String[] arguments) throws Exception {
        waitersInManyEditions();
        aLoopLeavesWhatItInlined();
        aTraceOutlivesItsEdition();
        aRedefinedClassIsUnloaded();
    }

    static void edition(Class<?> target, int number) throws Exception {
        byte[] file = Probe.replace(Probe.file(target.getName()), "#00", "#%02d".formatted(number));
        Probe.agent().redefineClasses(new ClassDefinition(target, file));
    }

    static void waitersInManyEditions() throws Exception {
        CountDownLatch go = new CountDownLatch(1);
        List<FutureTask<String>> results = new ArrayList<>();
        for (int number = 1; number <= 6; number++) {
            for (int i = 0; i < (number % 3) * 1000; i++) Waiter.await(new CountDownLatch(0), new CountDownLatch(0));
            CountDownLatch arrived = new CountDownLatch(1);
            results.add(new FutureTask<>(() -> Waiter.await(arrived, go)));
            (number % 2 == 0 ? Thread.ofVirtual() : Thread.ofPlatform()).start(results.getLast());
            arrived.await();
            edition(Waiter.class, number);
            System.gc();
        }
        System.gc();
        go.countDown();
        for (var result : results) System.out.println(result.get());
    }

    static void aLoopLeavesWhatItInlined() throws Exception {
        for (int number = 1; number <= 3; number++) {
            String wanted = "#%02d".formatted(number).intern();
            isRedefined = false;
            turns = 0;
            FutureTask<String> loop = new FutureTask<>(() -> spin(wanted));
            new Thread(loop).start();
            while (turns < 300_000) Thread.sleep(1);
            edition(Leaf.class, number);
            isRedefined = true;
            System.out.println(loop.get());
        }
        for (int i = 0; i < 200_000; i++) {
            if (i % 50_000 == 49_999) edition(Leaf.class, 10 + i / 50_000);
            if (i % 50_000 == 49_999) System.out.println("in the redefining thread " + Leaf.name());
        }
    }

    static String spin(String wanted) {
        for (int i = 0; ; turns = ++i) {
            boolean isDue = isRedefined;
            String name = Leaf.name();
            if (isDue) return "the loop sees " + name + ", wanting " + wanted;
        }
    }

    static void aTraceOutlivesItsEdition() throws Exception {
        Probe.redefine(Thrower0.class, "Thrower1");
        NullPointerException caught = null;
        try {
            Thrower0.fail(null);
        } catch (NullPointerException e) {
            caught = e;
        }
        StackWalker.StackFrame frame = Thrower0.frame();
        for (int i = 0; i < 3; i++) {
            Probe.redefine(Thrower0.class, "Thrower0");
            System.gc();
        }
        // HotSpot forgets the lines of an old edition, so only Molt is asked for them.
        boolean keepsLines = System.getProperty("java.vm.name").contains("Molt");
        int line = Thrower1.frame().getLineNumber();
        StackTraceElement top = caught.getStackTrace()[0];
        System.out.println(top.getClassName() + "." + top.getMethodName() + ", " + frame.getClassName() + "." + frame.getMethodName());
        System.out.println(!keepsLines || top.getLineNumber() == line - 1 && frame.getLineNumber() == line);
        System.out.println(!keepsLines || caught.getMessage().contains("String.length()"));
        System.out.println("the current line: " + (Thrower0.frame().getLineNumber() == line - 5));
    }

    static void aRedefinedClassIsUnloaded() throws Exception {
        WeakReference<ClassLoader> loader = usePlugin();
        for (int i = 0; i < 20 && !loader.refersTo(null); i++) System.gc();
        System.out.println("unloaded " + loader.refersTo(null));
    }

    @SuppressWarnings("unchecked")
    static WeakReference<ClassLoader> usePlugin() throws Exception {
        var loader = new ClassLoader(null) {
            final byte[] file = Probe.file("OldFrames$Plugin");
            final Class<?> plugin = defineClass(null, file, 0, file.length);
        };
        Supplier<String> plugin = (Supplier<String>) loader.plugin.getConstructor().newInstance();
        for (int number = 1; number <= 2; number++) {
            edition(loader.plugin, number);
            System.gc();
            for (int i = 0; i < 2000; i++) plugin.get();
            System.out.println(plugin.get());
        }
        return new WeakReference<>(loader);
    }

    public static class Plugin implements Supplier<String> {
        public String get() { return "plugin #00"; }
    }
}

class Waiter {
    static String await(CountDownLatch arrived, CountDownLatch go) throws InterruptedException {
        int[] kept = {7};
        arrived.countDown();
        go.await();
        return "began in #00, kept " + kept[0] + ", calls " + name();
    }

    static String name() { return "#00"; }
}

class Leaf {
    static String name() { return "#00"; }
}

class Thrower0 {
    static int fail(String text) { return 0; }
    static StackWalker.StackFrame frame() { return StackWalker.getInstance().walk(java.util.stream.Stream::findFirst).get(); }
}

class Thrower1 {
    static int fail(String text) { return text.length(); }
    static StackWalker.StackFrame frame() { return StackWalker.getInstance().walk(java.util.stream.Stream::findFirst).get(); }
}

// Each monitor is shown in the frame that entered it, whether that is interpreted, compiled, inlined or deoptimised.
// flags: -Xbatch --enable-native-access=ALL-UNNAMED
import java.lang.management.*;
import java.util.*;

public class LockFrames {
    record Lock(String name) {}
    /** The compiler may leave out this lock, and so may a thread dump. */
    static final class Unshared {
        synchronized void around(Runnable body) { innermost(body); }
    }

    static final Lock A = new Lock("A"), B = new Lock("B"), C = new Lock("C");
    static final Set<String> seen = new LinkedHashSet<>();
    static boolean looks, surprises;
    static volatile int effect;

    static native void holding(Object monitor);

    static void look() {
        if (!looks) return;
        long[] self = {Thread.currentThread().threadId()};
        ThreadInfo info = ManagementFactory.getThreadMXBean().getThreadInfo(self, true, false)[0];
        List<String> found = new ArrayList<>();
        for (MonitorInfo monitor : info.getLockedMonitors()) {
            StackTraceElement frame = monitor.getLockedStackFrame();
            String place = frame == null ? "no frame" : frame.getMethodName();
            if (monitor.getClassName().endsWith("Unshared") && Set.of("around", "eliding").contains(place)) continue;
            long below = frame == null ? 0 : Arrays.stream(info.getStackTrace()).skip(monitor.getLockedStackDepth())
                    .filter(older -> !older.getClassName().contains("$$Lambda")).count();
            String name = List.of(A, B, C).stream().filter(lock -> System.identityHashCode(lock) == monitor.getIdentityHashCode())
                    .map(Lock::name).findAny().orElse(monitor.getClassName());
            found.add(name + " in " + place + "@" + below);
        }
        Collections.sort(found);
        seen.add(found.toString());
    }

    static void innermost(Runnable body) {
        synchronized (B) {
            if (surprises) effect++;
            body.run();
        }
    }

    static void eliding(Runnable body) {
        synchronized (A) {
            synchronized (new Unshared()) {
                new Unshared().around(body);
            }
        }
    }

    static void recursing(int depth) {
        synchronized (depth == 1 ? B : A) {
            if (depth == 0) look(); else recursing(depth - 1);
        }
    }

    static synchronized void handling() {
        synchronized (C) { effect++; }
        try {
            synchronized (A) { throw new IllegalStateException(); }
        } catch (IllegalStateException _) {
            synchronized (B) {
                try {
                    throw new ArithmeticException();
                } catch (ArithmeticException _) {
                    innermost(LockFrames::look);
                }
            }
        }
    }

    static void looping() {
        synchronized (A) {
            for (int i = 0; i < 300_000; i++) {
                looks = i % 100_000 == 0;
                synchronized (C) { innermost(LockFrames::look); }
            }
        }
    }

    static void underJni() { innermost(LockFrames::look); }

    /** Looks when the code is cold, when it is hot, and when it has just met a branch that it never saw taken. */
    static void show(int calls, Runnable test) {
        seen.clear();
        for (int i = 0; i <= calls; i++) {
            looks = i % 4_000 == 0;
            surprises = i == calls;
            test.run();
        }
        seen.forEach(System.out::println);
    }

    public static void main(String[] args) {
        System.loadLibrary("LockFrames");
        show(20_000, () -> eliding(LockFrames::look));
        show(20_000, () -> recursing(3));
        show(20_000, LockFrames::handling);
        show(0, LockFrames::looping);
        show(0, () -> { synchronized (A) { holding(C); } });
    }
}

// The management beans tell the truth about memory, collections, classes and threads, and find deadlocks.
// flags: -Xmx64m -Dmarker=set
import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import javax.management.*;
import javax.management.openmbean.CompositeData;

public class Beans {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static Object kept;

    public static void main(String[] args) throws Exception {
        runtime();
        memory();
        waiting();
        deadlocks();
        server();
    }

    static void runtime() {
        RuntimeMXBean runtime = ManagementFactory.getRuntimeMXBean();
        System.out.println("argument: " + runtime.getInputArguments().contains("-Dmarker=set"));
        System.out.println("pid: " + (runtime.getPid() == ProcessHandle.current().pid()));
        long now = runtime.getStartTime() + runtime.getUptime();
        System.out.println("clock: " + (Math.abs(System.currentTimeMillis() - now) < 30_000));
        System.out.println("classes: " + (ManagementFactory.getClassLoadingMXBean().getLoadedClassCount() > 300));
        System.out.println("cpu: " + (THREADS.getCurrentThreadCpuTime() > 0));
    }

    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream()
                .mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }

    static void memory() throws Exception {
        var notified = new CompletableFuture<GarbageCollectionNotificationInfo>();
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener((notification, handback) -> {
                var info = GarbageCollectionNotificationInfo.from((CompositeData) notification.getUserData());
                if (info.getGcCause().equals("System.gc()")) notified.complete(info);
            }, null, null);
        }
        kept = new byte[8 << 20];
        long before = collections();
        System.gc();
        var after = notified.get().getGcInfo().getMemoryUsageAfterGc();
        System.out.println("counted: " + (collections() > before));
        System.out.println("used: " + (ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() > 8 << 20));
        long survived = 0, peak = 0;
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getMemoryManagerNames().length == 0) System.out.println(pool.getName() + " has no manager");
            if (pool.getType() != MemoryType.HEAP) continue;
            survived += after.get(pool.getName()).getUsed();
            peak += pool.getPeakUsage().getUsed();
        }
        System.out.println("survived: " + (survived > 8 << 20) + ", peak: " + (peak > 8 << 20));
    }

    static Thread start(String name, Callable<?> body) {
        return Thread.ofPlatform().name(name).daemon().start(new FutureTask<>(body));
    }

    static void waiting() throws Exception {
        Object outer = new StringBuilder(), inner = new BitSet();
        var lock = new ReentrantLock();
        long started = THREADS.getTotalStartedThreadCount();
        Thread waiter = start("waiter", () -> {
            lock.lock();
            synchronized (outer) {
                synchronized (inner) {
                    while (true) inner.wait();
                }
            }
        });
        while (waiter.getState() != Thread.State.WAITING) Thread.sleep(1);
        System.out.println("started: " + (THREADS.getTotalStartedThreadCount() > started));
        ThreadInfo[] infos = THREADS.getThreadInfo(new long[] {waiter.threadId(), 1 << 30}, true, true);
        ThreadInfo info = infos[0];
        System.out.println(info.getThreadState() + " on " + info.getLockInfo().getClassName() + " in "
                + info.getStackTrace()[0].getClassName() + ", owner " + info.getLockOwnerName());
        for (LockInfo held : info.getLockedMonitors()) System.out.println("holds " + held.getClassName());
        for (LockInfo held : info.getLockedSynchronizers()) System.out.println("holds " + held.getClassName());
        System.out.println("absent: " + infos[1] + ", deadlocked: " + THREADS.findDeadlockedThreads());
    }

    static void deadlocks() throws Exception {
        Object a = new Object(), b = new Object(), c = new Object();
        var lock = new ReentrantLock();
        var allHoldOne = new CountDownLatch(4);
        Runnable meet = () -> {
            allHoldOne.countDown();
            while (allHoldOne.getCount() > 0) Thread.yield();
        };
        start("ab", () -> { synchronized (a) { meet.run(); synchronized (b) { return null; } } });
        start("ba", () -> { synchronized (b) { meet.run(); synchronized (a) { return null; } } });
        start("monitor", () -> { synchronized (c) { meet.run(); lock.lock(); return null; } });
        start("lock", () -> { lock.lock(); meet.run(); synchronized (c) { return null; } });
        long[] all;
        while ((all = THREADS.findDeadlockedThreads()) == null || all.length < 4) Thread.sleep(5);
        System.out.println(describe(all));
        System.out.println(describe(THREADS.findMonitorDeadlockedThreads()));
    }

    static List<String> describe(long[] ids) {
        return Arrays.stream(THREADS.getThreadInfo(ids))
                .map(info -> info.getThreadName() + " " + info.getThreadState() + " by " + info.getLockOwnerName())
                .sorted().toList();
    }

    static void server() throws Exception {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        var usage = (CompositeData) server.getAttribute(new ObjectName("java.lang:type=Memory"), "HeapMemoryUsage");
        System.out.println("through the server: " + (MemoryUsage.from(usage).getUsed() > 0));
        var system = new ObjectName("java.lang:type=OperatingSystem");
        System.out.println("system: " + ((Long) server.getAttribute(system, "TotalMemorySize") > 0));
        try {
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).getVMOption("Absent");
        } catch (IllegalArgumentException e) {
            System.out.println(e.getMessage());
        }
    }
}

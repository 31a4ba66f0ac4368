import java.lang.management.*;
import java.util.List;

/** Prints the heap's pools, the collector's beans, and those of them that count a System.gc(). */
public class Names {
    public static void main(String[] args) {
        var pools = ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getType() == MemoryType.HEAP);
        System.out.println(pools.map(MemoryPoolMXBean::getName).sorted().toList());
        List<GarbageCollectorMXBean> beans = ManagementFactory.getGarbageCollectorMXBeans();
        System.out.println(beans.stream().map(GarbageCollectorMXBean::getName).sorted().toList());
        System.gc();
        System.out.println(beans.stream().filter(bean -> bean.getCollectionCount() > 0).map(GarbageCollectorMXBean::getName).sorted().toList());
    }
}

// With no time allowed for each free megabyte, a soft reference that is not used goes while the heap is empty.
// flags: -Xmx256m -XX:SoftRefLRUPolicyMSPerMB=0
import module java.base;

public class SoftAge {
    public static void main(String[] args) throws InterruptedException {
        var unused = new SoftReference<>(new Object());
        Object held = new Object();
        var reachable = new SoftReference<>(held);
        for (int i = 0; i < 4; i++) {
            Thread.sleep(20);
            System.gc();
        }
        System.out.println("unused is cleared: " + unused.refersTo(null));
        System.out.println("reachable is kept: " + reachable.refersTo(held));
    }
}

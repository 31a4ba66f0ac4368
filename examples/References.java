// What each kind of reference does when its object loses its last strong one.
//
//     ./dev run examples/References.java
//
// flags: -Xmx32m

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;

public class References {
    static String state(Reference<?> reference) {
        return reference.refersTo(null) ? "cleared" : "kept";
    }

    static void exhaustHeap() {
        try {
            List<byte[]> hoard = new ArrayList<>();
            while (true) {
                hoard.add(new byte[1 << 20]);
            }
        } catch (OutOfMemoryError expected) {
            // The hoard is garbage from here on.
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Object held = new Object();
        var queue = new ReferenceQueue<Object>();
        var weakToHeld = new WeakReference<>(held);
        var weak = new WeakReference<>(new Object());
        var soft = new SoftReference<>(new Object());
        var phantom = new PhantomReference<>(new Object(), queue);

        System.gc();
        System.out.println("after a collection");
        System.out.println("  weak, to an object in use: " + state(weakToHeld));
        System.out.println("  weak: " + state(weak));
        System.out.println("  soft: " + state(soft));
        System.out.println("  phantom: " + (queue.remove(10_000) == phantom ? "queued" : "not queued"));

        exhaustHeap();
        System.out.println("after memory ran out");
        System.out.println("  weak, to an object in use: " + state(weakToHeld));
        System.out.println("  soft: " + state(soft));
        Reference.reachabilityFence(held);
    }
}

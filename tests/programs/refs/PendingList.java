// flags: -Xmx32m --add-opens=java.base/java.lang.ref=ALL-UNNAMED

import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.util.HashSet;
import java.util.Set;

/** Cleared references wait for a busy Reference Handler while collections move them. */
public final class PendingList {
    static final ReferenceQueue<Object> QUEUE = new ReferenceQueue<>();
    static final Set<Reference<?>> EXPECTED = new HashSet<>();
    static volatile Object garbage;

    /** Collects by allocating, since System.gc() would make the references old. */
    static void clearOneReference() {
        Reference<Object> reference = new WeakReference<>(new Object(), QUEUE);
        EXPECTED.add(reference);
        for (int kilobytes = 1; !reference.refersTo(null); kilobytes++) {
            garbage = new byte[1024];
            // Some collectors keep a referent that is promoted with its reference.
            if (kilobytes % 100_000 == 0) System.gc();
        }
    }

    public static void main(String[] args) throws Exception {
        Field lock = ReferenceQueue.class.getDeclaredField("lock");
        lock.setAccessible(true);
        // The handler blocks on the first reference, so the rest stay on the VM's list.
        synchronized (lock.get(QUEUE)) {
            for (int round = 0; round < 5; round++) {
                System.gc();
                for (int i = 0; i < 4; i++) clearOneReference();
            }
        }
        while (!EXPECTED.isEmpty()) {
            if (!EXPECTED.remove(QUEUE.remove(20_000))) throw new AssertionError("a reference was lost");
        }
        System.out.println("every reference was enqueued");
    }
}

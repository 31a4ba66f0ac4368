import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.function.IntConsumer;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

/** Work for the ledger plugin, which prints its counts at each {@code System.gc()}. */
public class Books {
    static final int TIMES = 100_000;
    static final ContinuationScope SCOPE = new ContinuationScope("books");
    static volatile int fence;
    static Object rare;

    static final class Pair {
        volatile Object left;
        Object right;
    }

    /** Three stores: one, the same slot again, and another slot of the same object. */
    static void rewrite(Pair pair, Object value) {
        pair.left = pair;
        pair.left = value;
        pair.right = value;
    }

    static Pair make(Object value) {
        Pair pair = new Pair();
        pair.right = value;
        return pair;
    }

    static void descend(Object held, int depth) {
        Object own = new int[depth];
        if (depth > 0) descend(own, depth - 1);
        else Continuation.yield(SCOPE);
        fence += own == held ? 1 : 0;
    }

    static void counted(IntConsumer work) {
        for (int i = 0; i < TIMES; i++) work.accept(i);
        System.gc();
        for (int i = 0; i < TIMES; i++) work.accept(i);
        System.gc();
    }

    public static void main(String[] args) throws Exception {
        Pair pair = new Pair();
        Pair[] pairs = new Pair[TIMES];
        Arrays.setAll(pairs, _ -> new Pair());
        counted(i -> rewrite(pairs[i], args));
        counted(_ -> rare = make(args));

        // Enough parked stacks that some are packed, under code that is then retired, among changing roots.
        Continuation[] parked = new Continuation[3000];
        for (int round = 0; round < 4; round++) {
            for (int i = 0; i < parked.length; i++) {
                int depth = i % 7;
                if (round == 0) parked[i] = new Continuation(SCOPE, () -> { while (true) descend(pair, depth); });
                parked[i].run();
                rare = new WeakReference<>(("name " + round + i).intern()).get();
            }
            Thread.startVirtualThread(() -> rare = java.util.regex.Pattern.compile("a+|b").matcher("aa").find()).join();
        }
        System.gc();
    }
}

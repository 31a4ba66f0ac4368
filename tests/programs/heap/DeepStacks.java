// Every frame of a deep recursion holds objects of its own, and checks them when it is returned to, while
// collections run all the time. A collector that visits old frames late must do so before each way back into them.
// flags: -Xmx128m -Xss16m --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
import module java.base;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

public class DeepStacks {
    static final int DEPTH = 3000;
    static final int COLLECTIONS = Integer.getInteger("collections", 4);
    static final ContinuationScope SCOPE = new ContinuationScope("deep");
    static final Token CONSTANT = new Token(-7);
    static final Method REFLECTED = method("reflected");
    static volatile int collections;
    static volatile boolean surprising;
    static int faults;
    static long spun;

    record Token(int id, int[] body) {
        Token(int id) {
            this(id, new int[] {id, ~id});
        }

        void verify(int expected) {
            if (id != expected || body[0] != id || body[1] != ~id) faults++;
        }
    }

    static final class Thrown extends RuntimeException {
        final Token token;

        Thrown(Token token) {
            super(null, null, false, false);
            this.token = token;
        }
    }

    interface Dive {
        void run() throws Exception;
    }

    static Method method(String name) {
        return Stream.of(DeepStacks.class.getDeclaredMethods()).filter(it -> it.getName().equals(name)).findAny().get();
    }

    /** One token waits on the operand stack, one in a local, and one is the result. */
    static Token returning(int depth, Runnable bottom) {
        Token own = new Token(depth);
        if (depth == 0) bottom.run();
        else both(new Token(-depth), returning(depth - 1, bottom), depth);
        CONSTANT.verify(-7);
        return own;
    }

    static void both(Token waiting, Token result, int depth) {
        waiting.verify(-depth);
        result.verify(depth - 1);
    }

    /** Most frames are unwound with no handler. */
    static void throwing(int depth, boolean fails) {
        Token own = new Token(depth);
        if (depth == 0) {
            if (fails) throw new Thrown(own);
        } else if (depth % 500 != 0) {
            throwing(depth - 1, fails);
        } else {
            try {
                throwing(depth - 1, fails);
            } catch (Thrown thrown) {
                thrown.token.verify(depth - 500);
                own.verify(depth);
                throw new Thrown(own);
            }
        }
        if (fails) faults++;
        own.verify(depth);
    }

    static final class Lock {
        synchronized void locking(int depth) {
            Token own = new Token(depth);
            synchronized (own) {
                if (depth > 0) new Lock().locking(depth - 1);
                if (!Thread.holdsLock(own) || !Thread.holdsLock(this)) faults++;
            }
            own.verify(depth);
        }
    }

    /** Each compiled frame meets a branch that it has never seen, as it is returned to. */
    static Token deoptimising(int depth, boolean surprises) {
        Token own = new Token(depth);
        if (depth == 0) surprising = surprises;
        else deoptimising(depth - 1, surprises).verify(depth - 1);
        if (surprising) own = new Token(own.id);
        return own;
    }

    /** Some frames move to compiled code in their loop, and recurse from there. */
    static synchronized void looping(int depth) {
        Token own = new Token(depth);
        int turns = depth % 100 == 0 ? 5000 : 1;
        for (int turn = 1; turn <= turns; turn++) {
            spun += own.body[turn & 1];
            if (turn == turns && depth > 0) looping(depth - 1);
        }
        own.verify(depth);
    }

    static Token reflected(int depth) throws Exception {
        Token own = new Token(depth);
        if (depth > 0) ((Token) REFLECTED.invoke(null, depth - 1)).verify(depth - 1);
        return own;
    }

    static void trace() {
        long frames = StackWalker.getInstance().walk(all -> all.filter(it -> it.getMethodName() == "returning").count());
        if (frames != DEPTH + 1 || new Throwable().getStackTrace().length != 1024) faults++;
    }

    /** The stack is deep on both sides of the continuation's first frame. */
    static void yielding() {
        Continuation inner = new Continuation(SCOPE, () -> returning(DEPTH, () -> {
            for (int i = 0; i < 2000; i++) Continuation.yield(SCOPE);
        }).verify(DEPTH));
        returning(DEPTH, () -> {
            while (!inner.isDone()) inner.run();
        });
    }

    static void waiting() {
        Object monitor = new Object();
        synchronized (monitor) {
            try {
                Thread.yield();
                monitor.wait(1);
            } catch (InterruptedException e) {
                faults++;
            }
        }
    }

    static void repeat(String name, Thread.Builder builder, Dive dive) throws InterruptedException {
        int end = collections + COLLECTIONS;
        Thread diver = builder.uncaughtExceptionHandler((_, e) -> System.out.println(e)).start(() -> {
            try {
                do dive.run();
                while (collections < end);
            } catch (Exception e) {
                throw new RuntimeException(e);
            }
        });
        while (!diver.join(Duration.ofMillis(5))) diver.getStackTrace();
        System.out.println(name + ": " + faults + " faults");
    }

    public static void main(String[] args) throws Exception {
        Thread.ofPlatform().daemon().start(() -> {
            for (;; collections++) {
                System.gc();
                LockSupport.parkNanos(5_000_000);
            }
        });
        Thread.Builder platform = Thread.ofPlatform();
        repeat("returning", platform, () -> returning(DEPTH, () -> {}).verify(DEPTH));
        repeat("throwing", platform, () -> {
            try {
                throwing(DEPTH, false);
                throwing(DEPTH, true);
            } catch (Thrown thrown) {
                thrown.token.verify(DEPTH);
            }
        });
        repeat("locking", platform, () -> new Lock().locking(DEPTH));
        int[] dives = {0};
        repeat("deoptimising", platform, () -> deoptimising(DEPTH, ++dives[0] % 20 == 0).verify(DEPTH));
        repeat("looping", platform, () -> looping(DEPTH));
        repeat("reflecting", platform, () -> reflected(DEPTH / 4).verify(DEPTH / 4));
        repeat("tracing", platform, () -> returning(DEPTH, DeepStacks::trace));
        repeat("yielding", platform, DeepStacks::yielding);
        repeat("virtual", Thread.ofVirtual(), () -> returning(DEPTH, () -> {}).verify(DEPTH));
        repeat("waiting", Thread.ofVirtual(), () -> returning(DEPTH, DeepStacks::waiting).verify(DEPTH));
    }
}

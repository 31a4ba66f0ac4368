// With thousands of continuations suspended at once, a VM may take their frames off their stacks and resume them
// elsewhere. Values, references, handlers, monitors, traces and classes all come along.
// flags: -Xmx256m --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
import module java.base;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

public class Crowded {
    static final int COUNT = 6000;
    static final ContinuationScope SCOPE = new ContinuationScope("crowd");
    static final ContinuationScope INNER = new ContinuationScope("inner");
    static final ScopedValue<Token> BOUND = ScopedValue.newInstance();
    static final AtomicInteger faults = new AtomicInteger();
    static boolean surprising;

    record Token(int id, int[] body) {
        Token(int id) {
            this(id, new int[] {id, ~id});
        }

        void verify(int expected) {
            check(id == expected && body[0] == id && body[1] == ~id);
        }
    }

    static void check(boolean holds) {
        if (!holds) faults.incrementAndGet();
    }

    /** More values cross each call than there are registers or argument registers. */
    static long mix(int depth, long a, long b, double c, long d, long e, Token token, boolean yields) {
        long f = a * 31 + b, g = b ^ d, h = d - e, i = e * f, j = g + depth;
        double k = c * 1.5;
        Token own = new Token(depth);
        long below = depth == 0 ? 0 : mix(depth - 1, f, g, k, h, i, own, yields);
        if (yields && depth % 4 == 0) Continuation.yield(SCOPE);
        own.verify(depth);
        token.verify(depth + 1);
        if (surprising) below += own.toString().length() > 0 ? 0 : 1;
        return below * 17 + a + f + g + h + i + j + (long) k;
    }

    static void computing(int id) {
        int depth = id % 500 == 0 ? 200 : id % 7;
        Token token = new Token(depth + 1);
        check(mix(depth, id, 1, 2, 3, 4, token, true) == mix(depth, id, 1, 2, 3, 4, token, false));
    }

    static void throwing(int id) {
        Token own = new Token(id);
        try {
            Continuation.yield(SCOPE);
            throw new IllegalStateException();
        } catch (IllegalStateException expected) {
            Continuation.yield(SCOPE);
            own.verify(id);
        }
        throw new ArithmeticException(Integer.toString(id));
    }

    static void locking(int id) {
        Token own = new Token(id);
        Continuation.yield(SCOPE);
        synchronized (own) {
            check(Thread.holdsLock(own));
        }
        Continuation.yield(SCOPE);
        own.verify(id);
    }

    static void nesting(int id) {
        Token own = new Token(id);
        Continuation inner = new Continuation(INNER, () -> {
            Continuation.yield(SCOPE);
            Continuation.yield(INNER);
            own.verify(id);
        });
        while (!inner.isDone()) inner.run();
    }

    /** Too rarely called to be compiled, but for its loop, which later meets a branch that it has never seen. */
    static long spinning(int id, int turns) {
        Token own = new Token(id);
        long sum = 0;
        for (int turn = 0; turn < turns; turn++) {
            sum += own.body[turn & 1];
            if (turn % 5000 == 4999) holding(own);
            if (turn == 25_000) throw new ArithmeticException(Integer.toString(id));
        }
        own.verify(id);
        return sum;
    }

    static void looping(int id) {
        int turns = id > COUNT - 10 ? 30_000 : 20_000;
        if (id < COUNT - 100) holding(null);
        else check(spinning(id, turns) == -turns / 2);
    }

    /** A few take each path through the rarely called methods, so that interpreted frames lie among compiled ones. */
    static long alternating(int id, int depth) {
        Token own = new Token(depth);
        long a = id * 3L, b = id ^ depth, below;
        if (depth == 0) {
            Continuation.yield(SCOPE);
            if (id % 3 == 0) throw new ArithmeticException(Integer.toString(id));
            below = 0;
        } else {
            below = id % 200 < 2 ? rarely(id, depth - 1) : id % 200 == 2 ? catching(id, depth - 1) : alternating(id, depth - 1);
        }
        Continuation.yield(SCOPE);
        own.verify(depth);
        check(a == id * 3L && b == (id ^ depth));
        return below + 1;
    }

    static long rarely(int id, int depth) {
        return alternating(id, depth);
    }

    static long catching(int id, int depth) {
        try {
            return alternating(id, depth);
        } catch (ArithmeticException e) {
            Continuation.yield(SCOPE);
            return depth + 1;
        }
    }

    static List<Continuation> start(IntConsumer body) {
        List<Continuation> all = new ArrayList<>();
        IntStream.range(0, COUNT).forEach(id -> all.add(new Continuation(SCOPE, () -> body.accept(id))));
        all.forEach(Continuation::run);
        return all;
    }

    /** Returns how many ended by throwing their own number. */
    static int finish(List<Continuation> all) {
        int thrown = 0;
        List<Integer> order = new ArrayList<>(IntStream.range(0, COUNT).boxed().toList());
        for (int round = 0; !order.isEmpty(); round++) {
            if (round < 2) System.gc();
            Collections.shuffle(order, new Random(round));
            for (int id : order) {
                try {
                    all.get(id).run();
                } catch (ArithmeticException e) {
                    if (e.getMessage().equals(Integer.toString(id))) thrown++;
                }
            }
            order.removeIf(id -> all.get(id).isDone());
        }
        return thrown;
    }

    static void repeat(String name, IntConsumer body) {
        int thrown = 0;
        for (int i = 0; i < 3; i++) thrown += finish(start(body));
        System.out.println(name + ": " + thrown + " thrown, " + faults + " faults");
    }

    static void virtualThreads() throws InterruptedException {
        List<Continuation> crowd = start(_ -> holding(null));
        Semaphore gate = new Semaphore(0);
        List<Thread> threads = IntStream.range(0, COUNT).mapToObj(id -> Thread.startVirtualThread(() -> {
            Thread self = Thread.currentThread();
            Token token = new Token(id);
            ScopedValue.where(BOUND, token).run(() -> {
                if (id % 3 == 1) {
                    check(StackWalker.getInstance().walk(frames -> {
                        Thread.yield();
                        return frames.findFirst();
                    }).isPresent());
                } else if (id % 3 == 2) {
                    synchronized (token) {
                        Thread.yield();
                        check(Thread.holdsLock(token));
                    }
                }
                gate.acquireUninterruptibly();
                Thread.yield();
                BOUND.get().verify(id);
                check(Thread.currentThread() == self);
            });
        })).toList();
        for (Thread thread : threads) {
            while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
        }
        System.gc();
        long traces = threads.stream().map(thread -> List.of(thread.getStackTrace())).distinct().count();
        gate.release(COUNT);
        for (Thread thread : threads) thread.join();
        finish(crowd);
        System.out.println("virtual: " + traces + " distinct traces, " + faults + " faults");
    }

    static void holding(Object object) {
        Continuation.yield(SCOPE);
        Reference.reachabilityFence(object);
    }

    static void abandon() throws InterruptedException {
        List<Reference<Object>> held = new ArrayList<>();
        List<Continuation> all = start(id -> {
            Object object = new Token(id);
            held.add(new WeakReference<>(object));
            holding(object);
        });
        IntSupplier live = () -> (int) held.stream().filter(reference -> !reference.refersTo(null)).count();
        System.gc();
        int before = live.getAsInt();
        all.clear();
        for (int i = 0; i < 30 && live.getAsInt() > 0; i++) System.gc();
        System.out.println("abandoned: " + before + " objects held, and then " + live.getAsInt());
    }

    /** Old stacks take young objects between young collections. */
    static void ageing() {
        List<Continuation> all = start(id -> {
            for (int round = 0; round < 3; round++) {
                Token own = new Token(id);
                holding(own);
                own.verify(id);
            }
        });
        Object[] litter = new Object[64];
        while (!all.getFirst().isDone()) {
            for (int i = 0; i < 1_500_000; i++) litter[i & 63] = new byte[1000];
            all.forEach(Continuation::run);
        }
        System.out.println("ageing: " + faults + " faults");
    }

    public static void main(String[] args) throws InterruptedException {
        // A stack that keeps being resumed may be left in place, unless very many others are.
        List<Continuation> busy = new ArrayList<>();
        for (int i = 0; i < Integer.getInteger("busy", 0); i++) {
            busy.add(new Continuation(SCOPE, () -> IntStream.range(0, 4).forEach(_ -> Continuation.yield(SCOPE))));
            for (int turn = 0; turn < 3; turn++) busy.getLast().run();
        }
        repeat("computing", Crowded::computing);
        List<Continuation> all = start(Crowded::computing);
        surprising = true;
        System.out.println("deoptimising: " + finish(all) + " thrown, " + faults + " faults");
        repeat("throwing", Crowded::throwing);
        repeat("locking", Crowded::locking);
        repeat("looping", Crowded::looping);
        repeat("alternating", id -> check(alternating(id, 2) == 3));
        repeat("nesting", Crowded::nesting);
        all = start(Crowded::throwing);
        System.out.println("traces: " + all.stream().map(it -> List.of(it.getStackTrace())).distinct().count() + " distinct");
        for (int i = 0; i < 3; i++) virtualThreads();
        for (int i = 0; i < 2; i++) abandon();
        ageing();
        Reference.reachabilityFence(busy);
    }
}

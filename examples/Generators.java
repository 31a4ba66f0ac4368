// Generators built on continuations. A suspended generator is a stack that the collector traces
// from its object, so the endless one below is freed when the program drops it.
//
//     ./dev run examples/Generators.java
//
// flags: --add-exports=java.base/jdk.internal.vm=ALL-UNNAMED

import java.math.BigInteger;
import java.util.function.Consumer;
import java.util.stream.Stream;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

public class Generators {
    /** Runs a body that hands out values, one value at a time. */
    static class Generator<T> {
        private static final ContinuationScope SCOPE = new ContinuationScope("generator");

        private final Continuation body;
        private T latest;

        Generator(Consumer<Consumer<T>> body) {
            this.body = new Continuation(SCOPE, () -> body.accept(this::emit));
        }

        private void emit(T value) {
            latest = value;
            Continuation.yield(SCOPE);
        }

        private T next() {
            body.run();
            return latest;
        }

        Stream<T> stream() {
            return Stream.generate(this::next).takeWhile(value -> !body.isDone());
        }
    }

    static void fibonacci(Consumer<BigInteger> emit) {
        BigInteger current = BigInteger.ZERO;
        BigInteger next = BigInteger.ONE;
        while (true) {
            emit.accept(current);
            next = next.add(current);
            current = next.subtract(current);
        }
    }

    /** Suspends in the middle of a recursion. */
    static void hanoi(int discs, char from, char to, char spare, Consumer<String> emit) {
        if (discs > 0) {
            hanoi(discs - 1, from, spare, to, emit);
            emit.accept(from + ">" + to);
            hanoi(discs - 1, spare, to, from, emit);
        }
    }

    public static void main(String[] args) {
        var numbers = new Generator<>(Generators::fibonacci);
        System.out.println("Fibonacci 100 to 102: " + numbers.stream().skip(100).limit(3).toList());

        var moves = new Generator<String>(emit -> hanoi(3, 'A', 'C', 'B', emit));
        System.out.println("Hanoi with 3 discs: " + moves.stream().toList());
    }
}

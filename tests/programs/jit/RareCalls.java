// A call that a hot loop seldom makes may collect, walk the stack or throw, and the loop's numbers and
// references are the same afterwards.
// flags: -Xmx32m -Xbatch
public class RareCalls {
    interface Task {
        double run(int step, int[] data);
    }

    static volatile Object garbage;

    static final Task[] TASKS = {
        (step, data) -> data[step & 7] * 0.5,
        (step, data) -> {
            garbage = new byte[200_000];
            return Math.sqrt(step) + data[1];
        },
        (step, data) -> new Throwable().getStackTrace().length,
        (step, data) -> {
            garbage = new byte[100_000];
            throw new ArithmeticException("step " + step);
        },
    };

    static String loop(int steps, boolean catches) {
        int[] data = {1, 2, 3, 4, 5, 6, 7, 8};
        double x = 1, y = 2;
        long a = 3, b = 5, c = 7, d = 11, e = 13;
        for (int step = 1; step <= steps; step++) {
            x += data[step & 7] * 0.25;
            y = y * 0.5 + x;
            e += d ^= c += b ^= a += step;
            if (step % 101 == 0) {
                try {
                    x += TASKS[step & 3].run(step, data);
                } catch (ArithmeticException caught) {
                    data = data.clone();
                    data[step & 7] += caught.getMessage().length();
                }
            }
            if (step % 40_003 == 0 && !catches) y += TASKS[3].run(step, data);
        }
        return x + " " + y + " " + (a + b + c + d + e);
    }

    public static void main(String[] args) {
        for (int round = 0; round < 6; round++) {
            try {
                System.out.println(loop(50_000 + round, round % 2 == 0));
            } catch (ArithmeticException e) {
                System.out.println(e.getMessage());
            }
        }
    }
}

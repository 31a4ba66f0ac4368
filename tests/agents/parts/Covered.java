// release: 11
import java.util.List;
import java.util.stream.IntStream;

/** Has branches that never run, that run only once it is compiled, and that end in exceptions. */
public class Covered {
    interface Shape {
        List<String> NAMES = List.of("square", "circle");

        default String name(int index) {
            return index < NAMES.size() ? NAMES.get(index) : "other";
        }
    }

    enum Size { SMALL, LARGE, UNUSED }

    static int weigh(Size size, int i) {
        switch (size) {
            case SMALL: return i == 199_998 ? 7 : 1;
            case LARGE: return 100 / (i - 150_001);
            default: return -1;
        }
    }

    public static void main(String[] arguments) throws Exception {
        long sum = 0;
        for (int i = 0; i < 200_000; i++) {
            try {
                sum += weigh(Size.values()[i % 2], i);
            } catch (ArithmeticException e) {
                sum++;
            } catch (RuntimeException e) {
                sum--;
            }
        }
        Thread other = new Thread(() -> IntStream.range(0, 2).mapToObj(new Shape() {}::name).forEach(System.out::println));
        other.start();
        other.join();
        System.out.println(sum);
    }
}

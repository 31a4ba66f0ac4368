import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The class library goes on working when each of its classes runs in a later edition. */
public class WholeLibrary {
    public static void main(String[] arguments) throws Throwable {
        for (int round = 0; round < 3; round++) {
            work();
            Class<?>[] classes = Arrays.stream(Probe.agent().getAllLoadedClasses())
                    .filter(Probe.agent()::isModifiableClass).toArray(Class<?>[]::new);
            System.out.println("retransforming hundreds: " + (classes.length > 500));
            Probe.agent().retransformClasses(classes);
            System.gc();
        }
        work();
    }

    static void work() throws Throwable {
        var groups = IntStream.range(0, 20_000).boxed().collect(Collectors.groupingBy(i -> "k" + i % 3, Collectors.summingLong(i -> i)));
        var concat = MethodHandles.lookup().findVirtual(String.class, "concat", MethodType.methodType(String.class, String.class));
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            Object slept = threads.submit(() -> { Thread.sleep(1); return String.class.getMethod("strip").invoke(" woke "); }).get();
            System.out.printf("%s %s %s %s%n", groups, concat.invoke("a", "b"), slept, Class.forName("WholeLibrary"));
        }
        try {
            Integer.parseInt("x");
        } catch (NumberFormatException e) {
            System.out.println(e.getStackTrace()[0].getModuleName() + " " + e.getStackTrace()[0].getFileName());
        }
    }
}

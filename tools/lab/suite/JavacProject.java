import module java.base;
import javax.tools.*;

/** javac compiles a generated project in memory. Its classes are then run, and must give the known sum. */
final class JavacProject extends Benchmark {
    private static final int UNITS = sized(25, 200);
    private static final String UNIT = """
            import java.util.*;
            import java.util.function.*;
            import java.util.stream.*;

            public class Unit$N implements LongSupplier {
                sealed interface Term<T extends Number> {}
                record Leaf<T extends Number>(T value) implements Term<T> {}
                record Sum<T extends Number>(Term<T> left, Term<T> right) implements Term<T> {}
                enum Parity { EVEN, ODD }

                static <T extends Number> long value(Term<T> term) {
                    return switch (term) {
                        case Leaf<T>(var value) -> value.longValue();
                        case Sum<T>(Leaf<T> left, var right) when left.value().intValue() == 0 -> value(right);
                        case Sum<T>(var left, var right) -> value(left) + value(right);
                    };
                }

                public static Map<Parity, List<Integer>> split(int end) {
                    return IntStream.range(0, end).boxed()
                            .collect(Collectors.groupingBy(n -> Parity.values()[n % 2], TreeMap::new, Collectors.toList()));
                }

                @Override
                public long getAsLong() {
                    try (var numbers = Unit$M.split($N + 1).values().stream()) {
                        Optional<Term<Integer>> all = numbers.flatMap(List::stream)
                                .sorted(Comparator.comparing(n -> "key " + n))
                                .<Term<Integer>>map(Leaf::new).reduce(Sum::new);
                        return all.map(Unit$N::value).orElseThrow(() -> new IllegalStateException("no terms"));
                    }
                }
            }""";

    @Override
    void iterate() throws Exception {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        var classes = new HashMap<String, ByteArrayOutputStream>();
        var sources = IntStream.range(0, UNITS).mapToObj(unit -> {
            String text = UNIT.replace("$N", "" + unit).replace("$M", "" + unit / 2);
            return SimpleJavaFileObject.forSource(URI.create("memory:/Unit" + unit + ".java"), text);
        });
        try (var files = new ForwardingJavaFileManager<>(javac.getStandardFileManager(null, null, null)) {
            @Override
            public JavaFileObject getJavaFileForOutput(Location at, String name, JavaFileObject.Kind kind, FileObject from) {
                return new SimpleJavaFileObject(URI.create("memory:/" + name), kind) {
                    @Override
                    public OutputStream openOutputStream() {
                        return classes.computeIfAbsent(name, _ -> new ByteArrayOutputStream());
                    }
                };
            }
        }) {
            var task = javac.getTask(null, files, null, List.of("-g", "-proc:none"), null, sources.toList());
            expect(true, task.call(), "whether it compiled");
        }
        var loader = new ClassLoader() {
            @Override
            protected Class<?> findClass(String name) {
                return defineClass(name, classes.get(name).toByteArray(), 0, classes.get(name).size());
            }
        };
        for (long unit = 0; unit < UNITS; unit += 12) {
            var program = (LongSupplier) loader.loadClass("Unit" + unit).getConstructor().newInstance();
            expect(unit * (unit + 1) / 2, program.getAsLong(), "the sum of a compiled class");
        }
    }
}

// What reflection, annotations, proxies, serialization and stack walks see of classes and frames.
import java.io.*;
import java.lang.annotation.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.function.*;

public class Introspection {
    @Retention(RetentionPolicy.RUNTIME)
    @Inherited
    @interface Tag {
        String value() default "none";
        long[] numbers() default {1L << 40};
        double ratio() default 0.5;
        Class<?> type() default void.class;
        ElementType where() default ElementType.FIELD;
    }

    @Retention(RetentionPolicy.RUNTIME)
    @Target(ElementType.TYPE_USE)
    @interface Checked {}

    @Tag("base")
    static class Base<T extends Comparable<T>> {
        @Checked List<? super T> items;
        protected <E extends Exception> @Checked T pick(@Tag(ratio = 2) int index, String... names) throws E, IOException {
            return null;
        }
    }

    static final class Derived extends Base<String> {}

    sealed interface Shape permits Circle, Square {}
    record Circle(@Tag("r") double radius, List<String> labels) implements Shape, Serializable {}
    enum Square implements Shape { UNIT { } }

    static class Node implements Serializable {
        static int initialised = 1;
        final int number;
        transient int skipped = 7;
        Object next;

        Node(int number) { this.number = number; }
    }

    public static void main(String[] args) throws Exception {
        declarations();
        arrays();
        proxies();
        serialization();
        frames();
    }

    static void show(Callable<?> question) {
        try {
            Object answer = question.call();
            System.out.println(answer instanceof Object[] array ? Arrays.deepToString(array) : answer);
        } catch (Exception e) {
            System.out.println(e);
        }
    }

    static void declarations() {
        Method pick = Base.class.getDeclaredMethods()[0];
        show(() -> Derived.class.getAnnotation(Tag.class).value() + Derived.class.getAnnotation(Tag.class).numbers()[0]);
        show(pick::toGenericString);
        show(pick::getAnnotatedReturnType);
        show(() -> pick.getParameters()[0].getAnnotation(Tag.class).ratio());
        show(() -> Base.class.getDeclaredField("items").getAnnotatedType());
        show(() -> Tag.class.getMethod("where").getDefaultValue());
        show(Shape.class::getPermittedSubclasses);
        show(Circle.class::getRecordComponents);
        show(() -> Circle.class.getRecordComponents()[1].getGenericType());
        show(() -> Circle.class.getDeclaredConstructors()[0].getParameters());
        class Local {}
        for (Class<?> c : List.of(Local.class, new Object() {}.getClass(), Square.UNIT.getClass(), Circle[][].class,
                int.class, int[].class, Shape.class, void.class)) {
            show(() -> Arrays.asList(c.toGenericString(), c.getSimpleName(), c.getCanonicalName(), c.accessFlags(),
                    c.getEnclosingMethod(), c.getDeclaringClass(), c.getNestHost(), c.getSuperclass(),
                    List.of(c.getInterfaces()), c.getDeclaredFields().length, c.isRecord(), c.isSealed()));
        }
        for (String name : List.of("[[I", "[Ljava.lang.String;", "[V", "java/lang/String", "int", "", "[Lno.Such;", "Ljava.lang.String;")) {
            show(() -> Class.forName(name));
        }
    }

    static void arrays() {
        show(() -> Array.newInstance(int.class, 2, 1));
        show(() -> Array.newInstance(void.class, 1));
        show(() -> Array.newInstance(int.class, -1));
        show(() -> Array.getLong(new char[] {'a'}, 0));
        show(() -> Array.getInt(new long[1], 0));
        show(() -> Array.getInt(new Integer[] {1}, 0));
        show(() -> Array.get(new byte[1], 1));
        show(() -> Array.getLength("text"));
        show(() -> { Array.set(new String[1], 0, 1); return "stored"; });
        show(() -> { Array.set(new int[1], 0, null); return "stored"; });
        show(() -> { double[] array = {0}; Array.set(array, 0, 'b'); return array[0]; });
    }

    static void proxies() {
        InvocationHandler handler = (proxy, method, arguments) -> method.isDefault()
                ? InvocationHandler.invokeDefault(proxy, method, arguments)
                : switch (method.getName()) {
                    case "test" -> (int) arguments[0] > 3;
                    default -> throw new IOException("checked");
                };
        var proxy = (IntPredicate) Proxy.newProxyInstance(null, new Class<?>[] {IntPredicate.class}, handler);
        show(() -> proxy.negate().test(2));
        show(proxy::toString);
    }

    static void serialization() throws Exception {
        Node ring = new Node(5);
        ring.next = ring;
        var bytes = new ByteArrayOutputStream();
        try (var out = new ObjectOutputStream(bytes)) {
            out.writeObject(List.of(ring, new Circle(2, List.of("x")), Square.UNIT,
                    (Supplier<String> & Serializable) () -> "lambda", new IllegalStateException("kept")));
        }
        var read = (List<?>) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
        Node node = (Node) read.get(0);
        show(() -> List.of(node.number, node.skipped, node.next == node, read.get(1), read.get(2)));
        show(((Supplier<?>) read.get(3))::get);
        show(() -> ((Throwable) read.get(4)).getStackTrace()[0]);
        show(() -> ObjectStreamClass.lookup(Node.class).getSerialVersionUID());
    }

    static Object descend(int depth, Callable<?> bottom) throws Exception {
        return depth == 0 ? bottom.call() : descend(depth - 1, bottom);
    }

    public static Class<?> caller() {
        return StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE).getCallerClass();
    }

    static String[][] rows = {{null}};

    static void frames() {
        var walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        show(() -> walker.walk(frames -> frames.map(f -> f + " " + f.getMethodType()).toList()));
        show(() -> descend(700, () -> walker.walk(frames -> frames.count())));
        show(() -> descend(2000, () -> new Throwable().getStackTrace().length));
        show(() -> Introspection.class.getMethod("caller").invoke(null));
        show(() -> Thread.currentThread().getStackTrace()[1]);
        show(() -> rows[0][0].length());
        show(() -> { Runnable call = rows[0][0]::length; return call; });
        show(() -> { Function<String, Integer> length = String::length; return length.apply(null); });
        show(() -> { System.arraycopy(null, 0, rows, 0, 0); return rows; });
    }
}

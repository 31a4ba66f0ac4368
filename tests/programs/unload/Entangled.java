// A loader is unloaded whatever its classes were involved in, and what outlives it goes on working.
// flags: -Xmx64m
import static java.lang.constant.ConstantDescs.*;

import module java.base;
import java.lang.reflect.Proxy;

public class Entangled {
    public static volatile Object holder;

    public interface Shape {
        default int sides() { return 0; }
    }
    public static class Token {}
    public static class Host {
        public static int accept(Token token) { return 1; }
    }

    public static class Triangle implements Shape {
        public int sides() { return 3; }
    }
    public static class Lambdas implements Callable<Object> {
        record Pair(int number, String text) {}
        public Object call() {
            Function<Object, String> name = o -> switch (o) { case Pair(int n, String s) -> s + n + o; default -> ""; };
            return name.apply(new Pair(1, "x"));
        }
    }
    public static class Constrained implements Callable<Object> {
        public Object call() { return Host.accept(null); }
    }
    public static class Thrower implements Callable<Object> {
        public Object call() { return new Exception(); }
    }
    public static class Broken {
        static { if (true) throw new IllegalStateException(); }
    }
    public static class Revenant {
        @SuppressWarnings("removal")
        protected void finalize() { holder = this; }
        public String toString() { return "risen"; }
    }

    /** Defines its own copy of the classes whose names start with `prefix`. */
    static class Loader extends ClassLoader {
        final String prefix;

        Loader(String prefix) {
            this.prefix = "Entangled$" + prefix;
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith(prefix)) return super.loadClass(name, resolve);
            try (InputStream in = Entangled.class.getResourceAsStream(name + ".class")) {
                return findLoadedClass(name) instanceof Class<?> known ? known : define(in.readAllBytes());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }

        Object create() throws Exception {
            return Class.forName(prefix, true, this).getConstructor().newInstance();
        }

        Object call() throws Exception {
            return ((Callable<?>) create()).call();
        }
    }

    interface Use {
        Object with(Loader loader) throws Exception;
    }

    static Reference<Loader> use(String prefix, Use use) throws Exception {
        Loader loader = new Loader(prefix);
        try {
            System.out.print(prefix + ": " + use.with(loader));
        } catch (LinkageError e) {
            System.out.print(prefix + ": " + e.getClass().getSimpleName());
        }
        return new PhantomReference<>(loader, null);
    }

    /** The class library caches method types and forms softly, so this also runs out of memory. */
    static boolean dies(Reference<?> loader, int rounds) throws InterruptedException {
        for (int i = 0; i < rounds && !loader.refersTo(null); i++) {
            System.gc();
            Thread.sleep(5);
            if (i % 2 == 0) continue;
            try {
                holder = new byte[128 << 20];
            } catch (OutOfMemoryError expected) {
            }
        }
        return loader.refersTo(null);
    }

    static void check(String prefix, Use use) throws Exception {
        System.out.println(", unloaded=" + dies(use(prefix, use), 30));
    }

    static int sum(Shape shape) {
        int sum = 0;
        for (int i = 0; i < 200_000; i++) sum += shape.sides();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        // Each is for a while the only implementation of Shape.
        for (int i = 0; i < 3; i++) check("Triangle", loader -> sum((Shape) loader.create()));
        System.out.println("after them: " + sum(new Shape() {}));

        check("Lambdas", Loader::call);
        check("Broken", Loader::create);
        check("Constrained", Loader::call);
        check("Token", loader -> loader.create() instanceof Token);
        check("Proxy", loader -> ((Shape) Proxy.newProxyInstance(loader, new Class<?>[] {Shape.class}, (_, _, _) -> 5)).sides());
        check("Rejected", loader -> loader.define(ClassFile.of().build(ClassDesc.of("Rejected"), c -> c.withSuperclass(CD_String))));

        Reference<Loader> traced = use("Thrower", loader -> holder = loader.call());
        System.out.print(", kept by a trace=" + !dies(traced, 3) + " " + ((Throwable) holder).getStackTrace()[0].getClassName());
        holder = null;
        System.out.println(", unloaded=" + dies(traced, 30));

        Reference<Loader> revived = use("Revenant", loader -> loader.create() != null);
        while (holder == null) dies(revived, 1);
        System.out.print(", kept by resurrection=" + !dies(revived, 3) + " " + holder);
        holder = null;
        System.out.println(", unloaded=" + dies(revived, 30));
    }
}

// Threads race to load, link and initialise the same classes, and each class is defined and initialised once.
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import module java.base;

public class ParallelLoading {
    static final int CLASSES = 24;
    static final int THREADS = 6;
    static final MethodTypeDesc GIVES_INT = MethodTypeDesc.of(CD_int);
    static final List<byte[]> FILES = IntStream.range(0, CLASSES).mapToObj(ParallelLoading::generate).toList();
    public static final AtomicInteger INITIALIZED = new AtomicInteger();

    /** Class n extends class n / 2, and its `depth()` is one more than that of class n - 1. */
    static byte[] generate(int n) {
        ClassDesc counter = ClassDesc.of(AtomicInteger.class.getName());
        return ClassFile.of().build(ClassDesc.of("C" + n), c -> c.withFlags(ACC_PUBLIC)
                .withSuperclass(n == 0 ? CD_Object : ClassDesc.of("C" + n / 2))
                .withMethodBody(CLASS_INIT_NAME, MTD_void, ACC_STATIC, b -> b
                        .getstatic(ClassDesc.of("ParallelLoading"), "INITIALIZED", counter)
                        .invokevirtual(counter, "incrementAndGet", GIVES_INT).return_())
                .withMethodBody("depth", GIVES_INT, ACC_PUBLIC | ACC_STATIC, b -> {
                    if (n == 0) b.iconst_0();
                    else b.invokestatic(ClassDesc.of("C" + (n - 1)), "depth", GIVES_INT).iconst_1().iadd();
                    b.ireturn();
                }));
    }

    static byte[] fileOf(String name) {
        return FILES.get(Integer.parseInt(name.substring(1)));
    }

    /** Takes no lock of its own: it relies on the VM's holding its monitor. */
    static class Serial extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("C")) return super.loadClass(name, resolve);
            if (!Thread.holdsLock(this)) throw new AssertionError("the loader is not locked");
            Thread.yield();
            return defineClass(name, fileOf(name), 0, fileOf(name).length);
        }
    }

    static class Parallel extends ClassLoader {
        static {
            registerAsParallelCapable();
        }

        @Override
        protected Class<?> findClass(String name) {
            if (Thread.holdsLock(this)) throw new AssertionError("the loader is locked");
            Thread.yield();
            return defineClass(name, fileOf(name), 0, fileOf(name).length);
        }
    }

    /** Defines without any lock, and takes the winner's class when it loses. */
    static class Optimistic extends ClassLoader {
        static {
            registerAsParallelCapable();
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("C")) return super.loadClass(name, resolve);
            try {
                Thread.yield();
                return defineClass(name, fileOf(name), 0, fileOf(name).length);
            } catch (LinkageError duplicate) {
                return Objects.requireNonNull(findLoadedClass(name));
            }
        }
    }

    static void race(ExecutorService threads, Supplier<ClassLoader> loaders) throws Exception {
        INITIALIZED.set(0);
        long depths = 0;
        for (int round = 0; round < 40; round++) {
            ClassLoader loader = loaders.get();
            CyclicBarrier start = new CyclicBarrier(THREADS);
            List<Callable<Integer>> tasks = IntStream.range(0, THREADS).<Callable<Integer>>mapToObj(thread -> () -> {
                start.await();
                return (Integer) Class.forName("C" + (CLASSES - 1 - thread / 2), true, loader).getMethod("depth").invoke(null);
            }).toList();
            for (Future<Integer> depth : threads.invokeAll(tasks)) depths += depth.get();
        }
        System.out.println(loaders.get().getClass().getSimpleName() + ": " + INITIALIZED + " initialised, depths " + depths);
    }

    public static void main(String[] args) throws Exception {
        for (ThreadFactory factory : List.of(Thread.ofPlatform().factory(), Thread.ofVirtual().factory())) {
            try (ExecutorService threads = Executors.newFixedThreadPool(THREADS, factory)) {
                race(threads, Serial::new);
                race(threads, Parallel::new);
                race(threads, Optimistic::new);
            }
        }
    }
}

// Values that look constant to a compiler, and are not: the finals of old class files, a flag that is spun on,
// a call site's target, and the state of an arena that another thread closes.
// flags: -Xmx64m
import static java.lang.constant.ConstantDescs.*;

import module java.base;

public class ChangingValues {
    static final int ACC_PUBLIC_FINAL = ClassFile.ACC_PUBLIC | ClassFile.ACC_FINAL;
    static boolean stop;
    static Object garbage;

    /** A class of Java 8 whose `getAsInt` reads a final field, which its `run` adds one to. */
    static byte[] counter(boolean isStatic) {
        ClassDesc self = ClassDesc.of("Counter");
        Consumer<CodeBuilder> read = isStatic ? b -> b.getstatic(self, "n", CD_int) : b -> b.aload(0).getfield(self, "n", CD_int);
        return ClassFile.of().build(self, c -> c.withVersion(52, 0).withFlags(ACC_PUBLIC_FINAL)
                .withInterfaceSymbols(ClassDesc.of("java.lang.Runnable"), ClassDesc.of("java.util.function.IntSupplier"))
                .withField("n", CD_int, ACC_PUBLIC_FINAL | (isStatic ? ClassFile.ACC_STATIC : 0))
                .withMethodBody("<init>", MTD_void, ClassFile.ACC_PUBLIC,
                        b -> b.aload(0).invokespecial(CD_Object, "<init>", MTD_void).return_())
                .withMethodBody("getAsInt", MethodTypeDesc.of(CD_int), ClassFile.ACC_PUBLIC, read.andThen(CodeBuilder::ireturn))
                .withMethodBody("run", MTD_void, ClassFile.ACC_PUBLIC, b -> {
                    read.accept(b.aload(0));
                    b.iconst_1().iadd();
                    (isStatic ? b.putstatic(self, "n", CD_int) : b.putfield(self, "n", CD_int)).return_();
                }));
    }

    static Object newCounter(boolean isStatic) {
        try {
            Class<?> hidden = MethodHandles.lookup().defineHiddenClass(counter(isStatic), true).lookupClass();
            return hidden.getConstructor().newInstance();
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static final Object STATIC = newCounter(true), INSTANCE = newCounter(false);

    static int readBoth() {
        return ((IntSupplier) STATIC).getAsInt() * 1000 + ((IntSupplier) INSTANCE).getAsInt();
    }

    static void oldFinals() {
        long sum = 0;
        for (int round = 0; round < 20; round++) {
            for (int i = 0; i < 200_000; i++) sum += readBoth();
            ((Runnable) STATIC).run();
            ((Runnable) INSTANCE).run();
        }
        System.out.println("old finals: " + sum);
    }

    static void stops(String name, Runnable loop, Runnable stopper) throws InterruptedException {
        Thread thread = Thread.ofPlatform().daemon().start(loop);
        Thread.sleep(400);
        stopper.run();
        System.out.println(name + " ends the loop: " + thread.join(Duration.ofSeconds(20)));
    }

    static final MethodHandle FIRST = MethodHandles.constant(int.class, 1);
    static final MutableCallSite SITE = new MutableCallSite(FIRST);

    static void write(MemorySegment segment, long turns) {
        for (long i = 0; i < turns; i++) segment.set(ValueLayout.JAVA_LONG, (i & 0xfffff) * 8, i);
    }

    public static void main(String[] args) throws Exception {
        oldFinals();
        stops("a plain flag", () -> { while (!stop) Thread.onSpinWait(); }, () -> stop = true);
        stops("a new target", () -> { while (SITE.getTarget() == FIRST) {} }, () -> {
            SITE.setTarget(MethodHandles.constant(int.class, 2));
            MutableCallSite.syncAll(new MutableCallSite[] {SITE});
        });
        for (int round = 0; round < 2; round++) {
            Arena arena = Arena.ofShared();
            MemorySegment segment = arena.allocate(64 << 20);
            for (int i = 0; i < 20_000; i++) write(segment, 100);
            stops("closing", () -> {
                try {
                    write(segment, Long.MAX_VALUE);
                } catch (IllegalStateException closed) {
                    System.out.println(closed.getMessage());
                }
            }, arena::close);
        }
    }
}

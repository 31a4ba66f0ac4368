// Hierarchies 10,000 deep work, and one that is loaded by recursion ends in StackOverflowError, not a crash.
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import module java.base;

public class DeepHierarchy {
    static final int DEPTH = 10_000;
    static final MethodTypeDesc GIVES_INT = MethodTypeDesc.of(CD_int);
    static final ClassDesc SUPPLIER = ClassDesc.of(IntSupplier.class.getName());

    /** Class `Cn` extends `Cn-1`, and interface `In` extends `In-1`. Every thousandth overrides `getAsInt`. */
    static class Loader extends ClassLoader {
        @Override
        protected Class<?> findClass(String name) {
            int n = Integer.parseInt(name.substring(1));
            ClassDesc parent = ClassDesc.of(name.substring(0, 1) + Math.max(0, n - 1));
            byte[] bytes = ClassFile.of().build(ClassDesc.of(name), c -> {
                if (name.startsWith("I")) {
                    c.withFlags(ACC_PUBLIC | ACC_INTERFACE | ACC_ABSTRACT).withInterfaceSymbols(n == 0 ? SUPPLIER : parent);
                } else {
                    ClassDesc superclass = name.startsWith("C") && n > 0 ? parent : CD_Object;
                    c.withFlags(ACC_PUBLIC).withSuperclass(superclass).withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                            b -> b.aload(0).invokespecial(superclass, INIT_NAME, MTD_void).return_());
                    if (name.startsWith("X")) c.withInterfaceSymbols(ClassDesc.of("I" + n));
                    else if (n == 0) c.withInterfaceSymbols(SUPPLIER);
                }
                if (n % 1000 == 0) c.withMethodBody("getAsInt", GIVES_INT, ACC_PUBLIC, b -> b.loadConstant(n).ireturn());
            });
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    static void check(String chain, String leaf, int depth) throws Exception {
        Loader loader = new Loader();
        for (int n = 0; n < depth; n++) Class.forName(chain + n, true, loader);
        Class<?> last = loader.loadClass(leaf + (depth - 1));
        Class<?> middle = loader.loadClass(chain + depth / 2);
        IntSupplier instance = (IntSupplier) last.getConstructor().newInstance();
        System.out.println(last.getName() + ": " + instance.getAsInt() + " " + middle.isInstance(instance) + " "
                + last.isAssignableFrom(middle) + " " + loader.loadClass(chain + 20).arrayType().isInstance(Array.newInstance(last, 0)));
    }

    public static void main(String[] args) throws Exception {
        FutureTask<?> deep = new FutureTask<>(() -> {
            check("C", "C", DEPTH);
            check("I", "X", DEPTH / 5);
            return null;
        });
        new Thread(null, deep, "deep", 256 << 20).start();
        deep.get();
        try {
            new Loader().loadClass("C" + DEPTH * 10);
        } catch (StackOverflowError e) {
            System.out.println("loading by recursion overflows");
        }
    }
}

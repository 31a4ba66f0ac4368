// The corners of java.lang.invoke in which the VM decides: kinds of member, failed lookups, and hidden classes.
import static java.lang.constant.ConstantDescs.*;
import static java.lang.invoke.MethodType.methodType;

import module java.base;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodHandles.Lookup.ClassOption;

public class Lookups {
    static final Lookup LOOKUP = MethodHandles.lookup();
    static final MethodType TEXT = methodType(String.class);
    private static String secret = "secret";

    interface Named {
        int LIMIT = Integer.parseInt("7");
        default String name() { return own(); }
        private String own() { return "default"; }
        static String tool() { return "tool"; }
        String title();
    }
    abstract static class Base implements Named {
        final String fixed() { return "fixed"; }
        public String toString() { return "base"; }
    }
    static class Leaf extends Base {
        final int size = 1;
        static volatile char mark;
        public String title() { return "leaf"; }
        public String toString() { return "leaf"; }
        static Lookup lookup() { return MethodHandles.lookup(); }
    }
    record Point(int x) {}
    static class Lazy {
        static int value = 5;
        static { System.out.print("[initialised] "); }
    }
    static class Failing {
        static { if (true) throw new IllegalStateException("no"); }
        static void run() {}
    }

    interface Probe {
        Object get() throws Throwable;
    }

    static void show(String what, Probe probe) {
        Object result;
        try {
            result = probe.get();
        } catch (Throwable e) {
            result = e + (e.getCause() == null ? "" : " <- " + e.getCause().getClass().getName());
        }
        System.out.println(what + ": " + String.valueOf(result).replaceAll("([/+.@])(0x)?\\p{XDigit}{6,}", "$1ID"));
    }

    static void call(String what, Probe finder, Object... arguments) {
        show(what, () -> {
            MethodHandle handle = (MethodHandle) finder.get();
            return LOOKUP.revealDirect(handle) + " -> " + handle.invokeWithArguments(arguments);
        });
    }

    static void members() {
        Leaf leaf = new Leaf();
        call("default through a class", () -> LOOKUP.findVirtual(Leaf.class, "name", TEXT), leaf);
        call("abstract through a class", () -> LOOKUP.findVirtual(Base.class, "title", TEXT), leaf);
        call("interface", () -> LOOKUP.findVirtual(Named.class, "title", TEXT), leaf);
        call("Object's through an interface", () -> LOOKUP.findVirtual(Named.class, "toString", TEXT), leaf);
        call("private of an interface", () -> LOOKUP.findVirtual(Named.class, "own", TEXT), leaf);
        call("static of an interface", () -> LOOKUP.findStatic(Named.class, "tool", TEXT));
        call("final", () -> LOOKUP.findVirtual(Leaf.class, "fixed", TEXT), leaf);
        call("reflected default", () -> LOOKUP.unreflect(Leaf.class.getMethod("name")), leaf);
        call("constructor", () -> LOOKUP.findConstructor(Point.class, methodType(void.class, int.class)), 2);
        call("interface's field", () -> LOOKUP.findStaticGetter(Leaf.class, "LIMIT", int.class));
        call("static setter", () -> LOOKUP.findStaticSetter(Leaf.class, "mark", char.class), 'x');
        call("reflected getter", () -> LOOKUP.unreflectGetter(Leaf.class.getDeclaredField("mark")));
        call("lazy getter", () -> LOOKUP.findStaticGetter(Lazy.class, "value", int.class));
        call("caller-sensitive", () -> LOOKUP.findStatic(MethodHandles.class, "lookup", methodType(Lookup.class)));
        show("special", () -> Leaf.lookup().findSpecial(Base.class, "toString", TEXT, Leaf.class).invoke(leaf));
        show("array clone", () -> LOOKUP.findVirtual(int[].class, "clone", methodType(Object.class)).invoke(new int[2]).getClass());
        show("reflected back", () -> MethodHandles.reflectAs(Method.class, LOOKUP.findVirtual(Leaf.class, "name", TEXT)));
        show("handle to invoke", () -> LOOKUP.findVirtual(MethodHandle.class, "invoke", TEXT).invoke(MethodHandles.constant(String.class, "in")));
    }

    static void failures() {
        show("missing method", () -> LOOKUP.findVirtual(Leaf.class, "absent", TEXT));
        show("missing field", () -> LOOKUP.findGetter(Leaf.class, "size", long.class));
        show("missing constructor", () -> LOOKUP.findConstructor(Point.class, methodType(void.class, long.class)));
        show("static not inherited", () -> LOOKUP.findStatic(Leaf.class, "tool", TEXT));
        show("virtual as static", () -> LOOKUP.findStatic(Leaf.class, "title", TEXT));
        show("static as virtual", () -> LOOKUP.findVirtual(Named.class, "tool", TEXT));
        show("instance field as static", () -> LOOKUP.findStaticGetter(Leaf.class, "size", int.class));
        show("abstract as special", () -> Leaf.lookup().findSpecial(Base.class, "title", TEXT, Leaf.class));
        show("private of another", () -> LOOKUP.findVirtual(String.class, "isLatin1", methodType(boolean.class)));
        show("final setter", () -> LOOKUP.findSetter(Leaf.class, "size", int.class));
        show("record setter", () -> {
            Field x = Point.class.getDeclaredField("x");
            x.setAccessible(true);
            return LOOKUP.unreflectSetter(x);
        });
        show("primitive", () -> LOOKUP.findVirtual(int.class, "toString", TEXT));
        show("abstract constructor", () -> LOOKUP.findConstructor(Base.class, methodType(void.class)).invoke());
        show("null receiver", () -> LOOKUP.findVirtual(Leaf.class, "fixed", TEXT).invoke((Leaf) null) == null);
        show("failing initialiser", () -> LOOKUP.findStatic(Failing.class, "run", methodType(void.class)).invoke());
        show("and again", () -> LOOKUP.findStatic(Failing.class, "run", methodType(void.class)).invoke());
        show("invoked reflectively", () -> MethodHandle.class.getMethod("invoke", Object[].class).invoke(MethodHandles.zero(int.class), (Object) null));
    }

    static Lookup hide(String name, Consumer<ClassBuilder> contents, ClassOption... options) throws Exception {
        return LOOKUP.defineHiddenClass(ClassFile.of().build(ClassDesc.of(name), contents), true, options);
    }

    static Object runHidden(Consumer<CodeBuilder> body, ClassOption... options) throws Throwable {
        Lookup hidden = hide("Ghost", c -> c.withMethodBody("run", MethodTypeDesc.of(CD_Object), ClassFile.ACC_STATIC,
                body.andThen(CodeBuilder::areturn)), options);
        return hidden.findStatic(hidden.lookupClass(), "run", methodType(Object.class)).invoke();
    }

    static void hiddenClasses() throws Exception {
        Class<?> ghost = hide("Ghost", _ -> {}).lookupClass();
        ClassDesc self = ClassDesc.of("Ghost"), exception = ClassDesc.of("java.lang.Exception");
        show("names", () -> Arrays.asList(ghost.getName(), ghost.getSimpleName(), ghost.getCanonicalName(), ghost.descriptorString(),
                ghost.arrayType().getName(), ghost.arrayType().isHidden(), ghost.getNestHost(), ghost.getPackageName()));
        show("by its name", () -> Class.forName(ghost.getName()));
        show("by its stem", () -> Class.forName("Ghost"));
        show("itself", () -> runHidden(b -> b.ldc(self)));
        show("an array of itself", () -> runHidden(b -> b.iconst_1().anewarray(self).invokevirtual(CD_Object, "getClass", MethodTypeDesc.of(CD_Class))));
        show("in a descriptor", () -> runHidden(b -> b.ldc(MethodTypeDesc.of(self))));
        show("nestmate", () -> runHidden(b -> b.getstatic(ClassDesc.of("Lookups"), "secret", CD_String), ClassOption.NESTMATE));
        show("stranger", () -> runHidden(b -> b.getstatic(ClassDesc.of("Lookups"), "secret", CD_String)));
        show("not in traces", () -> ((Throwable) runHidden(b -> b.new_(exception).dup().invokespecial(exception, INIT_NAME, MTD_void)))
                .getStackTrace()[0].getMethodName());
        show("its own superclass", () -> hide("Ghost", c -> c.withSuperclass(self)));
        show("host's members", () -> Stream.of(hide("Ghost", _ -> {}, ClassOption.NESTMATE).lookupClass().getNestMembers()).anyMatch(Class::isHidden));
        show("ordinary definition", () -> LOOKUP.defineClass(ClassFile.of().build(self, _ -> {})) == Class.forName("Ghost"));
    }

    public static void main(String[] args) throws Exception {
        members();
        failures();
        hiddenClasses();
    }
}

// What loading, resolution and selection say when they fail. People search for these words, and tools parse them.
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import module java.base;

public class LinkageMessages {
    static final ClassDesc HOST = ClassDesc.of("LinkageMessages$Host");
    static final ClassDesc TOKEN = ClassDesc.of("LinkageMessages$Token");
    static final ClassDesc SUBJECT = ClassDesc.of("Subject");
    static final ClassDesc LEFT = nested("Left"), RIGHT = nested("Right"), BLANK = nested("Blank");
    static final MethodTypeDesc TAKES_TOKEN = MethodTypeDesc.of(CD_void, TOKEN);

    public static class Host {
        public static final Object FIXED = new Object();
        public static Token token;
        public static int open;
        private static int secret;
        public int mine;
        public Host() {}
        private Host(int unused) {}
        static void packaged() {}
        protected static void guarded() {}
        public static void accept(Token token) {}
        public void take(Token token) {}
        public final void locked() {}
        public void instance() {}
    }
    public static class Token {}
    static class Hidden {}
    interface HiddenFace {}
    public interface Left { default void act() {} static void tool() {} }
    public interface Right { default void act() {} }
    public interface Blank { void act(); }
    public interface Taker { void take(Token token); }
    public abstract static class Partial { public abstract int size(String[] of, long limit); }

    static class Loader extends ClassLoader {
        final Map<String, byte[]> own = new HashMap<>();

        Loader() {
            super("own", LinkageMessages.class.getClassLoader());
        }

        Loader with(String name, Consumer<ClassBuilder> contents) {
            own.put(name, ClassFile.of().build(ClassDesc.of(name), c -> contents.accept(c.withFlags(ACC_PUBLIC))));
            return this;
        }

        Class<?> define(String as, String name) {
            return defineClass(as, own.get(name), 0, own.get(name).length);
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!own.containsKey(name)) return super.loadClass(name, resolve);
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : define(name, name);
        }
    }

    static ClassDesc nested(String name) {
        return ClassDesc.of("LinkageMessages$" + name);
    }

    static void report(String what, Callable<?> action) {
        Throwable problem = null;
        try {
            action.call();
        } catch (Throwable e) {
            problem = e instanceof InvocationTargetException ? e.getCause() : e;
        }
        String cause = problem == null || problem.getCause() == null ? "" : " <- " + problem.getCause();
        String words = (problem + cause).replaceAll("@(0x)?\\p{XDigit}+", "@ID");
        // HotSpot phrases the middle of a broken constraint in four ways.
        System.out.println(what + ": " + words.replaceAll("violation.* (have different Class objects) for.*type (\\S+).* \\(.*", "... $1 ... $2"));
    }

    static void derive(String what, Loader loader, Consumer<ClassBuilder> contents) {
        loader.with("Subject", contents).with("Loop", c -> c.withSuperclass(SUBJECT));
        report(what, () -> Class.forName("Subject", true, loader));
    }

    static void derive(String what, Consumer<ClassBuilder> contents) {
        derive(what, new Loader(), contents);
    }

    /** Runs the body in a class that extends `parent`, after `more` has added to it. */
    static void run(String what, Loader loader, ClassDesc parent, Consumer<ClassBuilder> more, Consumer<CodeBuilder> body) {
        loader.with("Subject", c -> more.accept(c.withSuperclass(parent)
                .withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                        b -> b.aload(0).invokespecial(parent, INIT_NAME, MTD_void).return_())
                .withMethodBody("test", MTD_void, ACC_PUBLIC | ACC_STATIC, body.andThen(CodeBuilder::return_))));
        report(what, () -> loader.loadClass("Subject").getMethod("test").invoke(null));
    }

    static void run(String what, Consumer<ClassBuilder> more, Consumer<CodeBuilder> body) {
        run(what, new Loader(), CD_Object, more, body);
    }

    static void run(String what, Consumer<CodeBuilder> body) {
        run(what, _ -> {}, body);
    }

    static CodeBuilder create(CodeBuilder b, ClassDesc type) {
        return b.new_(type).dup().invokespecial(type, INIT_NAME, MTD_void);
    }

    static Loader withOwnToken() {
        Loader loader = new Loader().with(Token.class.getName(), _ -> {});
        loader.define(null, Token.class.getName());
        return loader;
    }

    static void loading() {
        derive("missing superclass", c -> c.withSuperclass(ClassDesc.of("a.Missing")));
        derive("circular", c -> c.withSuperclass(ClassDesc.of("Loop")));
        derive("own superclass", c -> c.withSuperclass(SUBJECT));
        derive("final superclass", c -> c.withSuperclass(CD_String));
        derive("interface as superclass", c -> c.withSuperclass(LEFT));
        derive("class as interface", c -> c.withInterfaceSymbols(HOST));
        derive("inaccessible superclass", c -> c.withSuperclass(nested("Hidden")));
        derive("inaccessible interface", c -> c.withInterfaceSymbols(nested("HiddenFace")));
        derive("unexported superclass", c -> c.withSuperclass(ClassDesc.of("sun.nio.cs.StreamDecoder")));
        derive("unexported interface", c -> c.withInterfaceSymbols(ClassDesc.of("sun.nio.ch.DirectBuffer")));
        derive("final method", c -> c.withSuperclass(HOST).withMethodBody("locked", MTD_void, ACC_PUBLIC, CodeBuilder::return_));
        derive("future version", c -> c.withVersion(99, 0));
        derive("preview", c -> c.withVersion(latestMajorVersion(), PREVIEW_MINOR_VERSION));
        report("wrong name", () -> new Loader().with("a.Real", _ -> {}).define("b.Other", "a.Real"));
        report("defined twice", () -> withOwnToken().define(null, Token.class.getName()));
        for (String name : List.of("a.Missing", "[La.Missing;", "java/lang/String", "[V", "int", "")) {
            report("forName " + name, () -> Class.forName(name, false, null));
        }
    }

    static void resolution() {
        run("private field", b -> b.getstatic(HOST, "secret", CD_int));
        run("private constructor", b -> b.new_(HOST).iconst_0().invokespecial(HOST, INIT_NAME, MethodTypeDesc.of(CD_void, CD_int)));
        run("package method", b -> b.invokestatic(HOST, "packaged", MTD_void));
        run("protected method", b -> b.invokestatic(HOST, "guarded", MTD_void));
        run("inaccessible class", b -> b.ldc(nested("Hidden").arrayType()));
        run("unexported class", b -> b.ldc(ClassDesc.of("jdk.internal.misc.Unsafe")));
        run("final field", b -> b.aconst_null().putstatic(HOST, "FIXED", CD_Object));
        run("own final field", c -> c.withField("x", CD_int, ACC_STATIC | ACC_FINAL), b -> b.iconst_0().putstatic(SUBJECT, "x", CD_int));
        run("missing class", b -> b.ldc(ClassDesc.of("a.Missing")));
        run("missing element class", b -> b.ldc(ClassDesc.of("a.Missing").arrayType()));
        run("missing field", b -> b.getstatic(HOST, "open", CD_String.arrayType()));
        run("missing method", b -> b.iconst_0().invokestatic(HOST, "absent", MethodTypeDesc.of(CD_String, CD_int)));
        run("static field as instance", b -> create(b, HOST).getfield(HOST, "open", CD_int));
        run("instance field as static", b -> b.getstatic(HOST, "mine", CD_int));
        run("instance method as static", b -> b.invokestatic(HOST, "instance", MTD_void));
        run("static method as virtual", b -> create(b, HOST).aconst_null().invokevirtual(HOST, "accept", TAKES_TOKEN));
        run("static method as interface", b -> b.aconst_null().invokeinterface(LEFT, "tool", MTD_void));
        run("class as interface", b -> create(b, HOST).invokeinterface(HOST, "instance", MTD_void));
        run("interface as class", b -> b.aconst_null().invokevirtual(LEFT, "act", MTD_void));
        run("abstract class created", b -> b.new_(CD_Number));
    }

    static void selection() {
        Consumer<CodeBuilder> act = b -> create(b, SUBJECT).invokeinterface(BLANK, "act", MTD_void);
        MethodTypeDesc size = MethodTypeDesc.of(CD_int, CD_String.arrayType(), CD_long);
        run("interface not implemented", act);
        run("interface method not implemented", c -> c.withInterfaceSymbols(BLANK), act);
        run("abstract method not implemented", new Loader(), nested("Partial"), _ -> {},
                b -> create(b, SUBJECT).aconst_null().lconst_0().invokevirtual(nested("Partial"), "size", size));
        run("abstract method called directly", new Loader(), nested("Partial"), _ -> {},
                b -> create(b, SUBJECT).aconst_null().lconst_0().invokespecial(nested("Partial"), "size", size));
        run("conflicting defaults", c -> c.withInterfaceSymbols(LEFT, RIGHT),
                b -> create(b, SUBJECT).invokevirtual(SUBJECT, "act", MTD_void));
        run("implementation not public", c -> c.withInterfaceSymbols(BLANK).withMethodBody("act", MTD_void, 0, CodeBuilder::return_), act);
    }

    static void constraints() {
        Consumer<ClassBuilder> take = c -> c.withMethodBody("take", TAKES_TOKEN, ACC_PUBLIC, CodeBuilder::return_);
        Consumer<CodeBuilder> pass = b -> b.aconst_null().invokestatic(HOST, "accept", TAKES_TOKEN);
        run("constraint on a method", withOwnToken(), CD_Object, _ -> {}, pass);
        run("constraint on a field", withOwnToken(), CD_Object, _ -> {}, b -> b.getstatic(HOST, "token", TOKEN));
        derive("constraint on an override", withOwnToken(), take.andThen(c -> c.withSuperclass(HOST)));
        derive("constraint on an implementation", withOwnToken(), take.andThen(c -> c.withInterfaceSymbols(nested("Taker"))));
        Loader late = new Loader().with(Token.class.getName(), _ -> {});
        run("constraint imposed", late, CD_Object, _ -> {}, pass);
        report("constraint broken later", () -> late.define(null, Token.class.getName()));
    }

    public static void main(String[] args) {
        loading();
        resolution();
        selection();
        constraints();
    }
}

// flags: -javaagent:probe.jar=second
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeTransform;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.jar.JarFile;

/** What transformers are shown, in which order, and what their results may do. */
public class Transformers {
    static Instrumentation first = Probe.AGENTS.get(0), second = Probe.AGENTS.get(1);

    record Edit(String label, String wanted, UnaryOperator<byte[]> change) implements ClassFileTransformer {
        public byte[] transform(Module module, ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
            if (!wanted.equals(name)) return null;
            System.out.println("  %s gets %s in %s of %s, was %s, has domain %s".formatted(
                    label, name, module.getName(), loader == null ? null : loader.getName(), old, domain != null));
            return change.apply(file);
        }
    }

    public static void main(String[] arguments) throws Exception {
        // The transformers' own classes are loaded before any can be shown.
        new Edit("warm-up", "", file -> file).transform(Object.class.getModule(), null, "", null, null, null);
        order();
        reentry();
        bootClasses();
        nativePrefix();
        lists();
    }

    static Edit marking(char mark, String wanted) {
        return new Edit("" + mark, wanted, file -> {
            String text = new String(file, java.nio.charset.StandardCharsets.ISO_8859_1);
            String marks = text.substring(text.indexOf("marks:"), text.indexOf("marks:") + 12);
            return Probe.replace(file, marks, marks.replaceFirst("_", "" + mark));
        });
    }

    static void order() throws Exception {
        Edit early = marking('c', "Marked");
        first.addTransformer(early, true);
        second.addTransformer(marking('d', "Marked"), true);
        second.addTransformer(marking('b', "Marked"));
        first.addTransformer(new Edit("thrower", "Marked", _ -> { throw new Error(); }));
        first.addTransformer(marking('a', "Marked"));
        System.out.println("loaded " + Marked.marks());
        first.retransformClasses(Marked.class);
        System.out.println("retransformed " + Marked.marks());
        first.removeTransformer(early);
        first.retransformClasses(Marked.class);
        System.out.println("without c " + Marked.marks());
        first.redefineClasses(new ClassDefinition(Marked.class, Probe.replace(Probe.file("Marked"), "marks:_", "marks:R")));
        System.out.println("redefined " + Marked.marks());
        second.retransformClasses(Marked.class);
        System.out.println("retransformed " + Marked.marks());

        first.addTransformer(new Edit("vandal", "Ruined", _ -> new byte[] {1, 2, 3, 4, 5, 6, 7, 8}));
        try {
            Class.forName("Ruined");
        } catch (ClassFormatError e) {
            System.out.println("a bad result is a ClassFormatError");
        }
    }

    static void reentry() {
        first.addTransformer(new Edit("first", "Outer", _ -> { new Nested(); return null; }));
        first.addTransformer(new Edit("first", "Nested", _ -> null));
        second.addTransformer(new Edit("second", "Nested", _ -> null));
        new Outer();
    }

    static byte[] callingHook(byte[] file, String method) {
        CodeTransform prologue = new CodeTransform() {
            public void atStart(CodeBuilder code) {
                code.invokestatic(ClassDesc.of("hooks.Hook"), "count", ConstantDescs.MTD_void);
            }

            public void accept(CodeBuilder code, CodeElement element) {
                code.with(element);
            }
        };
        return ClassFile.of().transformClass(ClassFile.of().parse(file),
                ClassTransform.transformingMethodBodies(it -> it.methodName().equalsString(method), prologue));
    }

    static void bootClasses() throws Exception {
        first.appendToBootstrapClassLoaderSearch(new JarFile("hook.jar"));
        Class<?> hook = Class.forName("hooks.Hook");
        System.out.println("the hook's loader is " + hook.getClassLoader() + ", in " + hook.getPackage());
        first.addTransformer(new Edit("hooker", "java/util/Stack", file -> callingHook(file, "empty")));
        Edit live = new Edit("hooker", "java/lang/Boolean", file -> callingHook(file, "logicalXor"));
        first.addTransformer(live, true);
        first.retransformClasses(Boolean.class);
        new java.util.Stack<>().empty();
        Boolean.logicalXor(true, false);
        first.removeTransformer(live);
        first.retransformClasses(Boolean.class);
        Boolean.logicalXor(true, false);
        System.out.println("hooked calls: " + hook.getField("calls").get(null));
        System.out.println("java.base reads the agent: " + Object.class.getModule().canRead(Probe.class.getModule()));
    }

    static void nativePrefix() {
        System.loadLibrary("Callers");
        Edit wrapper = new Edit("wrapper", "Wrapped", _ -> Probe.replace(Probe.file("Wrapper"), "Wrapper", "Wrapped"));
        first.addTransformer(wrapper);
        first.setNativeMethodPrefix(wrapper, "inner_");
        System.out.println("a wrapped native answers " + Wrapped.answer());
    }

    static void lists() {
        Runnable lambda = () -> {};
        List<Class<?>> wanted = List.of(Marked.class, Marked[][].class, String.class, int[].class, int.class, lambda.getClass(), java.util.Stack.class);
        for (Class<?>[] classes : List.<Class<?>[]>of(first.getAllLoadedClasses(),
                first.getInitiatedClasses(Marked.class.getClassLoader()), first.getInitiatedClasses(null))) {
            List<Integer> counts = new ArrayList<>();
            for (Class<?> one : wanted) {
                counts.add((int) List.of(classes).stream().filter(it -> it.getName().equals(one.getName())).count());
            }
            System.out.println("listed " + counts);
        }
        long empty = first.getObjectSize(new long[0]);
        System.out.println("sizes " + (first.getObjectSize(new long[100]) - empty) + " " + (first.getObjectSize(new Object()) <= empty));
    }
}

class Marked { static String marks() { return "marks:______"; } }
class Ruined {}
class Outer {}
class Nested {}
class Wrapped { static native int answer(); }
class Wrapper { static native int inner_answer(); static int answer() { return inner_answer() + 1; } }

// Dynamic constants and call sites: each is linked once, racing threads agree, and a failure is remembered.
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import module java.base;
import java.lang.invoke.MethodHandles.Lookup;

public class DynamicConstants {
    static final ClassDesc SELF = ClassDesc.of("DynamicConstants");
    static final DirectMethodHandleDesc CONSTANT = ofConstantBootstrap(SELF, "constant", CD_Object, CD_Object.arrayType());
    static final DirectMethodHandleDesc SITE = ofCallsiteBootstrap(SELF, "site", CD_Object);
    static final AtomicInteger LINKED = new AtomicInteger();
    static final CyclicBarrier RACE = new CyclicBarrier(4);

    static Object constant(Lookup lookup, String name, Class<?> type, Object... arguments) throws Exception {
        LINKED.incrementAndGet();
        return switch (name) {
            case "first" -> arguments[0];
            case "all" -> Arrays.deepToString(arguments);
            case "nothing" -> null;
            case "array" -> new int[] {1, 2};
            case "character" -> 'x';
            case "truth" -> true;
            case "race" -> List.of(RACE.await());
            case "exception" -> throw new IOException("checked");
            case "linkage" -> throw new NoSuchFieldError("from the bootstrap method");
            default -> throw new AssertionError(name);
        };
    }

    static Object site(Lookup lookup, String name, MethodType type) throws Exception {
        int number = LINKED.incrementAndGet();
        return switch (name) {
            case "number" -> new ConstantCallSite(MethodHandles.constant(Object.class, number));
            case "race" -> new ConstantCallSite(MethodHandles.constant(Object.class, RACE.await()));
            case "mistyped" -> new ConstantCallSite(MethodHandles.constant(int.class, 0));
            case "nothing" -> null;
            default -> throw new IOException("checked");
        };
    }

    static MethodHandle compile(ClassDesc result, Consumer<CodeBuilder> body) throws Exception {
        byte[] bytes = ClassFile.of().build(ClassDesc.of("Subject"), c -> c.withMethodBody("get",
                MethodTypeDesc.of(result), ACC_STATIC, body.andThen(b -> b.return_(TypeKind.from(result)))));
        Lookup lookup = MethodHandles.lookup().defineHiddenClass(bytes, true);
        LINKED.set(0);
        return lookup.findStatic(lookup.lookupClass(), "get", MethodType.methodType(result.resolveConstantDesc(lookup)));
    }

    static String outcome(MethodHandle handle) {
        try {
            return String.valueOf(handle.invoke());
        } catch (Throwable e) {
            return e.getClass().getSimpleName() + (e.getCause() == null ? "" : " from " + e.getCause().getClass().getSimpleName());
        }
    }

    static void show(String what, MethodHandle handle) {
        System.out.println(what + ": " + outcome(handle) + ", " + outcome(handle).split(" from ")[0] + ", linked " + LINKED);
    }

    static DynamicConstantDesc<?> constant(String name, ClassDesc type, ConstantDesc... arguments) {
        return DynamicConstantDesc.ofNamed(CONSTANT, name, type, arguments);
    }

    static void load(String name, ClassDesc type, ConstantDesc... arguments) throws Exception {
        show(name + " " + type.displayName(), compile(type, b -> b.ldc(constant(name, type, arguments))));
    }

    static CodeBuilder call(CodeBuilder b, String name) {
        return b.invokedynamic(DynamicCallSiteDesc.of(SITE, name, MethodTypeDesc.of(CD_Object)));
    }

    static void race(String what, MethodHandle handle) throws Exception {
        try (ExecutorService threads = Executors.newFixedThreadPool(4)) {
            Set<Object> seen = new HashSet<>();
            for (Future<Object> result : threads.invokeAll(Collections.nCopies(4, () -> outcome(handle)))) seen.add(result.get());
            System.out.println(what + ": " + seen.size() + " result, linked " + LINKED);
        }
    }

    public static void main(String[] args) throws Exception {
        load("first", CD_int, -7);
        load("first", CD_long, Long.MIN_VALUE);
        load("first", CD_float, 1.5f);
        load("first", CD_double, -0.0);
        load("first", CD_String, 7);
        load("character", CD_char);
        load("truth", CD_boolean);
        load("nothing", CD_String);
        load("nothing", CD_int);
        load("all", CD_String, 1, 2L, 3f, 4d, "five", CD_List, MTD_void, MethodHandleDesc.ofConstructor(CD_Object));
        load("all", CD_String, constant("character", CD_char), constant("truth", CD_boolean), constant("nothing", CD_Object));
        load("all", CD_String, constant("array", CD_Object));
        load("all", CD_String, constant("nothing", CD_Object));
        load("all", CD_String, ClassDesc.of("Missing"));
        load("all", CD_String, MethodHandleDesc.ofField(DirectMethodHandleDesc.Kind.STATIC_GETTER, SELF, "absent", CD_int));
        load("exception", CD_Object);
        load("linkage", CD_Object);
        load("other", CD_Object);
        race("racing constant", compile(CD_Object, b -> b.ldc(constant("race", CD_Object))));

        show("two instructions, one constant", compile(CD_Object, b -> call(call(b, "number").pop(), "number")));
        for (String name : List.of("mistyped", "nothing", "exception")) show(name + " site", compile(CD_Object, b -> call(b, name)));
        race("racing site", compile(CD_Object, b -> call(b, "race")));
    }
}

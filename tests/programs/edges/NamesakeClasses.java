// Two loaders mean different classes by one name, and a plugin cannot see the superclass that two API
// classes share. Both verifiers must go by the classes, in code with stack maps and in code without.
import java.lang.classfile.*;
import java.lang.constant.*;
import java.util.*;
import java.util.function.Consumer;

import static java.lang.constant.ConstantDescs.*;

public class NamesakeClasses {
    static final ClassDesc SHARED = ClassDesc.of("api.Shared"), HIDDEN = ClassDesc.of("api.Hidden");
    static final ClassDesc LEFT = ClassDesc.of("api.Left"), RIGHT = ClassDesc.of("api.Right");
    static final ClassDesc PLUGIN = ClassDesc.of("Plugin"), THROWABLE = ClassDesc.of("java.lang.Throwable");

    static class Loader extends ClassLoader {
        final Map<String, Class<?>> imports = new HashMap<>();

        Loader() { super(null); }

        Class<?> define(ClassDesc name, ClassDesc parent, int version, Consumer<ClassBuilder> members) {
            byte[] bytes = ClassFile.of(ClassFile.StackMapsOption.DROP_STACK_MAPS).build(name, builder ->
                members.accept(builder.withVersion(version, 0).withFlags(ClassFile.ACC_PUBLIC).withSuperclass(parent)));
            return defineClass(null, bytes, 0, bytes.length);
        }

        @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (imports.containsKey(name)) return imports.get(name);
            throw new ClassNotFoundException(name);
        }
    }

    static final Loader API = new Loader();

    static void verify(String label, int version, ClassDesc parent, MethodTypeDesc type, Consumer<CodeBuilder> code)
            throws Exception {
        Loader plugin = new Loader();
        for (String name : List.of("api.Left", "api.Right")) plugin.imports.put(name, API.loadClass(name));
        plugin.define(SHARED, CD_Object, version, members -> {});
        plugin.define(PLUGIN, parent, version, members -> members.withMethodBody("f", type, ClassFile.ACC_STATIC, code));
        try {
            Class.forName("Plugin", true, plugin);
            System.out.println(version + " " + label + ": verified");
        } catch (LinkageError e) { System.out.println(version + " " + label + ": " + e.getClass().getSimpleName()); }
    }

    static void either(CodeBuilder code) {
        code.iload(0).ifThenElse(left -> left.aload(1), right -> right.aload(2)).areturn();
    }

    public static void main(String[] args) throws Exception {
        API.define(SHARED, ClassDesc.of("java.lang.Exception"), 52, members -> {});
        API.define(HIDDEN, SHARED, 52, members -> members.withField("guarded", CD_int, ClassFile.ACC_PROTECTED));
        for (ClassDesc name : List.of(LEFT, RIGHT)) API.define(name, HIDDEN, 52, members -> {});

        for (int version : new int[] {49, 52}) {
            for (ClassDesc result : List.of(THROWABLE, SHARED, HIDDEN)) {
                verify("Left as " + result.displayName(), version, CD_Object, MethodTypeDesc.of(result, LEFT),
                    code -> code.aload(0).areturn());
            }
            verify("Left[] as Shared[]", version, CD_Object, MethodTypeDesc.of(SHARED.arrayType(), LEFT.arrayType()),
                code -> code.aload(0).areturn());
            for (ClassDesc object : List.of(PLUGIN, LEFT)) {
                verify("protected field of " + object.displayName(), version, LEFT, MethodTypeDesc.of(CD_int, object),
                    code -> code.aload(0).getfield(LEFT, "guarded", CD_int).ireturn());
            }
        }
        for (ClassDesc result : List.of(THROWABLE, SHARED, LEFT)) {
            verify("Left or Right as " + result.displayName(), 49, CD_Object, MethodTypeDesc.of(result, CD_int, LEFT, RIGHT),
                NamesakeClasses::either);
        }
        verify("Left or Shared as Shared", 49, CD_Object, MethodTypeDesc.of(SHARED, CD_int, LEFT, SHARED),
            NamesakeClasses::either);
    }
}

// Modules defined at run time control access, gain edges as they run, and go away with their loader.
// flags: -Xmx64m
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import module java.base;

public class ModuleLayers {
    static final ClassDesc SECRET = ClassDesc.of("inner.Secret");
    static final Map<String, byte[]> CLASSES = Map.of(
            "inner.Secret", ClassFile.of().build(SECRET, c -> c.withFlags(ACC_PUBLIC)),
            "user.First", user("user.First"), "user.Second", user("user.Second"), "user.Third", user("user.Third"));

    static byte[] user(String name) {
        return ClassFile.of().build(ClassDesc.of(name), c -> c.withFlags(ACC_PUBLIC).withMethodBody("get",
                MethodTypeDesc.of(CD_Class), ACC_PUBLIC | ACC_STATIC, b -> b.ldc(SECRET).areturn()));
    }

    static class Loader extends ClassLoader {
        final ModuleLayer.Controller controller;

        Loader() {
            super("layer", null);
            Set<ModuleReference> modules = Set.of(
                    reference(ModuleDescriptor.newModule("library").version("1.2").packages(Set.of("inner"))),
                    reference(ModuleDescriptor.newModule("client").exports("user")));
            ModuleFinder finder = new ModuleFinder() {
                public Optional<ModuleReference> find(String name) {
                    return modules.stream().filter(module -> module.descriptor().name().equals(name)).findAny();
                }
                public Set<ModuleReference> findAll() { return modules; }
            };
            var graph = ModuleLayer.boot().configuration().resolve(finder, ModuleFinder.of(), Set.of("library", "client"));
            controller = ModuleLayer.defineModules(graph, List.of(ModuleLayer.boot()), _ -> this);
        }

        static ModuleReference reference(ModuleDescriptor.Builder module) {
            return new ModuleReference(module.build(), null) {
                public ModuleReader open() { throw new UnsupportedOperationException(); }
            };
        }

        @Override
        protected Class<?> findClass(String name) {
            return defineClass(name, CLASSES.get(name), 0, CLASSES.get(name).length);
        }

        Module module(String name) {
            return controller.layer().findModule(name).orElseThrow();
        }

        String use(String user) throws Exception {
            try {
                return ((Class<?>) loadClass(user).getMethod("get").invoke(null)).getModule().toString();
            } catch (InvocationTargetException e) {
                return e.getCause().toString();
            }
        }
    }

    static Reference<Loader> exercise(Consumer<String> report) throws Exception {
        Loader loader = new Loader();
        report.accept(loader.use("user.First"));
        loader.controller.addReads(loader.module("client"), loader.module("library"));
        report.accept(loader.use("user.Second"));
        loader.controller.addExports(loader.module("library"), "inner", loader.module("client"));
        report.accept(loader.use("user.Third"));
        report.accept("remembered: " + loader.use("user.First"));
        return new WeakReference<>(loader);
    }

    public static void main(String[] args) throws Exception {
        Reference<Loader> first = exercise(System.out::println);
        for (int i = 0; i < 1_000; i++) exercise(_ -> {});
        for (int i = 0; i < 30 && !first.refersTo(null); i++) System.gc();
        System.out.println("unloaded: " + first.refersTo(null));
    }
}

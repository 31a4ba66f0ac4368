// Resolution and selection (JVMS 5.4.3, 5.4.5, 5.4.6) in random hierarchies that javac would refuse. Half mix every
// kind of access over two packages, and half mix every kind of interface method. The argument is their number.
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import module java.base;

public class Selection {
    static final MethodTypeDesc NAMES = MethodTypeDesc.of(CD_String);
    static final int ABSENT = -1, INTERFACES = 4, CLASSES = 5;
    static final int[] IN_INTERFACE = {ABSENT, ABSENT, ACC_PUBLIC, ACC_PUBLIC, ACC_PUBLIC | ACC_ABSTRACT, ACC_PUBLIC | ACC_STATIC, ACC_PRIVATE};
    static final int[] BESIDE_INTERFACES = {ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ACC_PUBLIC, ACC_PUBLIC | ACC_ABSTRACT};
    static final int[] IN_CLASS = {ABSENT, ACC_PUBLIC, 0, 0, 0, ACC_PROTECTED, ACC_PUBLIC | ACC_ABSTRACT, ACC_PRIVATE, ACC_PUBLIC | ACC_STATIC};

    /** Interfaces and then a chain of classes. Each has a method `call` that invokes `m` on its own type. */
    static class Hierarchy extends ClassLoader {
        final List<Class<?>> types = new ArrayList<>();

        Hierarchy(Random random, boolean withInterfaces) {
            for (int n = 0; n < INTERFACES + CLASSES; n++) {
                boolean isInterface = n < INTERFACES;
                ClassDesc self = ClassDesc.of(random.nextBoolean() ? "p" : "q", "" + (char) ((isInterface ? 'a' : 'A') + n));
                ClassDesc parent = n <= INTERFACES ? CD_Object : ClassDesc.of(types.getLast().getName());
                List<ClassDesc> interfaces = types.stream().limit(INTERFACES).filter(_ -> withInterfaces && random.nextInt(4) == 0)
                        .map(type -> ClassDesc.of(type.getName())).toList();
                int[] choices = isInterface ? IN_INTERFACE : withInterfaces ? BESIDE_INTERFACES : IN_CLASS;
                int flags = choices[random.nextInt(choices.length)];
                byte[] bytes = ClassFile.of().build(self, c -> {
                    c.withFlags(ACC_PUBLIC | (isInterface ? ACC_INTERFACE | ACC_ABSTRACT : 0)).withSuperclass(parent).withInterfaceSymbols(interfaces);
                    if (!isInterface) c.withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC, b -> b.aload(0).invokespecial(parent, INIT_NAME, MTD_void).return_());
                    if (flags != ABSENT) c.withMethod("m", NAMES, flags, m -> {
                        if ((flags & ACC_ABSTRACT) == 0) m.withCode(b -> b.ldc(self.displayName()).areturn());
                    });
                    c.withMethodBody("call", MethodTypeDesc.of(CD_String, self), ACC_PUBLIC | ACC_STATIC, b -> b.aload(0)
                            .invoke(isInterface ? Opcode.INVOKEINTERFACE : Opcode.INVOKEVIRTUAL, self, "m", NAMES, isInterface).areturn());
                });
                types.add(defineClass(null, bytes, 0, bytes.length));
            }
        }
    }

    /** The name of the type whose method ran, or a mark for the error. */
    static Object call(Class<?> type, Object receiver) throws ReflectiveOperationException {
        try {
            return type.getMethod("call", type).invoke(null, receiver);
        } catch (InvocationTargetException e) {
            return switch (e.getCause()) {
                case NoSuchMethodError _ -> "?";
                case IllegalAccessError _ -> "#";
                // For conflicting defaults HotSpot throws now this and now its subclass AbstractMethodError.
                case IncompatibleClassChangeError _ -> "!";
                default -> throw e;
            };
        }
    }

    public static void main(String[] args) throws Exception {
        for (int seed = 0; seed < (args.length > 0 ? Integer.parseInt(args[0]) : 100); seed++) {
            List<Class<?>> types = new Hierarchy(new Random(seed * 7919L), seed % 2 == 0).types;
            StringBuilder line = new StringBuilder().append(seed);
            for (Class<?> receiver : types.subList(INTERFACES, types.size())) {
                line.append(' ');
                for (Class<?> type : types) {
                    if (type.isAssignableFrom(receiver)) line.append(call(type, receiver.getConstructor().newInstance()));
                }
            }
            System.out.println(line);
        }
    }
}

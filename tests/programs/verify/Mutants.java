// A class with a few bytes changed at random is refused with a Java error, or else can be reflected on and run.
// The argument is the number of mutants; with a second one, each outcome is printed.
import module java.base;
import java.lang.classfile.Attributes;
import java.lang.classfile.Label;

public class Mutants {
    @Retention(RetentionPolicy.RUNTIME)
    public @interface Note {
        String[] value();
    }

    /** Has no loops, and most kinds of constant, attribute and instruction. */
    @Note("subject")
    public record Subject<T>(@Note({}) int number, T item) implements Supplier<Object> {
        static final long WIDE = 1L << 40;
        static final String NAME = "name";
        static double total;

        public Subject() {
            this(3, null);
        }

        static synchronized long mix(long a, double b, int[] c) {
            return (c[0] += 2) > 1 ? a << c[1] ^ (long) (total += b) : WIDE % a;
        }

        @Override
        public Object get() {
            Object[][] grid = new Object[2][number];
            IntFunction<String> label = n -> NAME + n + grid.length;
            try {
                synchronized (grid) {
                    grid[1][0] = mix(number, 0.5f, new int[] {1, 2});
                }
                return switch (number) {
                    case 1, 2, 3 -> new StringBuilder(grid[1][0] instanceof Long n ? label.apply(n.intValue()) : "").append(hashCode());
                    case 1000 -> (Runnable) item;
                    default -> Subject.class;
                };
            } catch (ArithmeticException e) {
                return e;
            } finally {
                total--;
            }
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static final List<Consumer<Class<?>>> QUESTIONS = List.of(Class::getAnnotations, Class::getDeclaredClasses,
            Class::getDeclaringClass, Class::getEnclosingMethod, Class::getSimpleName, Class::toGenericString,
            Class::getNestMembers, Class::getPermittedSubclasses, Class::getGenericInterfaces, Class::accessFlags,
            type -> Arrays.toString(type.getRecordComponents()), type -> Arrays.toString(type.getDeclaredFields()),
            type -> Stream.of(type.getDeclaredMethods()).map(Method::getParameters).toList(),
            type -> Stream.of(type.getDeclaredConstructors()).map(Constructor::getParameterAnnotations).toList());

    /** Whether control can go backwards. */
    static boolean mayLoop(byte[] bytes) {
        for (MethodModel method : ClassFile.of().parse(bytes).methods()) {
            CodeAttribute code = method.findAttribute(Attributes.code()).orElse(null);
            if (code == null) continue;
            int bci = 0;
            for (CodeElement element : code) {
                Stream<Label> targets = switch (element) {
                    case BranchInstruction branch -> Stream.of(branch.target());
                    case LookupSwitchInstruction s -> Stream.concat(Stream.of(s.defaultTarget()), s.cases().stream().map(SwitchCase::target));
                    case TableSwitchInstruction s -> Stream.concat(Stream.of(s.defaultTarget()), s.cases().stream().map(SwitchCase::target));
                    default -> Stream.of();
                };
                int here = bci;
                if (targets.anyMatch(target -> code.labelToBci(target) <= here)) return true;
                if (element instanceof ExceptionCatch c && code.labelToBci(c.handler()) < code.labelToBci(c.tryEnd())) return true;
                if (element instanceof Instruction instruction) bci += instruction.sizeInBytes();
            }
        }
        return false;
    }

    static String outcome(byte[] bytes) {
        Class<?> type;
        try {
            type = new Loader().define(bytes);
            type.getDeclaredMethods();
        } catch (LinkageError | SecurityException e) {
            return "refused " + e.getClass().getSimpleName();
        }
        for (Consumer<Class<?>> question : QUESTIONS) {
            try {
                question.accept(type);
            } catch (RuntimeException | LinkageError | AnnotationFormatError e) {
                // Attributes that only reflection reads are checked when it does.
            }
        }
        try {
            if (mayLoop(bytes)) return "linked";
            Object result = ((Supplier<?>) type.getConstructor().newInstance()).get();
            return "ran " + (result instanceof StringBuilder ? result : "");
        } catch (Throwable e) {
            e.getStackTrace();
            e.getMessage();
            return "threw " + e.getClass().getSimpleName();
        }
    }

    /** Drops the handlers that cover themselves, so that any such handler marks a mutant that may loop. */
    static byte[] original() throws IOException {
        ClassModel model = ClassFile.of().parse(Mutants.class.getResourceAsStream("Mutants$Subject.class").readAllBytes());
        return ClassFile.of().transformClass(model, (type, member) -> {
            if (!(member instanceof MethodModel method) || method.code().isEmpty()) type.with(member);
            else type.transformMethod(method, MethodTransform.transformingCode((code, element) -> {
                CodeAttribute old = (CodeAttribute) method.code().get();
                if (!(element instanceof ExceptionCatch c && old.labelToBci(c.handler()) < old.labelToBci(c.tryEnd()))) code.with(element);
            }));
        });
    }

    public static void main(String[] args) throws IOException {
        byte[] original = original();
        System.out.println(outcome(original));
        Random random = new Random(1);
        Set<String> seen = new TreeSet<>();
        for (int n = 0; n < (args.length > 0 ? Integer.parseInt(args[0]) : 3_000); n++) {
            byte[] bytes = original.clone();
            for (int changes = 1 + random.nextInt(2); changes > 0; changes--) {
                // The second half holds the code and the attributes.
                int at = random.nextInt(random.nextInt(4) == 0 ? 0 : bytes.length / 2, bytes.length);
                bytes[at] = (byte) (random.nextBoolean() ? random.nextInt(256) : bytes[at] + random.nextInt(-2, 3));
            }
            String outcome = outcome(bytes);
            if (args.length > 1) System.out.println(n + " " + Arrays.mismatch(original, bytes) + " " + outcome);
            seen.add(outcome.split(" ")[0]);
        }
        System.out.println(seen);
    }
}

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Supplier;

/** Every way to call a method, linked and hot before the redefinition, reaches the new code. */
public class Callers {
    static final MethodHandle HANDLE;

    static {
        System.loadLibrary("Callers");
        try {
            HANDLE = MethodHandles.lookup().findVirtual(Subject0.class, "plain", MethodType.methodType(String.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** Looks the method up only once. */
    static native String throughJni(Object subject);

    static String throughHandle(Subject0 subject) {
        try {
            return (String) HANDLE.invokeExact(subject);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Subject0 subject = new Subject0(), heir = new Heir();
        Greeter0 greeter = subject;
        Method reflected = Subject0.class.getDeclaredMethod("plain");
        Supplier<String> earlierLambda = subject.lambda();
        List<Callable<Object>> ways = List.of(
                () -> Subject0.shared(1L << 40, 0.5, 1, 2, 3, 4, "last"), subject::plain, () -> heir.plain(),
                () -> greeter.get(), () -> greeter.inherited(), () -> new Subject0().made, () -> subject.secretly(),
                () -> reflected.invoke(subject), () -> throughHandle(subject), () -> throughJni(subject),
                earlierLambda::get, () -> subject.lambda().get(), () -> Subject0.locked(), () -> Subject0.identity(),
                () -> subject.catches());
        for (String edition : List.of("1", "0", "1")) {
            show(ways);
            Probe.agent().redefineClasses(
                    Probe.standIn(Subject0.class, "Subject" + edition), Probe.standIn(Greeter0.class, "Greeter" + edition));
        }
        show(ways);
        System.out.println("state is kept: " + Subject0.initializations + ", " + subject.made);

        Probe.redefine(Sleeper0.class, "Sleeper1");
        System.out.println("an initialiser that has yet to run: " + Sleeper0.value);
    }

    static void show(List<Callable<Object>> ways) throws Exception {
        for (Callable<Object> way : ways) {
            Object first = way.call();
            for (int i = 0; i < 1500; i++) {
                if (!way.call().equals(first)) throw new AssertionError(first + " became " + way.call());
            }
            System.out.print(first + "; ");
        }
        System.out.println();
    }
}

interface Greeter0 extends Supplier<String> {
    default String inherited() { return "old default"; }
}

interface Greeter1 extends Supplier<String> {
    default String inherited() { return "new default of " + get().length(); }
}

class Heir extends Subject0 {
    String plain() { return "heir of " + super.plain(); }
}

class Subject0 implements Greeter0 {
    static int initializations;
    static { initializations++; }
    final String made;

    Subject0() { made = "old constructor"; }
    static String shared(long a, double b, int c, int d, int e, int f, String g) { return "old static"; }
    String plain() { return "old plain"; }
    public String get() { return "old interface"; }
    private String secret() { return "old private"; }
    String secretly() { return secret(); }
    Supplier<String> lambda() { return () -> "old lambda"; }
    static synchronized String locked() { return "old lock"; }
    static String identity() { return "old identity"; }
    String catches() { return "old handler"; }
}

/** Its methods and constants are in another order. */
class Subject1 implements Greeter0 {
    static int initializations;
    static { initializations += 100; }
    final String made;

    String catches() {
        try {
            return "none " + List.of().getFirst();
        } catch (java.util.NoSuchElementException e) {
            return "new handler";
        }
    }
    static String identity() {
        var walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        Class<?> real = Heir.class.getSuperclass(), walked = walker.walk(java.util.stream.Stream::findFirst).get().getDeclaringClass();
        return "is itself " + (Subject1.class == real) + " " + (MethodHandles.lookup().lookupClass() == real) + " " + (walked == real);
    }
    static synchronized String locked() { return "holds its lock " + Thread.holdsLock(Heir.class.getSuperclass()); }
    Supplier<String> lambda() { return () -> "new lambda " + 1234567890123L; }
    String secretly() { return "via " + secret(); }
    private String secret() { return "new private"; }
    public String get() { return "new interface " + (this instanceof Subject1); }
    String plain() { return "new plain " + initializations; }
    static String shared(long a, double b, int c, int d, int e, int f, String g) { return a + " " + b + c + d + e + f + g; }
    Subject1() { made = "new constructor"; }
}

class Sleeper0 {
    static String value = "old";
}

class Sleeper1 {
    static String value = "new";
}

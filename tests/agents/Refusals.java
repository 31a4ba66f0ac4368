import java.lang.instrument.ClassDefinition;
import java.util.Arrays;
import java.util.List;

/** A redefinition that is refused changes none of its classes. */
public class Refusals {
    public static void main(String[] arguments) throws Exception {
        for (char letter = 'B'; letter <= 'J'; letter++) attempt(Probe.standIn(ShapeA.class, "Shape" + letter), true);
        byte[] file = Probe.file("ShapeA");
        attempt(new ClassDefinition(ShapeA.class, Probe.file("ShapeB")), false);
        attempt(new ClassDefinition(ShapeA.class, Arrays.copyOf(file, file.length / 2)), false);
        attempt(new ClassDefinition(ShapeA.class, new byte[0]), false);
        // bipush 77, ireturn becomes bipush 77, areturn.
        attempt(new ClassDefinition(ShapeA.class, Probe.replace(file, "\u0010M\u00ac", "\u0010M\u00b0")), false);
        byte[] future = file.clone();
        future[7] = 120;
        attempt(new ClassDefinition(ShapeA.class, future), false);
        Runnable lambda = () -> {};
        for (Class<?> fixed : List.of(int.class, ShapeA[].class, lambda.getClass())) {
            System.out.print(Probe.agent().isModifiableClass(fixed) + " ");
            attempt(new ClassDefinition(fixed, file), false);
        }
        try {
            Probe.agent().retransformClasses(ShapeA.class, null);
        } catch (NullPointerException e) {
            System.out.println("null is no class");
        }
        attempt(new ClassDefinition(ShapeA.class, file), false);
    }

    static void attempt(ClassDefinition definition, boolean withMessage) {
        try {
            Probe.agent().redefineClasses(Probe.standIn(Bystander0.class, "Bystander1"), definition);
        } catch (Throwable e) {
            System.out.print((withMessage ? e : e.getClass().getName()) + ", ");
        }
        System.out.println(Bystander0.state());
    }
}

class Bystander0 { static String state() { return "untouched"; } }
class Bystander1 { static String state() { return "changed"; } }

class ShapeA { int a, b; int f() { return 77; } }
class ShapeB { int a, b; int f() { return 0; } private void g() {} }
class ShapeC { int a, b; }
class ShapeD { int a, b, c; int f() { return 0; } }
class ShapeE { int b, a; int f() { return 0; } }
class ShapeF extends Thread { int a, b; int f() { return 0; } }
class ShapeG implements Cloneable { int a, b; int f() { return 0; } }
final class ShapeH { int a, b; int f() { return 0; } }
class ShapeI { int a, b; synchronized int f() { return 0; } }
class ShapeJ { int a, b; int f() { return 0; } static class Inner {} }

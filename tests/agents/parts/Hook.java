package hooks;

/** Lies only in a jar for the boot loader. */
public class Hook {
    public static int calls;

    public static void count() {
        calls++;
    }

    public static void main(String[] arguments) {
        System.out.println(Hook.class.getClassLoader() + " " + Hook.class.getResource("Hook.class").getProtocol());
    }
}

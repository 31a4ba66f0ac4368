import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** The packages that the loaders list, also after classes were made at run time. */
public class Packages {
    public static void main(String[] args) throws Exception {
        // One proxy lands in an exported package of a dynamic module, and one in a concealed package.
        for (Class<?> type : List.of(Runnable.class, Class.forName("sun.nio.ch.Interruptible"))) {
            Class<?> proxy = Proxy.newProxyInstance(null, new Class<?>[] {type}, (_, _, _) -> null).getClass();
            System.out.println("a boot proxy's package is listed: " + listed(proxy));
        }
        System.out.println("java.lang is listed: " + names().contains("java.lang"));
        System.out.println("java.util.zip, once used: " + listed(java.util.zip.Adler32.class));
        System.out.println("java.awt.print, never used: " + names().contains("java.awt.print"));
        System.out.println(String.class.getPackage() + " is sealed: " + String.class.getPackage().isSealed());
    }

    static boolean listed(Class<?> type) {
        return names().contains(type.getPackageName());
    }

    static List<String> names() {
        return Arrays.stream(Package.getPackages()).map(Objects::requireNonNull).map(Package::getName).toList();
    }
}

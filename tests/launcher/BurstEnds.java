import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Drops a burst of arrays or of classes, and makes short-lived garbage until half of the memory has gone back. */
public class BurstEnds {
    static final int MOST_ROUNDS = 20_000;

    static List<Object> burst = new ArrayList<>();
    static volatile byte[] garbage;

    static long residentPages() throws Exception {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]);
    }

    public static void main(String[] args) throws Exception {
        byte[] plugin = Plugins.class.getResourceAsStream("Plugins$Plugin.class").readAllBytes();
        boolean ofClasses = args[0].equals("classes");
        long idle = residentPages();
        for (int i = 0; i < 100_000; i++) burst.add(ofClasses ? new Plugins.Loader(plugin) : new byte[2500]);
        long committed = Runtime.getRuntime().totalMemory(), growth = residentPages() - idle;
        burst = null;
        for (int round = 0; round < MOST_ROUNDS; round++) {
            boolean hasShrunk = ofClasses || Runtime.getRuntime().totalMemory() < committed / 2;
            if (hasShrunk && residentPages() - idle < growth / 2) {
                System.out.println("halved");
                return;
            }
            for (int i = 0; i < 1000; i++) garbage = new byte[500];
            Thread.sleep(3);
        }
        System.out.println("pages " + growth + " -> " + (residentPages() - idle) + ", heap " + committed + " -> " + Runtime.getRuntime().totalMemory());
    }
}

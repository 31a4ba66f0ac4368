import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Prints what each argument asks about the VM's resources, or else the flag of that name with its origin. */
public class Machine {
    public static void main(String[] args) throws Exception {
        for (String argument : args) {
            System.out.println(switch (argument) {
                case "processors" -> Runtime.getRuntime().availableProcessors();
                case "max" -> Runtime.getRuntime().maxMemory() >> 20;
                case "resident" -> status("VmRSS:") >> 10;
                case "churn" -> churn(8);
                case "hoard" -> churn(160);
                default -> flag(argument);
            });
        }
    }

    static long status(String key) throws Exception {
        var lines = Files.readAllLines(Path.of("/proc/self/status")).stream();
        return Long.parseLong(lines.filter(line -> line.startsWith(key)).findAny().get().replaceAll("\\D", ""));
    }

    /** Passes 600 MB through so many megabytes of live data, and returns the most of the heap that was used. */
    static long churn(int live) throws InterruptedException {
        byte[][] window = new byte[live * 128][];
        long most = 0;
        for (int i = 0; i < 600 * 128; i++) {
            window[i % window.length] = new byte[8 << 10];
            if (i % 128 == 0) {
                most = Math.max(most, Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory());
                Thread.sleep(2); // Lets a concurrent collector keep up.
            }
        }
        return Arrays.asList(window).contains(null) ? -1 : most >> 20;
    }

    static String flag(String name) {
        try {
            var option = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).getVMOption(name);
            return option.getValue() + " " + option.getOrigin();
        } catch (IllegalArgumentException e) {
            return e.getMessage();
        }
    }
}

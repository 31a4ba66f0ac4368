import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Starts another VM with these arguments, as a build tool would. */
public class Fork {
    public static void main(String[] args) throws Exception {
        var command = new ArrayList<>(List.of(args));
        command.addFirst(Path.of(System.getProperty("java.home"), "bin", "java").toRealPath().toString());
        System.exit(new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}

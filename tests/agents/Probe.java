import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.List;

/** The agent of every test here, and their ways to come by class files. */
public class Probe {
    static final List<Instrumentation> AGENTS = new ArrayList<>();

    public static void premain(String options, Instrumentation agent) {
        System.out.println("premain " + options);
        if ("fail".equals(options)) throw new IllegalStateException("asked to fail");
        AGENTS.add(agent);
    }

    public static void agentmain(String options, Instrumentation agent) {
        System.out.println("agentmain [" + options + "]");
        if ("fail".equals(options)) throw new IllegalStateException("asked to fail");
        AGENTS.add(agent);
    }

    public static void main(String[] arguments) {
        for (Instrumentation agent : AGENTS) {
            System.out.println(agent.isRedefineClassesSupported() + " " + agent.isRetransformClassesSupported()
                    + " " + agent.isNativeMethodPrefixSupported());
        }
    }

    static Instrumentation agent() {
        return AGENTS.getFirst();
    }

    static byte[] file(String name) {
        try (InputStream in = ClassLoader.getSystemResourceAsStream(name + ".class")) {
            return in.readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The two texts are equally long. */
    static byte[] replace(byte[] file, String from, String to) {
        return new String(file, ISO_8859_1).replace(from, to).getBytes(ISO_8859_1);
    }

    /** Gives a class the code of another, whose name is as long. */
    static ClassDefinition standIn(Class<?> target, String donor) {
        return new ClassDefinition(target, replace(file(donor), donor, target.getName()));
    }

    static void redefine(Class<?> target, String donor) throws Exception {
        agent().redefineClasses(standIn(target, donor));
    }
}

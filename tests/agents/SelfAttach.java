import com.sun.tools.attach.AgentInitializationException;
import com.sun.tools.attach.AgentLoadException;
import com.sun.tools.attach.VirtualMachine;

/** Loads agents into its own process, as mocking libraries do. Each argument is JAR=OPTIONS. */
public class SelfAttach {
    public static void main(String[] arguments) throws Exception {
        VirtualMachine self = VirtualMachine.attach(Long.toString(ProcessHandle.current().pid()));
        for (String argument : arguments) {
            String[] parts = argument.split("=");
            try {
                self.loadAgent(parts[0], parts[1]);
            } catch (AgentLoadException | AgentInitializationException refusal) {
                System.out.println(refusal.getMessage());
            }
        }
        self.detach();
        Probe.main(arguments);
    }
}

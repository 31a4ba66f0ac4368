import com.sun.tools.attach.VirtualMachine;
import javax.management.ObjectName;
import javax.management.remote.*;

/** Asks a VM's name over JMX: at an address, or at the one that attaching to a process gives. */
public class Client {
    public static void main(String[] args) throws Exception {
        String address = args[0];
        if (!address.startsWith("service:")) {
            VirtualMachine vm = VirtualMachine.attach(address);
            System.out.println(vm.getSystemProperties().get("marker") + " " + vm.getAgentProperties().get("sun.java.command"));
            address = vm.startLocalManagementAgent();
        }
        try (JMXConnector connector = JMXConnectorFactory.connect(new JMXServiceURL(address))) {
            System.out.println(connector.getMBeanServerConnection().getAttribute(new ObjectName("java.lang:type=Runtime"), "VmName"));
        }
    }
}

import java.io.IOException;
import java.net.*;
import java.rmi.server.RMISocketFactory;

/** As the system class loader, this runs before the JMX agent, whose local server would listen on every address. */
public class Loopback extends ClassLoader {
    public Loopback(ClassLoader parent) throws IOException {
        super(parent);
        RMISocketFactory.setSocketFactory(new RMISocketFactory() {
            public Socket createSocket(String host, int port) throws IOException {
                return new Socket(InetAddress.getLoopbackAddress(), port);
            }

            public ServerSocket createServerSocket(int port) throws IOException {
                return new ServerSocket(port, 0, InetAddress.getLoopbackAddress());
            }
        });
    }
}

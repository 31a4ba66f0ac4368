import jakarta.servlet.http.*;
import java.io.*;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.logging.*;
import org.apache.catalina.startup.Tomcat;

/** A shop over HTTP on the loopback interface. Each session has a cart, in which a request replaces the oldest item. */
final class TomcatShop extends Server {
    private static final int SESSIONS = sized(2000, 30_000);
    private static final int CART = 50;

    private final Logger quiet = Logger.getLogger("org.apache");

    TomcatShop() throws Exception {
        super(sized(6000, 40_000), 5000);
        quiet.setLevel(Level.SEVERE);
        Path base = Files.createTempDirectory("molt-tomcat");
        var tomcat = new Tomcat();
        tomcat.setBaseDir(base.toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", InetAddress.getLoopbackAddress().getHostAddress());
        tomcat.getConnector().setProperty("maxKeepAliveRequests", "-1");
        tomcat.getConnector().setProperty("keepAliveTimeout", "-1");
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "cart", new Cart());
        context.addServletMappingDecoded("/cart", "cart");
        tomcat.start();
        // Nothing here needs its working folders, and a run may end in any way.
        try (var folders = Files.walk(base)) {
            folders.toList().reversed().forEach(folder -> folder.toFile().delete());
        }
        for (int thread = 0; thread < THREADS; thread++) {
            clients.add(new Shopper(tomcat.getConnector().getLocalPort(), thread));
        }
        inParallel(thread -> ((Shopper) clients.get(thread)).openSessions());
    }

    private static final class Cart extends HttpServlet {
        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            HttpSession session = request.getSession();
            if (session.isNew()) {
                session.setAttribute("cart", new LinkedList<String>());
            }
            @SuppressWarnings("unchecked")
            var cart = (Deque<String>) session.getAttribute("cart");
            cart.pollFirst();
            while (cart.size() < CART) {
                cart.add("item " + request.getParameter("item"));
            }
            response.setContentType("text/html;charset=UTF-8");
            PrintWriter page = response.getWriter();
            cart.forEach(item -> page.append("<li>").append(item));
        }
    }

    private static final class Shopper implements Client {
        private final String[] cookies = new String[SESSIONS / THREADS];
        private final int[] visits = new int[cookies.length];
        private final Random random;
        private final OutputStream out;
        private final BufferedReader in;

        Shopper(int port, int thread) throws IOException {
            var socket = new Socket(InetAddress.getLoopbackAddress(), port);
            socket.setTcpNoDelay(true);
            random = new Random(thread);
            out = socket.getOutputStream();
            in = new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.ISO_8859_1));
        }

        void openSessions() throws IOException {
            for (int session = 0; session < cookies.length; session++) {
                visit(session);
            }
        }

        @Override
        public void request() throws IOException {
            visit(random.nextInt(cookies.length));
        }

        private void visit(int session) throws IOException {
            int visit = visits[session]++, length = 0;
            String cookie = visit == 0 ? "" : "Cookie: " + cookies[session] + "\r\n";
            out.write(("GET /cart?item=" + visit + " HTTP/1.1\r\nHost: shop\r\n" + cookie + "\r\n").getBytes());
            expect("HTTP/1.1 200", in.readLine().trim(), "the status");
            for (String header; !(header = in.readLine()).isEmpty(); ) {
                String[] parts = header.split(": |;");
                if (parts[0].equals("Set-Cookie")) cookies[session] = parts[1];
                if (parts[0].equals("Content-Length")) length = Integer.parseInt(parts[1]);
            }
            char[] page = new char[length];
            for (int read = 0; read < length; ) {
                read += in.read(page, read, length - read);
            }
            var expected = new StringBuilder();
            for (int item = visit - CART + 1; item <= visit; item++) {
                expected.append("<li>item ").append(Math.max(item, 0));
            }
            expect(expected.toString(), new String(page), "the cart");
        }
    }
}

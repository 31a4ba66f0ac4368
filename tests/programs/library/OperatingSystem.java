// Child processes, loopback sockets, interrupted I/O and signals: the JDK's own C code, running on this VM.
import java.io.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.file.*;
import java.util.concurrent.*;
import sun.misc.Signal;

public class OperatingSystem {
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    public static void main(String[] args) throws Exception {
        processes();
        sockets();
        interruption();
        watching();
        signals();
    }

    static void processes() throws Exception {
        var builder = new ProcessBuilder("sh", "-c", "read word; echo $word $EXTRA; exit 3");
        builder.environment().put("EXTRA", "inherited");
        Process child = builder.start();
        try (var input = child.outputWriter()) {
            input.write("piped\n");
        }
        System.out.println(child.inputReader().readLine() + " " + child.waitFor());
        try {
            new ProcessBuilder("/no/such/program").start();
        } catch (IOException e) {
            System.out.println("no such program");
        }
    }

    static void sockets() throws Exception {
        try (var server = ServerSocketChannel.open().bind(ANY_PORT); var selector = Selector.open()) {
            var client = new FutureTask<>(() -> {
                try (var socket = new Socket()) {
                    socket.connect(server.getLocalAddress());
                    return new String(socket.getInputStream().readAllBytes());
                }
            });
            Thread.startVirtualThread(client);
            server.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
            selector.select();
            try (var connection = server.accept()) {
                connection.write(ByteBuffer.wrap("over loopback".getBytes()));
            }
            System.out.println(client.get());
        }
    }

    static void interruption() throws Exception {
        Pipe pipe = Pipe.open();
        var read = new FutureTask<>(() -> pipe.source().read(ByteBuffer.allocate(1)));
        Thread reader = Thread.ofPlatform().start(read);
        Thread.sleep(50);
        System.gc();
        reader.interrupt();
        try {
            read.get();
        } catch (ExecutionException e) {
            System.out.println(e.getCause());
        }
        try {
            pipe.sink().write(ByteBuffer.allocate(1));
        } catch (IOException e) {
            System.out.println("a broken pipe is an exception");
        }
    }

    static void watching() throws Exception {
        Path directory = Files.createTempDirectory("watched");
        try (var watcher = FileSystems.getDefault().newWatchService()) {
            directory.register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
            Files.delete(Files.createFile(directory.resolve("new")));
            System.out.println(watcher.take().pollEvents().getFirst().context());
        }
        Files.delete(directory);
    }

    static void signals() throws Exception {
        var handled = new CompletableFuture<Signal>();
        Signal.handle(new Signal("USR1"), handled::complete);
        Signal.raise(new Signal("USR1"));
        System.out.println(handled.get());
        for (String name : new String[] {"SEGV", "QUIT", "NONE"}) {
            try {
                Signal.handle(new Signal(name), handled::complete);
            } catch (IllegalArgumentException e) {
                System.out.println(e.getMessage());
            }
        }
    }
}

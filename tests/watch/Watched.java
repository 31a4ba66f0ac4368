import java.util.*;

/** Holds some objects and a lock for tools to find, prints its id, and runs until its input ends. */
public class Watched {
    record Marker(long value) {}

    static final List<Marker> markers = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 5000; i++) markers.add(new Marker(i));
        markers.subList(4321, 5000).clear();
        synchronized (markers) {
            System.out.println(ProcessHandle.current().pid());
            System.in.readAllBytes();
        }
        System.out.println("went on");
    }
}

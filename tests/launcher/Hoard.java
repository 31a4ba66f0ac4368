import java.util.LinkedHashMap;
import java.util.Map;

/** Fills the heap through one static map, in a loop that is hot enough to be compiled. */
public class Hoard {
    record Session(long id, Session referrer) {}

    static final Map<Long, Session> SESSIONS = new LinkedHashMap<>();
    static final byte[] RESERVE = new byte[1 << 20];
    static Session first = new Session(-1, null);

    public static void main(String[] args) {
        for (long id = 0; ; id++) {
            SESSIONS.put(id, new Session(id, first));
        }
    }
}

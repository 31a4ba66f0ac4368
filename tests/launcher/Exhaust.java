/** Runs out of memory twice, and goes on. */
public class Exhaust {
    static {
        System.out.println("initialised");
    }

    public static void main(String[] args) {
        for (int i = 0; i < 2; i++) {
            try {
                System.out.println(new byte[1 << 30].length);
            } catch (OutOfMemoryError e) {
                System.out.println("caught");
            }
        }
    }
}

/** Allocates 100 MB and keeps almost none of it. */
public class Litter {
    static volatile byte[] latest;

    public static void main(String[] args) {
        for (int i = 0; i < 100_000; i++) {
            latest = new byte[1000];
        }
        System.out.println("done");
    }
}

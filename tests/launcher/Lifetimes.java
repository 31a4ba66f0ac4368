/** Keeps replacing the entries of a table, which are "chains" or "rings" of two. With "rewires" it writes them again and again, and allocates nothing. */
public class Lifetimes {
    static final class Link {
        final byte[] payload = new byte[200];
        Object next;
    }

    public static void main(String[] args) {
        Object[] table = new Object[20_000];
        for (int i = 0; i < 400_000; i++) {
            Link first = new Link(), second = new Link();
            first.next = second;
            second.next = args[0].equals("rings") ? first : null;
            table[i * 79 % table.length] = first;
        }
        Object[] wide = new Object[args[0].equals("rewires") ? 2_000_000 : 0];
        System.gc();
        for (int round = 0; round < 20; round++) {
            for (int i = 0; i < wide.length; i++) {
                wide[i] = table[(i + round) % table.length];
            }
        }
    }
}

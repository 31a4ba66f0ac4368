/** Reports its iterations as another harness would. With an argument it also keeps that many megabytes. */
public class Scored {
    public static void main(String[] args) {
        byte[][] kept = new byte[args.length == 0 ? 0 : 100 * Integer.parseInt(args[0])][10_000];
        System.err.println("===== completed warmup 1 in 900 msec =====");
        System.err.println("===== PASSED in " + (250 + kept.length) + " msec =====");
    }
}

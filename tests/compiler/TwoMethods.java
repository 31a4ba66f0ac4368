public class TwoMethods {
    static long broken(int turns) {
        long sum = 0;
        for (int i = 0; i < turns; i++) sum += i;
        return sum;
    }

    static long sound(long x) {
        return x * 31 + 7;
    }

    public static void main(String[] args) {
        long sum = broken(100_000);
        for (int i = 0; i < 5_000; i++) sum += broken(3) + sound(i);
        System.gc();
        System.out.println(sum);
    }
}

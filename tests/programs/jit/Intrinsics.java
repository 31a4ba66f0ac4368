import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;

/** Library methods that the compiler knows, hot, and then with the arguments that it leaves to the real ones. */
public final class Intrinsics {
    private static final int ROUNDS = 6000;

    private interface Case {
        long run(Random random, boolean wild) throws Throwable;
    }

    private static final class Point implements Cloneable {
        int x;
        byte small;
        String name;

        Point copy() throws CloneNotSupportedException {
            return (Point) clone();
        }
    }

    private static MethodHandle handle;

    public static void main(String[] args) throws Throwable {
        test("short copies", (random, wild) -> {
            short[] array = {1, 2, 3, 4, 5, 6};
            System.arraycopy(array, random.nextInt(wild ? -1 : 0, wild ? 5 : 4), array, random.nextInt(4), 3);
            return Arrays.hashCode(array);
        });
        test("byte copies", (random, wild) -> {
            byte[] array = new byte[90];
            random.nextBytes(array);
            System.arraycopy(array, random.nextInt(40), array, random.nextInt(40), random.nextInt(wild ? 70 : 50));
            return Arrays.hashCode(array);
        });
        test("checked copies", (random, wild) -> {
            Object[] source = {"a", null, "b", wild && random.nextBoolean() ? 1 : "c"};
            return Arrays.hashCode(Arrays.copyOf(source, random.nextInt(6), String[].class));
        });
        test("clones", (random, wild) -> {
            Point point = new Point();
            point.x = random.nextInt();
            point.small = (byte) point.x;
            point.name = "p";
            Point copy = point.copy();
            point.x = 0;
            return copy.x + copy.small + copy.name.length() + Arrays.hashCode(new long[wild ? 9000 : 3].clone());
        });
        test("tables", (random, wild) -> new int[3][random.nextInt(wild ? -1 : 0, 4)][2].length);
        test("searches", (random, wild) -> {
            String text = text(random, 60, wild), wanted = text(random, 3, wild);
            return text.indexOf(wanted, random.nextInt(-1, 9)) + 99 * text.indexOf(wild ? 0x3b1 : 'b', random.nextInt(70));
        });
        test("comparisons", (random, wild) -> {
            String first = text(random, 4, wild), second = text(random, 4, wild);
            return first.compareTo(second) + (first.equals(second) ? 7 : 0) + text(random, 60, wild).hashCode();
        });
        test("codings", (random, wild) -> {
            String text = new String(text(random, 40, wild).toCharArray());
            return new String(text.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8).hashCode();
        });
        test("sorts", (random, wild) -> {
            int[] numbers = new int[wild && random.nextInt(100) == 0 ? 20_000 : 20];
            Arrays.setAll(numbers, _ -> random.nextInt());
            Arrays.sort(numbers, 1, numbers.length - 1);
            return Arrays.hashCode(numbers);
        });
        test("big numbers", (random, wild) -> {
            BigInteger x = new BigInteger(random.nextInt(40, 800), random), modulus = new BigInteger(130, random);
            return x.multiply(modulus).hashCode() + x.pow(2).hashCode()
                    + x.modPow(BigInteger.valueOf(wild ? 65537 : 5), modulus.setBit(0)).hashCode();
        });
        test("reflection", (random, wild) -> Array.getLength(wild ? "" : new char[random.nextInt(9)])
                + MethodHandles.lookup().lookupClass().getName().length());
        test("references", (random, wild) -> {
            WeakReference<Object> reference = new WeakReference<>(wild ? null : random);
            return (reference.refersTo(random) ? 1 : 0) + (reference.refersTo(null) ? 2 : 0);
        });
        test("hashes", (random, wild) -> {
            Object object = new Object[] {new Object(), "s", 4L, new int[0]}[random.nextInt(4)];
            return object.hashCode() == System.identityHashCode(object) ? 1 : 0;
        });
        MethodType binary = MethodType.methodType(int.class, int.class, int.class);
        MethodHandle sum = MethodHandles.lookup().findStatic(Integer.class, "sum", binary);
        MethodHandle quotient = MethodHandles.lookup().findStatic(Math.class, "floorDiv", binary);
        test("handles", (random, wild) -> {
            handle = wild ? quotient : sum;
            return (int) handle.invokeExact(random.nextInt(), random.nextInt(5));
        });
    }

    private static String text(Random random, int maxLength, boolean wide) {
        char[] chars = new char[random.nextInt(maxLength)];
        for (int i = 0; i < chars.length; i++) {
            chars[i] = "ab\u00e9\u03b1".charAt(random.nextInt(wide ? 4 : 3));
        }
        return new String(chars);
    }

    private static void test(String name, Case body) throws Throwable {
        Random random = new Random(1);
        long checksum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            checksum *= 31;
            try {
                checksum += body.run(random, round > ROUNDS / 2 && round % 3 == 0);
            } catch (RuntimeException e) {
                checksum += e.getClass().getName().hashCode();
            }
        }
        System.out.println(name + " " + Long.toHexString(checksum));
    }
}

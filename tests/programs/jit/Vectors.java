// flags: --add-modules=jdk.incubator.vector -Xbatch -XX:CompileThreshold=20

import static jdk.incubator.vector.VectorOperators.*;

import java.lang.constant.ConstantDescs;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.nio.ByteOrder;
import java.util.*;
import jdk.incubator.vector.*;
import jdk.incubator.vector.Vector;

/** Every operation of the Vector API that is compiled, at each species, gives what it gave while it was interpreted. */
@SuppressWarnings({"rawtypes", "unchecked"})
public class Vectors {
    static final int INPUTS = 12;
    static final MemorySegment NATIVE = Arena.global().allocate(64);
    static final double[] EDGES = {0.0, -0.0, 1, -1, 127, -128, 32767, 3e9, -3e19, Double.NaN, 1 / 0.0, 0.5};

    interface Kernel {
        Object run(Object a, Object b, int n);
    }

    /** Each copy of this class is compiled for its own species and operation. */
    static final class Template implements Kernel {
        static final List<?> DATA = data();
        static final VectorSpecies S = (VectorSpecies) DATA.get(0);
        static final int FORM = (int) DATA.get(1);
        static final Object OP = DATA.get(2);
        static final ByteOrder ORDER = ByteOrder.nativeOrder();

        static List<?> data() {
            try {
                return MethodHandles.classData(MethodHandles.lookup(), ConstantDescs.DEFAULT_NAME, List.class);
            } catch (IllegalAccessException e) {
                throw new AssertionError(e);
            }
        }

        public Object run(Object a, Object b, int n) {
            Vector x = S.fromArray(a, n & 1), y = S.fromArray(b, 0);
            switch (FORM) {
                case 0: return x.lanewise((Unary) OP).lanewise((Unary) OP, x.lt(y));
                case 1: return x.lanewise((Binary) OP, y);
                case 2: return x.lanewise((Binary) OP, n % 100, x.lt(y));
                case 3: return x.lanewise(FMA, y, x);
                case 4: return x.reduceLanesToLong((Associative) OP) + x.reduceLanesToLong((Associative) OP, y.lt(x));
                case 5: return x.compare((Comparison) OP, y);
                case 6: return x.convertShape(Conversion.ofCast(S.elementType(), ((VectorSpecies) OP).elementType()), (VectorSpecies) OP, 0);
                case 7: return x.reinterpretShape((VectorSpecies) OP, 0);
                case 8: return x.convert((Conversion) OP, 1);
                case 9: {
                    VectorMask m = x.lt(y).or(x.eq(y)).xor(S.indexInRange(n & 7, 9)).not();
                    return m.toLong() << 32 ^ m.trueCount() << 24 ^ m.firstTrue() << 16 ^ (m.lastTrue() & 255) << 8
                            ^ (m.anyTrue() ? 4 : 0) ^ (m.allTrue() ? 2 : 0) ^ (m.laneIsSet(0) ? 1 : 0);
                }
                case 10: return x.rearrange(y.toShuffle()).blend(y.selectFrom(x), x.lt(y)).slice(n & 1);
                case 11: {
                    x.intoMemorySegment(NATIVE, n & 7, ORDER);
                    y.intoMemorySegment(NATIVE, 3, ORDER, S.indexInRange(n & 3, S.length() + 2));
                    return S.fromMemorySegment(NATIVE, n & 7, ORDER).reinterpretAsBytes();
                }
                case 12: {
                    // Carried round nested loops, and then held by the frame that a late branch rebuilds.
                    Vector sum = S.zero(), other = sum;
                    VectorMask seen = S.maskAll(false);
                    for (int i = 0; i <= (n & 3); i++) {
                        for (int j = 0; j < (n & 5); j++) {
                            other = (j & 1) == 0 ? sum : other.max(y);
                            sum = sum.add(x);
                            seen = seen.or(sum.lt(y));
                        }
                    }
                    return n == Integer.MIN_VALUE + 7 ? List.of(sum, other, seen) : sum.blend(other, seen);
                }
                default: {
                    LongVector words = x.reinterpretAsLongs().withLane(0, n);
                    return words.lane(0) ^ y.reinterpretAsInts().lane(1) ^ (long) x.reinterpretAsBytes().withLane(3, (byte) n).lane(3) << 8
                            ^ (long) y.reinterpretAsShorts().lane(2) << 16 ^ words.reduceLanes(XOR);
                }
            }
        }
    }

    static byte[] template;
    static long checksum;

    public static void main(String[] args) throws Exception {
        template = Vectors.class.getResourceAsStream("Vectors$Template.class").readAllBytes();
        List<VectorSpecies> all = new ArrayList<>();
        for (Class type : List.of(byte.class, short.class, int.class, long.class, float.class, double.class)) {
            all.add(VectorSpecies.of(type, VectorShape.S_128_BIT));
            if (type == byte.class || type == short.class || type == float.class) all.add(VectorSpecies.of(type, VectorShape.S_64_BIT));
        }
        for (VectorSpecies s : all) {
            Class type = s.elementType();
            boolean isFloat = type == float.class || type == double.class, isWide = s.vectorBitSize() == 128;
            checksum = 0;
            if (isWide) {
                check(s, 0, isFloat ? List.of(ABS, NEG, SQRT) : List.of(ABS, NEG, NOT, BIT_COUNT, LEADING_ZEROS_COUNT, TRAILING_ZEROS_COUNT, REVERSE_BYTES));
                check(s, 1, isFloat ? List.of(ADD, SUB, MUL, DIV, MIN, MAX) : List.of(ADD, SUB, MUL, MIN, MAX, AND, OR, XOR, LSHL, ASHR, LSHR));
                check(s, 2, isFloat ? List.of(MUL) : List.of(LSHL, ASHR, LSHR, ROL, ROR));
                check(s, 5, isFloat ? List.of(EQ, NE, LT, LE, GT, GE) : List.of(EQ, NE, LE, GT, GE, ULT, ULE, UGT, UGE));
            }
            check(s, 3, isFloat ? List.of(0) : List.of());
            check(s, 4, isFloat ? List.of(ADD, MIN) : List.of(ADD, MUL, MAX, AND, XOR));
            check(s, 6, all);
            check(s, 7, all.subList(0, 2));
            check(s, 8, type == byte.class ? List.of(B2S, ZERO_EXTEND_B2I) : type == int.class ? List.of(I2L, ZERO_EXTEND_I2L) : List.of());
            for (int form = 9; form <= 13; form++) check(s, form, List.of(0));
            System.out.println(s + " " + Long.toHexString(checksum));
        }
    }

    static void check(VectorSpecies species, int form, List<?> operations) throws Exception {
        for (Object operation : operations) {
            var lookup = MethodHandles.lookup().defineHiddenClassWithClassData(template, List.of(species, form, operation), true);
            Kernel kernel = (Kernel) lookup.lookupClass().getDeclaredConstructor().newInstance();
            Random random = new Random(form);
            Object[][] inputs = new Object[INPUTS][];
            for (int i = 0; i < INPUTS; i++) {
                Object a = lanes(species, random);
                inputs[i] = new Object[] {a, i % 4 == 3 ? a : lanes(species, random), i < 8 ? i : random.nextInt()};
            }
            Object[] unusual = {inputs[0][0], inputs[1][0], Integer.MIN_VALUE + 7};
            int[] first = new int[INPUTS];
            for (int call = 0; call < 8 * INPUTS; call++) {
                Object[] input = inputs[call % INPUTS];
                int hash = hash(kernel.run(input[0], input[1], (int) input[2]));
                if (call < INPUTS) checksum = 31 * checksum + (first[call] = hash);
                else if (hash != first[call % INPUTS]) throw new AssertionError(species + ", form " + form + ", " + operation + ", call " + call);
            }
            checksum += hash(kernel.run(unusual[0], unusual[1], (int) unusual[2]));
        }
    }

    static Object lanes(VectorSpecies species, Random random) {
        Object array = Array.newInstance(species.elementType(), species.length() + 1);
        for (int i = 0; i <= species.length(); i++) {
            double edge = EDGES[random.nextInt(EDGES.length)];
            long bits = random.nextInt(3) == 0 ? (long) edge : random.nextLong();
            double real = random.nextInt(3) == 0 ? edge : random.nextGaussian() * 300;
            switch (array) {
                case byte[] a -> a[i] = (byte) bits;
                case short[] a -> a[i] = (short) bits;
                case int[] a -> a[i] = (int) bits;
                case long[] a -> a[i] = bits;
                case float[] a -> a[i] = (float) real;
                default -> ((double[]) array)[i] = real;
            }
        }
        return array;
    }

    static int hash(Object result) {
        return switch (result) {
            case Vector vector -> Arrays.deepHashCode(new Object[] {vector.toArray()});
            case VectorMask mask -> Arrays.hashCode(mask.toArray());
            case List<?> list -> list.stream().mapToInt(Vectors::hash).reduce(0, (x, y) -> 31 * x + y);
            default -> result.hashCode();
        };
    }
}

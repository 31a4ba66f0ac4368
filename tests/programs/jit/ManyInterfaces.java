// Type tests stay right for classes with more interfaces than have a place of their own, for deep classes,
// and for arrays of both.
// flags: -Xbatch
public class ManyInterfaces {
    interface I0 {} interface I1 {} interface I2 {} interface I3 {} interface I4 {} interface I5 {} interface I6 {}
    interface I7 {} interface I8 {} interface I9 {} interface I10 {} interface I11 {} interface I12 {}
    interface I13 {} interface I14 {} interface I15 {} interface I16 {} interface I17 {} interface I18 {}
    interface I19 {} interface I20 {} interface I21 {} interface I22 {} interface I23 {} interface I24 {}
    interface I25 {} interface I26 {} interface I27 {} interface I28 {} interface I29 {} interface I30 {}
    interface I31 {} interface I32 {} interface I33 {} interface I34 {} interface I35 {} interface I36 {}
    interface I37 {} interface I38 {} interface I39 {}

    static class Most implements
            I0, I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13, I14, I15, I16, I17, I18, I19, I20, I21, I22,
            I23, I24, I25, I26, I27, I28, I29, I30, I31, I32, I33, I34, I35 {}
    static class Few implements I0, I32, I39 {}

    static class D1 extends Few {} static class D2 extends D1 {} static class D3 extends D2 {}
    static class D4 extends D3 {} static class D5 extends D4 {} static class D6 extends D5 {}
    static class D7 extends D6 {} static class D8 extends D7 implements I7 {} static class D9 extends D8 {}

    static final Class<?>[] TYPES = {I0.class, I1.class, I33.class, I39.class, D8.class, I7[].class, D8[].class};

    static int bit(boolean holds, int position) {
        return holds ? 1 << position : 0;
    }

    static int classify(Object it) {
        int bits = bit(it instanceof I0, 0) | bit(it instanceof I1, 1) | bit(it instanceof I32, 2)
                | bit(it instanceof I33, 3) | bit(it instanceof I39, 4) | bit(it instanceof D8, 5)
                | bit(it instanceof D9, 6) | bit(it instanceof I0[], 7) | bit(it instanceof D8[], 8);
        for (int i = 0; i < TYPES.length; i++) bits |= bit(TYPES[i].isInstance(it), 9 + i);
        return bits;
    }

    public static void main(String[] args) {
        Object[] objects = {new Most(), new Few(), new D7(), new D9(), new D9[0], new Few[0], new I7[0], "", new int[0]};
        int[] first = new int[objects.length];
        int changes = 0;
        for (int round = 0; round < 2000; round++) {
            for (int i = 0; i < objects.length; i++) {
                int bits = classify(objects[i]);
                if (round == 0) first[i] = bits;
                if (bits != first[i]) changes++;
            }
        }
        for (int bits : first) System.out.println(Integer.toBinaryString(bits));
        System.out.println("changes: " + changes);
    }
}

import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Moves a reference into the middle of its object, behind the collector's back. */
public class Corrupt {
    Object victim = new long[4];

    @SuppressWarnings("removal")
    public static void main(String[] args) throws Exception {
        Field instance = Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Unsafe unsafe = (Unsafe) instance.get(null);
        Corrupt holder = new Corrupt();
        long offset = unsafe.objectFieldOffset(Corrupt.class.getDeclaredField("victim"));
        unsafe.putInt(holder, offset, unsafe.getInt(holder, offset) + 8);
        System.gc();
        System.out.println(holder.victim != null);
    }
}

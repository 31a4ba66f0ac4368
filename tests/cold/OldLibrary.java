// release: 8

import java.io.*;
import java.lang.invoke.*;
import java.lang.ref.*;
import java.lang.reflect.*;
import java.math.*;
import java.nio.*;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.regex.Pattern;

/** Makes one feature of the library hot. With no lambda in this class, nothing has set up java.lang.invoke by then. */
public final class OldLibrary {
    static final int TURNS = 20_000;
    static final byte[] BYTES = {1, 2, 3, 4, 5, 6, 7, 8, 'a', 'b', -61, -87, 'c', 'd', 'e', 'f'};

    public static final class Point implements Callable<Integer>, InvocationHandler, Cloneable {
        volatile int x;

        Point(int x) { this.x = x; }
        @Override public Integer call() { return x; }
        @Override public Object invoke(Object proxy, Method method, Object[] arguments) { return x++; }
        @Override public Point clone() throws CloneNotSupportedException { return (Point) super.clone(); }
    }

    static final class Handles {
        static final MethodHandle MAX, INVOKER;

        static {
            try {
                MAX = MethodHandles.lookup().findStatic(Math.class, "max", MethodType.methodType(int.class, int.class, int.class));
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
            INVOKER = new MutableCallSite(MAX).dynamicInvoker();
        }
    }

    public static void main(String[] args) throws Throwable {
        long sum = 0;
        // The pauses let a background compiler finish, so that its code runs.
        for (int pass = 0; pass < 3; pass++) {
            sum += heat(args[0]);
            Thread.sleep(30);
        }
        System.out.println(args[0].concat(" ").concat(Long.toString(sum)));
    }

    static long heat(String feature) throws Throwable {
        switch (feature) {
            case "ConcurrentLinkedQueue": return heatConcurrentLinkedQueue();
            case "ConcurrentLinkedDeque": return heatConcurrentLinkedDeque();
            case "LinkedTransferQueue": return heatLinkedTransferQueue();
            case "ArrayBlockingQueue": return heatArrayBlockingQueue();
            case "ConcurrentHashMap": return heatConcurrentHashMap();
            case "ConcurrentSkipListMap": return heatConcurrentSkipListMap();
            case "CopyOnWriteArrayList": return heatCopyOnWriteArrayList();
            case "LongAdder": return heatLongAdder();
            case "DoubleAdder": return heatDoubleAdder();
            case "AtomicBoolean": return heatAtomicBoolean();
            case "AtomicReference": return heatAtomicReference();
            case "AtomicLongArray": return heatAtomicLongArray();
            case "AtomicReferenceArray": return heatAtomicReferenceArray();
            case "FieldUpdater": return heatFieldUpdater();
            case "FutureTask": return heatFutureTask();
            case "CompletableFuture": return heatCompletableFuture();
            case "ForkJoinTask": return heatForkJoinTask();
            case "Phaser": return heatPhaser();
            case "ReadWriteLock": return heatReadWriteLock();
            case "StampedLock": return heatStampedLock();
            case "ThreadLocal": return heatThreadLocal();
            case "DataOutputStream": return heatDataOutputStream();
            case "DataInputStream": return heatDataInputStream();
            case "HeapBuffer": return heatHeapBuffer();
            case "DirectBuffer": return heatDirectBuffer();
            case "BufferViews": return heatBufferViews();
            case "BigInteger": return heatBigInteger();
            case "ModPow": return heatModPow();
            case "BigDecimal": return heatBigDecimal();
            case "MethodInvoke": return heatMethodInvoke();
            case "FieldAccess": return heatFieldAccess();
            case "NewInstance": return heatNewInstance();
            case "ReflectedArray": return heatReflectedArray();
            case "ClassTests": return heatClassTests();
            case "Proxy": return heatProxy();
            case "MethodHandle": return heatMethodHandle();
            case "CallSite": return heatCallSite();
            case "Clone": return heatClone();
            case "IdentityHashMap": return heatIdentityHashMap();
            case "WeakHashMap": return heatWeakHashMap();
            case "SoftReference": return heatSoftReference();
            case "Sort": return heatSort();
            case "Strings": return heatStrings();
            case "Charsets": return heatCharsets();
            case "DoubleText": return heatDoubleText();
            case "Regex": return heatRegex();
            case "Digest": return heatDigest();
            case "Uuid": return heatUuid();
            case "Random": return heatRandom();
            case "Math": return heatMath();
            case "Faults": return heatFaults();
            default: throw new IllegalArgumentException(feature);
        }
    }

    static long heatConcurrentLinkedQueue() throws Throwable {
        Queue<Integer> queue = new ConcurrentLinkedQueue<>();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { queue.add(i); sum += queue.remove(); }
        return sum;
    }

    static long heatConcurrentLinkedDeque() throws Throwable {
        Deque<Integer> deque = new ConcurrentLinkedDeque<>();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { deque.push(i); sum += deque.removeLast(); }
        return sum;
    }

    static long heatLinkedTransferQueue() throws Throwable {
        Queue<Integer> queue = new LinkedTransferQueue<>();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { queue.add(i); sum += queue.remove(); }
        return sum;
    }

    static long heatArrayBlockingQueue() throws Throwable {
        BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(4);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { queue.put(i); sum += queue.take(); }
        return sum;
    }

    static long heatConcurrentHashMap() throws Throwable {
        Map<Integer, Integer> map = new ConcurrentHashMap<>();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { map.put(i & 1023, i); sum += map.get(i >> 5); }
        return sum;
    }

    static long heatConcurrentSkipListMap() throws Throwable {
        Map<Integer, Integer> map = new ConcurrentSkipListMap<>();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { map.put(i & 1023, i); sum += map.get(i >> 5); }
        return sum;
    }

    static long heatCopyOnWriteArrayList() throws Throwable {
        List<Integer> list = new CopyOnWriteArrayList<>(new Integer[] {1, 2});
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { list.add(i); sum += list.remove(0); }
        return sum;
    }

    static long heatLongAdder() throws Throwable {
        LongAdder adder = new LongAdder();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { adder.add(i); sum += adder.sum(); }
        return sum;
    }

    static long heatDoubleAdder() throws Throwable {
        DoubleAdder adder = new DoubleAdder();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { adder.add(i); sum += (long) adder.sum(); }
        return sum;
    }

    static long heatAtomicBoolean() throws Throwable {
        AtomicBoolean flag = new AtomicBoolean();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { if (flag.getAndSet(i % 3 == 0)) sum += i; }
        return sum;
    }

    static long heatAtomicReference() throws Throwable {
        AtomicReference<Integer> last = new AtomicReference<>(0);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += last.getAndSet(i); }
        return sum;
    }

    static long heatAtomicLongArray() throws Throwable {
        AtomicLongArray array = new AtomicLongArray(8);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += array.addAndGet(i & 7, i); }
        return sum;
    }

    static long heatAtomicReferenceArray() throws Throwable {
        AtomicReferenceArray<Integer> array = new AtomicReferenceArray<>(new Integer[] {1, 2});
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += array.getAndSet(i & 1, i); }
        return sum;
    }

    static long heatFieldUpdater() throws Throwable {
        AtomicIntegerFieldUpdater<Point> x = AtomicIntegerFieldUpdater.newUpdater(Point.class, "x");
        Point point = new Point(1);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += x.addAndGet(point, 3); }
        return sum;
    }

    static long heatFutureTask() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            FutureTask<Integer> task = new FutureTask<>(new Point(i));
            task.run();
            sum += task.get();
        }
        return sum;
    }

    static long heatCompletableFuture() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            CompletableFuture<Integer> future = new CompletableFuture<>();
            future.complete(i);
            sum += future.join();
        }
        return sum;
    }

    static long heatForkJoinTask() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += ForkJoinTask.adapt(new Point(i)).invoke(); }
        return sum;
    }

    static long heatPhaser() throws Throwable {
        Phaser phaser = new Phaser(1);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += phaser.arrive(); }
        return sum;
    }

    static long heatReadWriteLock() throws Throwable {
        Lock lock = new ReentrantReadWriteLock().readLock();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { lock.lock(); sum += i; lock.unlock(); }
        return sum;
    }

    static long heatStampedLock() throws Throwable {
        StampedLock lock = new StampedLock();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { lock.unlockWrite(lock.writeLock()); sum += lock.tryOptimisticRead(); }
        return sum;
    }

    static long heatThreadLocal() throws Throwable {
        ThreadLocal<Integer> local = new ThreadLocal<>();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { local.set(i); sum += local.get(); }
        return sum;
    }

    static long heatDataOutputStream() throws Throwable {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { out.writeLong(i); sum += bytes.toByteArray()[7]; bytes.reset(); }
        return sum;
    }

    static long heatDataInputStream() throws Throwable {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(BYTES));
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += in.readLong() + in.readChar(); in.reset(); }
        return sum;
    }

    static long heatHeapBuffer() throws Throwable {
        ByteBuffer buffer = ByteBuffer.allocate(64);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += buffer.putLong(i & 31, i).getInt(i & 15); }
        return sum;
    }

    static long heatDirectBuffer() throws Throwable {
        ByteBuffer buffer = ByteBuffer.allocateDirect(64);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += buffer.putLong(i & 31, i).getInt(i & 15); }
        return sum;
    }

    static long heatBufferViews() throws Throwable {
        ByteBuffer buffer = ByteBuffer.allocate(64).order(ByteOrder.LITTLE_ENDIAN);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            buffer.asIntBuffer().put(i & 15, i); sum += buffer.asLongBuffer().get(i & 7);
        }
        return sum;
    }

    static long heatBigInteger() throws Throwable {
        BigInteger big = BigInteger.TEN.pow(40);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            sum += big.add(BigInteger.valueOf(i)).multiply(big).pow(2).shiftRight(300).intValue();
        }
        return sum;
    }

    static long heatModPow() throws Throwable {
        BigInteger modulus = BigInteger.TEN.pow(38).add(BigInteger.ONE);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            sum += BigInteger.valueOf(i).modPow(BigInteger.TEN, modulus).intValue();
        }
        return sum;
    }

    static long heatBigDecimal() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            sum += BigDecimal.valueOf(i, 2).divide(BigDecimal.valueOf(7), MathContext.DECIMAL32).hashCode();
        }
        return sum;
    }

    static long heatMethodInvoke() throws Throwable {
        Method call = Point.class.getMethod("call");
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += (Integer) call.invoke(new Point(i)); }
        return sum;
    }

    static long heatFieldAccess() throws Throwable {
        Field x = Point.class.getDeclaredField("x");
        Point point = new Point(1);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { x.setInt(point, i); sum += x.getInt(point); }
        return sum;
    }

    static long heatNewInstance() throws Throwable {
        Constructor<Point> constructor = Point.class.getDeclaredConstructor(int.class);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += constructor.newInstance(i).x; }
        return sum;
    }

    static long heatReflectedArray() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            sum += Array.getLength(Array.newInstance(i % 2 == 0 ? Point.class : int.class, i & 7));
        }
        return sum;
    }

    static long heatClassTests() throws Throwable {
        Object[] values = {"", 1, BYTES};
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            Object value = values[i % 3];
            if (Number.class.isInstance(value) || Comparable.class.isAssignableFrom(value.getClass())) sum += i;
        }
        return sum;
    }

    static long heatProxy() throws Throwable {
        Callable<?> proxy = (Callable<?>) Proxy.newProxyInstance(Point.class.getClassLoader(), new Class<?>[] {Callable.class}, new Point(7));
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += (Integer) proxy.call(); }
        return sum;
    }

    static long heatMethodHandle() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += (int) Handles.MAX.invokeExact(i, 99); }
        return sum;
    }

    static long heatCallSite() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += (int) Handles.INVOKER.invokeExact(i, 99); }
        return sum;
    }

    static long heatClone() throws Throwable {
        Point point = new Point(3);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += point.clone().x + BYTES.clone()[i & 7]; }
        return sum;
    }

    static long heatIdentityHashMap() throws Throwable {
        Map<Object, Integer> map = new IdentityHashMap<>();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            Object key = new Object();
            map.put(key, i);
            sum += map.remove(key);
        }
        return sum;
    }

    static long heatWeakHashMap() throws Throwable {
        Map<Integer, Integer> map = new WeakHashMap<>();
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { map.put(i & 63, i); sum += map.get(i & 63); }
        return sum;
    }

    static long heatSoftReference() throws Throwable {
        Reference<byte[]> soft = new SoftReference<>(BYTES);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += soft.get()[i & 7]; }
        return sum;
    }

    static long heatSort() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            int[] array = {i, 5, -i, i & 63, 77};
            Arrays.sort(array);
            sum += Arrays.hashCode(array);
        }
        return sum;
    }

    static long heatStrings() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            String text = "n" + i + '\u20ac';
            sum += text.indexOf('7') + text.compareTo("n5") + text.hashCode();
        }
        return sum;
    }

    static long heatCharsets() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            sum += new String(BYTES, 0, i & 15, "UTF-8").getBytes("UTF-16").length;
        }
        return sum;
    }

    static long heatDoubleText() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += (long) Double.parseDouble(Double.toString(i * 1.25)); }
        return sum;
    }

    static long heatRegex() throws Throwable {
        Pattern pattern = Pattern.compile("1+2");
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { if (pattern.matcher(Integer.toString(i)).find()) sum += i; }
        return sum;
    }

    static long heatDigest() throws Throwable {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { digest.update((byte) i); if (i % 16 == 0) sum += digest.digest()[0]; }
        return sum;
    }

    static long heatUuid() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += new UUID(i, -i).toString().hashCode(); }
        return sum;
    }

    static long heatRandom() throws Throwable {
        Random random = new Random(1);
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += random.nextInt(100) + (long) (9 * random.nextGaussian()); }
        return sum;
    }

    static long heatMath() throws Throwable {
        long sum = 0;
        for (int i = 0; i < TURNS; i++) { sum += (long) (Math.pow(i, 2) + Math.floor(Math.sqrt(i)) + i % 2.5); }
        return sum;
    }

    static long heatFaults() throws Throwable {
        Object[] values = {"", null, new String[1]};
        long sum = 0;
        for (int i = 0; i < TURNS; i++) {
            try {
                ((Object[]) values[i % 4])[0] = i;
            } catch (RuntimeException e) {
                sum += e.getClass().getName().length();
            }
        }
        return sum;
    }
}

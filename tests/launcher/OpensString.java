public class OpensString {
    public static void main(String[] args) throws NoSuchFieldException {
        System.out.println(String.class.getDeclaredField("value").trySetAccessible());
    }
}

public class Collect {
    public static void main(String[] args) {
        System.gc();
    }
}

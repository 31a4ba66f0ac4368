package demo.greeter;

public class Main {
    public static void main(String[] args) {
        System.out.println(args[0] + " from " + Main.class.getModule());
    }
}

/** Prints what each argument asks about: {@code ?name} a system property, {@code assertions}, or itself. */
public class Report {
    public static void main(String[] args) {
        for (String argument : args) {
            if (argument.startsWith("?")) {
                System.out.println(System.getProperty(argument.substring(1)));
            } else if (argument.equals("assertions")) {
                System.out.println(Report.class.desiredAssertionStatus());
            } else {
                System.out.println(argument);
            }
        }
    }
}

import java.sql.SQLException;

final class DerbyBank extends Bank {
    static {
        // Or it writes a log into the working folder.
        System.setProperty("derby.stream.error.method", "java.io.OutputStream.nullOutputStream");
    }

    DerbyBank() throws SQLException {
        super("jdbc:derby:memory:bank;create=true", sized(4000, 80_000), 200, sized(2000, 10_000), 3000);
    }
}

import java.sql.SQLException;

final class H2Bank extends Bank {
    H2Bank() throws SQLException {
        super("jdbc:h2:mem:bank", sized(20_000, 400_000), 24, sized(6000, 30_000), 4000);
    }
}

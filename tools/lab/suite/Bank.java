import module java.base;
import java.sql.*;

/** Payments between accounts over JDBC. Every balance that is read is held against a model. */
abstract class Bank extends Server {
    private static final int BRANCH_SIZE = 20;
    private static final int HISTORY = 2000;

    private final long[] balances;

    Bank(String url, int accounts, int noteWords, int perIteration, int perSecond) throws SQLException {
        super(perIteration, perSecond);
        balances = new long[accounts];
        Arrays.fill(balances, 1000);
        Connection db = DriverManager.getConnection(url);
        db.setAutoCommit(false);
        try (Statement schema = db.createStatement()) {
            schema.execute("CREATE TABLE account (id INT PRIMARY KEY, branch INT, balance BIGINT, note VARCHAR(4000))");
            schema.execute("CREATE INDEX by_branch ON account (branch)");
            schema.execute("CREATE TABLE payment (id BIGINT PRIMARY KEY, payer INT, payee INT, amount INT)");
        }
        var random = new Random(1);
        try (PreparedStatement open = db.prepareStatement("INSERT INTO account VALUES (?, ?, 1000, ?)")) {
            for (int id = 0; id < accounts; id++) {
                with(open, id, id / BRANCH_SIZE, sentence(random, noteWords)).executeUpdate();
                if (id % 500 == 0) db.commit();
            }
        }
        db.commit();
        for (int thread = 0; thread < THREADS; thread++) {
            clients.add(new Teller(DriverManager.getConnection(url), thread));
        }
    }

    private static PreparedStatement with(PreparedStatement statement, Object... values) throws SQLException {
        for (int i = 0; i < values.length; i++) {
            statement.setObject(i + 1, values[i]);
        }
        return statement;
    }

    /** Each has branches of its own, so that no two wait for a row. */
    private final class Teller implements Client {
        private final Connection db;
        private final PreparedStatement change, record, forget, total;
        private final Random random;
        private final int thread;
        private long payments;

        Teller(Connection db, int thread) throws SQLException {
            this.db = db;
            this.thread = thread;
            random = new Random(thread);
            db.setAutoCommit(false);
            change = db.prepareStatement("UPDATE account SET balance = balance + ? WHERE id = ?");
            record = db.prepareStatement("INSERT INTO payment VALUES (?, ?, ?, ?)");
            forget = db.prepareStatement("DELETE FROM payment WHERE id = ?");
            total = db.prepareStatement("SELECT SUM(balance) FROM account WHERE branch = ?");
        }

        private int account() {
            int share = balances.length / BRANCH_SIZE / THREADS * BRANCH_SIZE;
            return thread * share + random.nextInt(share);
        }

        @Override
        public void request() throws SQLException {
            int payer = account(), payee = account(), amount = random.nextInt(100);
            long id = ((long) thread << 40) + payments++;
            with(change, -amount, payer).executeUpdate();
            with(change, amount, payee).executeUpdate();
            with(record, id, payer, payee, amount).executeUpdate();
            expect(payments > HISTORY ? 1 : 0, with(forget, id - HISTORY).executeUpdate(), "the count of old payments");
            balances[payer] -= amount;
            balances[payee] += amount;
            int first = payer - payer % BRANCH_SIZE;
            try (ResultSet sum = with(total, payer / BRANCH_SIZE).executeQuery()) {
                sum.next();
                expect(Arrays.stream(balances, first, first + BRANCH_SIZE).sum(), sum.getLong(1), "a branch's total");
            }
            db.commit();
        }
    }
}

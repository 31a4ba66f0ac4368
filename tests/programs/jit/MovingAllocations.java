/** Objects that the compiler carries across merges as fields, or allocates late, keep their identities. */
public final class MovingAllocations {
    private static final int ROUNDS = 30_000;

    private record Pair(long sum, int count) {
        Pair plus(int value) {
            return new Pair(sum + value, count + 1);
        }
    }

    private static final class Cell {
        int value;
        Cell next;

        Cell(int value, Cell next) {
            this.value = value;
            this.next = next;
        }
    }

    private static final Pair EMPTY = new Pair(0, 0);
    private static Cell published;

    public static void main(String[] args) {
        long[] sums = new long[6];
        for (int round = 0; round < ROUNDS; round++) {
            // The last rounds take branches that the compiled code has left out.
            int surprise = round > ROUNDS - 20 ? round % 20 : -1;
            sums[0] += carried(surprise);
            sums[1] += aliased(round, surprise);
            sums[2] += shared(round, surprise);
            sums[3] += rarelyPublished(round, surprise);
            sums[4] += publishedThenChanged(round);
            sums[5] += chain(5, surprise).next.value;
        }
        System.out.println(java.util.Arrays.toString(sums));
    }

    private static long carried(int surprise) {
        Pair pair = new Pair(1, 0);
        for (int i = 0; i < 20; i++) {
            Pair before = pair;
            if (i % 3 != 0) {
                pair = pair.plus(i);
            }
            if (i == surprise) {
                return before == pair ? -pair.count() : pair.sum();
            }
        }
        return pair.sum();
    }

    private static int aliased(int round, int surprise) {
        Cell first = new Cell(1, null);
        Cell chosen = round % 2 == 0 ? first : new Cell(2, null);
        chosen.value += 10;
        return first.value + (surprise > 5 && chosen == first ? 1000 : 0);
    }

    private static long shared(int round, int surprise) {
        Pair pair = round % 3 == 0 ? EMPTY : new Pair(round, 1);
        return pair.sum() + (surprise > 5 && pair == EMPTY ? 1000 : 0);
    }

    private static int rarelyPublished(int round, int surprise) {
        Cell cell = new Cell(round, new Cell(7, null));
        if (round % 16 == 0 || surprise == 3) {
            published = cell;
            published.value++;
            return cell.value + published.next.value;
        }
        return cell.value;
    }

    private static int publishedThenChanged(int round) {
        Cell cell = new Cell(round, null);
        if (round % 16 == 0) {
            published = cell;
        }
        cell.value = 5;
        return published.value;
    }

    private static Cell chain(int length, int surprise) {
        return new Cell(length == surprise ? -1 : length, length == 0 ? null : chain(length - 1, surprise));
    }
}

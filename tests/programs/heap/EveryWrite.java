// Each way of writing a reference, compiled, on seeded random inputs, against a model made of numbers.
// flags: -Xmx24m
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;

public class EveryWrite {
    static final int CELLS = 2048, ROUNDS = 12, WRITES = 400;
    static final VarHandle FIRST, ELEMENT = MethodHandles.arrayElementVarHandle(Value[].class);
    static volatile Object litter;
    static Value shared;

    static {
        try {
            FIRST = MethodHandles.lookup().findVarHandle(Cell.class, "first", Value.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    record Value(long number, long check) {}

    static final class Cell implements Cloneable {
        Value first, second;
        volatile Value third;
        Value[] elements = new Value[3];

        Cell copy() {
            try {
                return (Cell) clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    /** Each puts a value in one of the cells, and returns the cell that is then to be kept. */
    enum Way {
        FIELD {
            Cell write(Cell cell, Value value) { cell.first = value; return cell; }
        },
        SAME_FIELD_TWICE {
            Cell write(Cell cell, Value value) { cell.first = cell.second; litter = null; cell.first = value; return cell; }
        },
        NULL_THEN_SAME_FIELD {
            Cell write(Cell cell, Value value) { cell.first = null; litter = null; cell.first = value; return cell; }
        },
        SECOND_FIELD_OF_ONE_OBJECT {
            Cell write(Cell cell, Value value) { cell.second = shared; cell.first = value; return cell; }
        },
        VOLATILE_FIELD {
            Cell write(Cell cell, Value value) { cell.third = value; return cell; }
            Value read(Cell cell) { return cell.third; }
        },
        FIELD_OF_A_NEW_OBJECT {
            Cell write(Cell cell, Value value) { Cell fresh = new Cell(); fresh.first = value; return fresh; }
        },
        COMPARE_AND_EXCHANGE {
            Cell write(Cell cell, Value value) {
                Value found = (Value) FIRST.compareAndExchange(cell, shared, value);
                return FIRST.compareAndSet(cell, found, value) ? cell : null;
            }
        },
        SWAP {
            Cell write(Cell cell, Value value) { litter = (Value) FIRST.getAndSet(cell, value); return cell; }
        },
        CLONE {
            Cell write(Cell cell, Value value) { Cell fresh = new Cell(); fresh.first = value; return fresh.copy(); }
        },
        ELEMENT_STORE {
            Cell write(Cell cell, Value value) { cell.elements[0] = shared; cell.elements[2] = value; return cell; }
            Value read(Cell cell) { return cell.elements[2]; }
        },
        ELEMENT_RELEASE {
            Cell write(Cell cell, Value value) { ELEMENT.setRelease(cell.elements, 2, value); return cell; }
            Value read(Cell cell) { return cell.elements[2]; }
        },
        ARRAYCOPY {
            Cell write(Cell cell, Value value) { System.arraycopy(new Value[] {null, value}, 0, cell.elements, 1, 2); return cell; }
            Value read(Cell cell) { return cell.elements[2]; }
        };

        abstract Cell write(Cell cell, Value value);

        Value read(Cell cell) { return cell.first; }
    }

    static long state = 1;

    static int random(int bound) {
        state = state * 6364136223846793005L + 1442695040888963407L;
        return (int) ((state >>> 33) % bound);
    }

    static boolean holds(Way way) {
        Cell[] cells = new Cell[CELLS];
        long[] model = new long[CELLS];
        Arrays.setAll(cells, _ -> new Cell());
        System.gc();
        for (int round = 0; round < ROUNDS; round++) {
            // Sparse writes, so that no neighbour's barrier covers for one that is missing.
            for (int write = 0; write < (round == 0 ? 10 * WRITES : WRITES / 10); write++) {
                int index = random(CELLS);
                long number = model[index] = random(8) == 0 ? 0 : 1 + random(1 << 30);
                Cell cell = way.write(cells[index], number == 0 ? null : new Value(number, ~number));
                if (cell != cells[index]) cells[index] = cell;
            }
            for (int i = 0; i < 3000; i++) litter = new long[125];
            for (int index = 0; index < CELLS; index++) {
                Value value = way.read(cells[index]);
                long number = model[index];
                if (number == 0 ? value != null : value == null || value.number != number || value.check != ~number) return false;
            }
        }
        return true;
    }

    public static void main(String[] args) {
        shared = new Value(-1, 0);
        for (Way way : Way.values()) {
            System.out.print(way + " ");
            System.out.println(holds(way) ? "keeps its objects" : "lost an object");
        }
    }
}

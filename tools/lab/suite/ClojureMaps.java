import clojure.java.api.Clojure;
import clojure.lang.IFn;

/** Threads move stock between the records of one persistent map in an atom. None may be lost. */
final class ClojureMaps extends Benchmark {
    private static final long ITEMS = sized(40_000, 1_000_000), MOVES = sized(100_000, 400_000);
    private static final String PROGRAM = """
            (ns shop)
            (defrecord Item [name stock])
            (defn open [items]
              (atom (into {} (map (fn [id] [id (->Item (str "item-" id) 100)])) (range items))))
            (defn move [store [from to amount]]
              (-> store (update-in [from :stock] - amount) (update-in [to :stock] + amount)))
            (defn trade [store seed moves]
              (let [random (java.util.Random. seed), items (long (count @store))
                    pick #(.nextLong random items)]
                (doseq [order (repeatedly moves (fn [] [(pick) (pick) (mod (pick) 9)]))]
                  (swap! store move order))))
            (defn total [store] (transduce (map (comp :stock val)) + @store))
            """;

    private final Object store;
    private long seed;

    ClojureMaps() {
        Clojure.var("clojure.core", "load-string").invoke(PROGRAM);
        store = function("open").invoke(ITEMS);
    }

    private static IFn function(String name) {
        return Clojure.var("shop", name);
    }

    @Override
    void iterate() throws Exception {
        seed += THREADS;
        inParallel(thread -> function("trade").invoke(store, seed + thread, MOVES / THREADS));
        expect(100 * ITEMS, function("total").invoke(store), "the total stock");
    }
}

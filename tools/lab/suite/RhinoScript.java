import java.util.*;
import java.util.stream.*;
import org.mozilla.javascript.*;

/** JavaScript, compiled to classes, keeps a trie of words and sends it through JSON. Java counts the same words. */
final class RhinoScript extends Benchmark {
    private static final String SCRIPT = """
            function add(node, word) {
              word.split('').forEach(function (letter) {
                node = node.next[letter] || (node.next[letter] = { count: 0, next: {} });
              });
              node.count++;
            }
            function list(node, prefix) {
              return Object.keys(node.next).sort().reduce(function (found, letter) {
                return found.concat(list(node.next[letter], prefix + letter));
              }, node.count ? [prefix + '=' + node.count] : []);
            }
            var trie = { count: 0, next: {} };
            lines.split('\\n').forEach(function (line) {
              line.match(/[a-z]+/g).forEach(function (word) { add(trie, word); });
            });
            '{' + list(JSON.parse(JSON.stringify(trie)), '').join(', ') + '}';
            """;

    private final Random random = new Random(1);
    private final String lines =
            Stream.generate(() -> sentence(random, 10)).limit(sized(6000, 60_000)).collect(Collectors.joining("\n"));
    private final String counts = new Scanner(lines).tokens()
            .collect(Collectors.groupingBy(word -> word, TreeMap::new, Collectors.counting())).toString();

    @Override
    void iterate() {
        try (Context context = Context.enter()) {
            Scriptable scope = context.initSafeStandardObjects();
            scope.put("lines", scope, lines);
            String found = Context.toString(context.evaluateString(scope, SCRIPT, "trie.js", 1, null));
            expect(true, counts.equals(found), "whether the counts agree");
        }
    }
}

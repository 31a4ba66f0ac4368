import java.io.IOException;
import java.util.*;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.search.BooleanClause.Occur;
import org.apache.lucene.store.ByteBuffersDirectory;

/** Ranked searches for two words. The hits are held against a bit set for each word. */
final class LuceneSearch extends Server {
    private static final int DOCUMENTS = sized(4000, 40_000);
    private static final int VOCABULARY = 30_000;
    /** The ranks of the words that are searched for. */
    private static final int COMMONEST = 30, RAREST = 1000;

    private final BitSet[] documentsWith = new BitSet[RAREST];
    private final IndexSearcher searcher;

    LuceneSearch() throws IOException {
        super(sized(4000, 12_000), sized(4000, 2000));
        Arrays.setAll(documentsWith, _ -> new BitSet());
        var directory = new ByteBuffersDirectory();
        var random = new Random(1);
        try (var writer = new IndexWriter(directory, new IndexWriterConfig(new StandardAnalyzer()))) {
            for (int id = 0; id < DOCUMENTS; id++) {
                var text = new StringJoiner(" ");
                for (int words = 20 + random.nextInt(100); words > 0; words--) {
                    int rank = rank(random, VOCABULARY);
                    if (rank < RAREST) documentsWith[rank].set(id);
                    text.add(word(rank));
                }
                writer.addDocument(List.of(new StoredField("id", id), new TextField("text", text.toString(), Field.Store.YES)));
            }
        }
        searcher = new IndexSearcher(DirectoryReader.open(directory));
        for (int thread = 0; thread < THREADS; thread++) {
            var own = new Random(thread);
            clients.add(() -> search(own));
        }
    }

    private void search(Random random) throws IOException {
        int first = random.nextInt(COMMONEST, RAREST), second = random.nextInt(COMMONEST, RAREST);
        Occur occur = random.nextBoolean() ? Occur.MUST : Occur.SHOULD;
        var query = new BooleanQuery.Builder();
        query.add(new TermQuery(new Term("text", word(first))), occur);
        query.add(new TermQuery(new Term("text", word(second))), occur);
        var best = TopScoreDocCollector.create(10, Integer.MAX_VALUE);
        searcher.search(query.build(), best);

        var expected = (BitSet) documentsWith[first].clone();
        if (occur == Occur.MUST) expected.and(documentsWith[second]);
        else expected.or(documentsWith[second]);
        expect(expected.cardinality(), best.getTotalHits(), "the number of hits");
        for (ScoreDoc hit : best.topDocs(0, 1).scoreDocs) {
            int id = searcher.doc(hit.doc).getField("id").numericValue().intValue();
            expect(true, expected.get(id), "whether the best hit matches");
        }
    }
}

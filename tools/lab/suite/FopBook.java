import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.logging.*;
import java.util.zip.InflaterInputStream;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.sax.SAXResult;
import javax.xml.transform.stream.StreamSource;
import org.apache.fop.apps.*;

/** Typesets a book of paragraphs and tables as PDF. The pages must show every table cell's number, in order. */
final class FopBook extends Benchmark {
    private static final int CHAPTERS = sized(3, 4), SECTIONS = sized(12, 60), ROWS = 12;

    private final Logger quiet = Logger.getLogger("org.apache.fop");
    private final FopFactory factory = FopFactory.newInstance(new File(".").toURI());
    private final List<String> cells = new ArrayList<>();
    private final StringBuilder book = new StringBuilder("""
            <root xmlns="http://www.w3.org/1999/XSL/Format"><layout-master-set>
              <simple-page-master master-name="a4" page-width="21cm" page-height="29.7cm" margin="2cm">
                <region-body margin-bottom="1cm"/><region-after extent="1cm"/>
              </simple-page-master>
            </layout-master-set>""");

    FopBook() {
        quiet.setLevel(Level.SEVERE);
        var random = new Random(1);
        for (int chapter = 0; chapter < CHAPTERS; chapter++) {
            book.append("""
                    <page-sequence master-reference="a4">
                      <static-content flow-name="xsl-region-after"><block><page-number/></block></static-content>
                      <flow flow-name="xsl-region-body">""");
            for (int section = 0; section < SECTIONS; section++) {
                addSection(random);
            }
            book.append("</flow></page-sequence>");
        }
        book.append("</root>");
    }

    private void addSection(Random random) {
        book.append("<block font-weight='bold' keep-with-next='always'>" + sentence(random, 4) + "</block>");
        book.append("<block text-align='justify' space-after='6pt'>" + sentence(random, 200) + "</block>");
        book.append("<table table-layout='fixed' width='100%'><table-body>");
        for (int row = 0; row < ROWS; row++) {
            cells.add("No" + random.nextInt(1_000_000));
            // Courier has no kerning, so a word stays whole in the file.
            book.append("<table-row><table-cell><block font-family='Courier'>" + cells.getLast() + "</block></table-cell>");
            book.append("<table-cell border='solid'><block>" + sentence(random, 9) + "</block></table-cell></table-row>");
        }
        book.append("</table-body></table>");
    }

    @Override
    void iterate() throws Exception {
        var pdf = new ByteArrayOutputStream();
        var pages = new SAXResult(factory.newFop(MimeConstants.MIME_PDF, pdf).getDefaultHandler());
        var source = new StreamSource(new StringReader(book.toString()));
        TransformerFactory.newDefaultInstance().newTransformer().transform(source, pages);

        var shown = new ArrayList<String>();
        String[] streams = pdf.toString(StandardCharsets.ISO_8859_1).split("FlateDecode\\s*>>\\s*stream\r?\n");
        for (String stream : Arrays.asList(streams).subList(1, streams.length)) {
            var packed = new ByteArrayInputStream(stream.getBytes(StandardCharsets.ISO_8859_1));
            try (var text = new Scanner(new InflaterInputStream(packed), StandardCharsets.ISO_8859_1)) {
                text.findAll("\\((No\\d+)\\)").forEach(match -> shown.add(match.group(1)));
            }
        }
        expect(true, cells.equals(shown), "whether the pages show the cells");
    }
}

import java.io.*;
import java.util.*;
import javax.xml.transform.*;
import javax.xml.transform.stream.*;

/** XSLT groups and sorts a file of orders into a page, whose totals are also worked out directly. */
final class XalanReport extends Benchmark {
    private static final int ORDERS = sized(1500, 6000);
    private static final int CUSTOMERS = ORDERS / 15;
    private static final String STYLE = """
            <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
              <xsl:key name="by-customer" match="order" use="@customer"/>
              <xsl:template match="/">
                <html><body>
                  <xsl:for-each select="orders/order[generate-id() = generate-id(key('by-customer', @customer))]">
                    <xsl:sort select="@customer"/>
                    <xsl:variable name="own" select="key('by-customer', @customer)"/>
                    <h2><xsl:value-of select="concat(@customer, '=', sum($own/line/@cents))"/></h2>
                    <table><xsl:apply-templates select="$own/line">
                      <xsl:sort select="@cents" data-type="number"/>
                    </xsl:apply-templates></table>
                  </xsl:for-each>
                </body></html>
              </xsl:template>
              <xsl:template match="line">
                <tr class="row{position() mod 2}">
                  <td><xsl:value-of select="translate(normalize-space(.), 'aeiou', 'AEIOU')"/></td>
                  <td><xsl:value-of select="format-number(@cents div 100, '#,##0.00')"/></td>
                </tr>
              </xsl:template>
            </xsl:stylesheet>""";

    private final Map<String, Integer> totals = new TreeMap<>();
    private final Templates templates;
    private final String orders;

    XalanReport() throws TransformerException {
        templates = new org.apache.xalan.processor.TransformerFactoryImpl().newTemplates(source(STYLE));
        var random = new Random(1);
        var xml = new StringBuilder("<orders>");
        for (int order = 0; order < ORDERS; order++) {
            String customer = "c" + (100_000 + random.nextInt(CUSTOMERS));
            xml.append("<order customer='" + customer + "'>");
            for (int line = random.nextInt(4); line >= 0; line--) {
                int cents = random.nextInt(200_000);
                totals.merge(customer, cents, Integer::sum);
                xml.append("<line cents='" + cents + "'> " + sentence(random, 6) + " </line>");
            }
            xml.append("</order>");
        }
        orders = xml + "</orders>";
    }

    private static Source source(String text) {
        return new StreamSource(new StringReader(text));
    }

    @Override
    void iterate() throws Exception {
        inParallel(_ -> {
            for (int round = 0; round < sized(8, 12) / THREADS; round++) {
                var page = new StringWriter();
                templates.newTransformer().transform(source(orders), new StreamResult(page));
                var headings = new Scanner(page.toString()).findAll("<h2>([^<]*)").map(match -> match.group(1));
                expect(totals.entrySet().toString(), headings.toList().toString(), "the list of totals");
            }
        });
    }
}

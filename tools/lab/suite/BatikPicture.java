import java.awt.image.BufferedImage;
import java.io.StringReader;
import java.util.Random;
import org.apache.batik.transcoder.*;
import org.apache.batik.transcoder.image.ImageTranscoder;

/** Draws an SVG of styled curves and gradients. A square on top of each tile must come out in its own colour. */
final class BatikPicture extends Benchmark {
    private static final int TILES = sized(20, 48), TILE = 24;

    private final StringBuilder svg = new StringBuilder("""
            <svg xmlns="http://www.w3.org/2000/svg" width="%1$d" height="%1$d">
              <style>.vein { fill: none; stroke: navy; stroke-dasharray: 3 1 } g > .leaf { fill: url(#glow) }</style>
              <radialGradient id="glow"><stop offset="0" stop-color="gold"/><stop offset="1" stop-color="teal"/></radialGradient>
            """.replace("%1$d", Integer.toString(TILES * TILE)));
    private final int[] colours = new int[TILES * TILES];

    BatikPicture() {
        var random = new Random(1);
        for (int tile = 0; tile < colours.length; tile++) {
            colours[tile] = 0xff000000 | random.nextInt();
            svg.append("<g transform='translate(" + tile % TILES * TILE + " " + tile / TILES * TILE + ")'>");
            for (String kind : new String[] {"leaf", "vein", "leaf", "vein"}) {
                svg.append("<path class='" + kind + "' d='M12 12 C");
                random.ints(18, 2, TILE - 2).forEach(coordinate -> svg.append(" " + coordinate));
                svg.append("Z'/>");
            }
            String colour = Integer.toHexString(colours[tile]).substring(2);
            svg.append("<rect x='9' y='9' width='6' height='6' fill='#" + colour + "'/></g>");
        }
        svg.append("</svg>");
    }

    @Override
    void iterate() throws TranscoderException {
        new ImageTranscoder() {
            @Override
            public BufferedImage createImage(int width, int height) {
                return new BufferedImage(width, height, BufferedImage.TYPE_INT_ARGB);
            }

            @Override
            public void writeImage(BufferedImage image, TranscoderOutput unused) {
                for (int tile = 0; tile < colours.length; tile++) {
                    expect(colours[tile], image.getRGB(tile % TILES * TILE + 12, tile / TILES * TILE + 12), "a colour");
                }
            }
        }.transcode(new TranscoderInput(new StringReader(svg.toString())), new TranscoderOutput());
    }
}

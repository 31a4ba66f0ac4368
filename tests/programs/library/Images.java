// Java2D, colour management, fonts and the image codecs, all of which are the JDK's C code.
// flags: -Xmx64m
import java.awt.*;
import java.awt.color.ColorSpace;
import java.awt.font.TextLayout;
import java.awt.geom.*;
import java.awt.image.*;
import java.io.*;
import java.util.Arrays;
import javax.imageio.ImageIO;

public class Images {
    static int[] pixels(BufferedImage image) {
        return image.getRGB(0, 0, image.getWidth(), image.getHeight(), null, 0, image.getWidth());
    }

    static void show(String what, BufferedImage image) {
        System.gc();
        System.out.printf("%s %dx%d %08x%n", what, image.getWidth(), image.getHeight(), Arrays.hashCode(pixels(image)));
    }

    /** The mean difference in green is small. What a codec or a font gives exactly depends on its version. */
    static boolean alike(BufferedImage first, BufferedImage second) {
        int[] a = pixels(first), b = pixels(second);
        long difference = 0;
        for (int i = 0; i < a.length; i++) difference += Math.abs((a[i] >> 8 & 255) - (b[i] >> 8 & 255));
        return difference < 8L * a.length;
    }

    static BufferedImage through(String format, BufferedImage image) throws IOException {
        var bytes = new ByteArrayOutputStream();
        ImageIO.write(image, format, bytes);
        return ImageIO.read(new ByteArrayInputStream(bytes.toByteArray()));
    }

    public static void main(String[] args) throws Exception {
        var image = new BufferedImage(120, 80, BufferedImage.TYPE_INT_RGB);
        Graphics2D g = image.createGraphics();
        g.setPaint(new GradientPaint(0, 0, Color.ORANGE, 120, 80, Color.BLUE));
        g.fillRect(0, 0, 120, 80);
        g.setRenderingHint(RenderingHints.KEY_ANTIALIASING, RenderingHints.VALUE_ANTIALIAS_ON);
        g.setColor(new Color(0x8000ff40, true));
        g.fill(new Ellipse2D.Double(10.5, 10, 70, 50));
        g.setStroke(new BasicStroke(3));
        g.draw(new CubicCurve2D.Double(0, 70, 30, -40, 80, 140, 119, 5));
        show("drawn", image);
        show("turned", new AffineTransformOp(AffineTransform.getQuadrantRotateInstance(2, 60, 40), 1).filter(image, null));
        show("blurred", new ConvolveOp(new Kernel(2, 2, new float[] {.25f, .25f, .25f, .25f})).filter(image, null));
        for (String format : new String[] {"png", "bmp", "tiff"}) show(format, through(format, image));
        for (String format : new String[] {"jpeg", "gif"}) System.out.println(format + " " + alike(image, through(format, image)));

        var linear = new ColorConvertOp(ColorSpace.getInstance(ColorSpace.CS_LINEAR_RGB), null).filter(image, null);
        System.out.println("converted " + alike(image, linear));

        var page = new BufferedImage(200, 40, BufferedImage.TYPE_BYTE_GRAY);
        g = page.createGraphics();
        Font font = new Font(Font.SERIF, Font.BOLD, 20);
        g.setFont(font);
        g.drawString("Molt", 2, 25);
        long plain = Arrays.stream(pixels(page)).filter(pixel -> pixel == -1).count();
        // Shaping goes through the foreign linker, in both directions.
        TextLayout shaped = new TextLayout("office \u05e9\u05dc\u05d5\u05dd", font, g.getFontRenderContext());
        shaped.draw(g, 70, 25);
        long both = Arrays.stream(pixels(page)).filter(pixel -> pixel == -1).count();
        System.out.println("text " + (plain > 100) + ", shaped " + (both > plain + 100 && shaped.getAdvance() > 60));
    }
}

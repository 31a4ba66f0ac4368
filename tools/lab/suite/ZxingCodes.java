import com.google.zxing.*;
import com.google.zxing.common.*;
import java.util.Random;

/** Draws barcodes into noisy pictures, and reads them back. */
final class ZxingCodes extends Benchmark {
    private static final int CODES = sized(200, 1200), SIDE = 400;
    private static final BarcodeFormat[] FORMATS = {
        BarcodeFormat.QR_CODE, BarcodeFormat.AZTEC, BarcodeFormat.DATA_MATRIX, BarcodeFormat.CODE_128
    };

    @Override
    void iterate() throws Exception {
        inParallel(thread -> {
            var random = new Random(thread);
            int codes = CODES / THREADS, found = 0;
            for (int code = 0; code < codes; code++) {
                BarcodeFormat format = FORMATS[code % FORMATS.length];
                String text = sentence(random, format == BarcodeFormat.CODE_128 ? 2 : 20);
                BitMatrix bits = new MultiFormatWriter().encode(text, format, SIDE * 3 / 4, SIDE * 3 / 4);
                try {
                    var picture = new BinaryBitmap(new HybridBinarizer(photograph(bits, random)));
                    expect(text, new MultiFormatReader().decode(picture).getText(), "the text of a code");
                    found++;
                } catch (NotFoundException missed) {
                    // The detectors are heuristic, and miss a few codes on any VM.
                }
            }
            expect(true, found > codes * 0.85, "whether most codes were found");
        });
    }

    private static LuminanceSource photograph(BitMatrix bits, Random random) {
        int[] pixels = new int[SIDE * SIDE];
        int left = (SIDE - bits.getWidth()) / 2, top = (SIDE - bits.getHeight()) / 2, noise = random.nextInt();
        for (int i = 0; i < pixels.length; i++) {
            int x = i % SIDE - left, y = i / SIDE - top;
            boolean isDark = x >= 0 && y >= 0 && x < bits.getWidth() && y < bits.getHeight() && bits.get(x, y);
            noise = noise * 1664525 + 1013904223;
            pixels[i] = ((isDark ? 30 : 220) + (noise >>> 28)) * 0x010101;
        }
        return new RGBLuminanceSource(SIDE, SIDE, pixels);
    }
}

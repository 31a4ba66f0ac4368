import java.awt.image.BufferedImage;
import java.util.List;
import java.util.concurrent.Callable;
import jdk.jfr.*;

/** What is refused, beside what works. */
public class Refused {
    public static void main(String[] args) {
        for (Callable<?> attempt : List.<Callable<?>>of(
                () -> new BufferedImage(3, 2, BufferedImage.TYPE_INT_RGB).createGraphics().getColor(),
                java.awt.Frame::new, FlightRecorder::isAvailable, Recording::new, jdk.jfr.consumer.RecordingStream::new)) {
            try {
                System.out.println(attempt.call());
            } catch (Exception | LinkageError e) {
                System.out.println(e.toString().replace("\n", ""));
            }
        }
    }
}

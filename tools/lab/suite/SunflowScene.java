import java.util.Arrays;
import org.sunflow.SunflowAPI;
import org.sunflow.core.Display;
import org.sunflow.image.Color;
import org.sunflow.math.*;
import org.sunflow.system.UI;

/** Ray-traces teapots around a green lamp. The lamp must be in the middle, and every image the same. */
final class SunflowScene extends Benchmark implements Display {
    private static final int SIDE = sized(100, 240);
    private static final String[] SURFACES = {"shiny_diffuse", "glass", "mirror", "diffuse"};

    private final int[] image = new int[SIDE * SIDE];
    private int[] first;

    @Override
    void iterate() {
        UI.set(null);
        var scene = new SunflowAPI();
        scene.parameter("transform", Matrix4.lookAt(new Point3(0, -12, 8), new Point3(0, 0, 2), new Vector3(0, 0, 1)));
        scene.parameter("fov", 50f);
        scene.camera("eye", "pinhole");
        scene.parameter("camera", "eye");
        scene.parameter("threads", THREADS);
        scene.parameter("threads.lowPriority", false);
        scene.parameter("resolutionX", SIDE);
        scene.parameter("resolutionY", SIDE);
        scene.parameter("aa.max", 1);
        scene.parameter("gi.engine", "ambocc");
        scene.parameter("gi.ambocc.samples", 8);
        scene.options(SunflowAPI.DEFAULT_OPTIONS);
        furnish(scene);
        scene.render(SunflowAPI.DEFAULT_OPTIONS, this);

        first = first == null ? image.clone() : first;
        expect(0x00ff00, image[SIDE / 2 * SIDE + SIDE / 2], "the lamp's colour");
        expect(true, Arrays.stream(image).distinct().count() > 100, "whether the scene is shaded");
        expect(true, Arrays.equals(first, image), "whether the image is as before");
    }

    private static void furnish(SunflowAPI scene) {
        scene.parameter("center", new Point3(4, -6, 12));
        scene.parameter("radiance", null, 40, 40, 36);
        scene.parameter("samples", 4);
        scene.light("sun", "sphere");
        scene.parameter("color", null, 0, 1, 0);
        scene.shader("lamp", "constant");
        scene.geometry("ball", "sphere");
        place(scene, "ball", "lamp", Matrix4.translation(0, 0, 2));
        for (String surface : SURFACES) {
            scene.shader(surface, surface);
        }
        scene.parameter("center", new Point3(0, 0, 0));
        scene.parameter("normal", new Vector3(0, 0, 1));
        scene.geometry("floor", "plane");
        place(scene, "floor", "diffuse", Matrix4.IDENTITY);
        for (int pot = 0; pot < 8; pot++) {
            scene.parameter("subdivs", sized(6, 20));
            scene.geometry("pot" + pot, "teapot");
            Matrix4 around = Matrix4.rotateZ(pot * 0.785f).multiply(Matrix4.translation(4, 0, 0));
            place(scene, "pot" + pot, SURFACES[pot % SURFACES.length], around.multiply(Matrix4.scale(0.015f)));
        }
    }

    private static void place(SunflowAPI scene, String shape, String surface, Matrix4 where) {
        scene.parameter("transform", where);
        scene.parameter("shaders", surface);
        scene.instance(shape + " placed", shape);
    }

    @Override
    public void imageUpdate(int left, int top, int width, int height, Color[] colours, float[] alpha) {
        for (int i = 0; i < width * height; i++) {
            image[(top + i / width) * SIDE + left + i % width] = colours[i].toRGB();
        }
    }

    @Override
    public void imageBegin(int width, int height, int bucket) {
        Arrays.fill(image, 0);
    }

    @Override
    public void imagePrepare(int left, int top, int width, int height, int thread) {}

    @Override
    public void imageFill(int left, int top, int width, int height, Color colour, float alpha) {}

    @Override
    public void imageEnd() {}
}

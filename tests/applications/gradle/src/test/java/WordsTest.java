import static org.junit.Assert.assertEquals;

import java.lang.management.ManagementFactory;
import java.util.Map;
import org.junit.Test;

public class WordsTest {
    @Test
    public void countsEachWord() {
        assertEquals(Map.of("to", 2L, "be", 2L, "or", 1L, "not", 1L), Words.count("to be or not to be"));
        var collectors = ManagementFactory.getGarbageCollectorMXBeans().stream().map(bean -> bean.getName()).toList();
        System.out.println("worker: " + System.getProperty("java.vm.name") + " " + collectors);
    }
}

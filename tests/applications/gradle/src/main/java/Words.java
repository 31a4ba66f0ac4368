import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

public class Words {
    public static Map<String, Long> count(String text) {
        return Pattern.compile(" ").splitAsStream(text).collect(Collectors.groupingBy(word -> word, Collectors.counting()));
    }
}

# shellcheck shell=bash
cat >Sum.java <<'JAVA'
import java.nio.file.*;
public class Sum {
    public static void main(String[] args) throws Exception {
        Files.writeString(Path.of("sum"), "" + java.util.stream.IntStream.range(0, 101).parallel().sum());
        System.exit(new ProcessBuilder("cat", "sum").inheritIO().start().waitFor());
    }
}
JAVA
[[ $(java -XX:TieredStopAtLevel=1 Sum.java) == 5050 ]]

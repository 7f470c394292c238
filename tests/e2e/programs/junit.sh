# javac compiles a JUnit suite, and the JVM runs it.
# needs: javac /usr/share/java/junit4.jar
export CLASSPATH=.:/usr/share/java/junit4.jar
cat >FilesTest.java <<'END'
import static org.junit.Assert.assertEquals;

import java.nio.file.*;
import java.util.stream.IntStream;
import org.junit.Test;

public class FilesTest {
    @Test
    public void threadsAdd() {
        assertEquals(499500, IntStream.range(0, 1000).parallel().sum());
    }

    @Test(timeout = 60000)
    public void aWatcherSeesANewFile() throws Exception {
        Path folder = Files.createTempDirectory("watched");
        WatchService watcher = folder.getFileSystem().newWatchService();
        folder.register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
        Files.writeString(folder.resolve("new"), "text");
        assertEquals(Path.of("new"), watcher.take().pollEvents().get(0).context());
    }
}
END
javac FilesTest.java
java org.junit.runner.JUnitCore FilesTest | tee log
grep -qx 'OK (2 tests)' log

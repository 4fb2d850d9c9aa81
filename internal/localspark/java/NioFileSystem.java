package synapsekernel;

import java.io.File;
import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Hadoop's local file system, which sets permissions through java.nio. Without its native library, Hadoop starts a
 * chmod process for each file and directory that it creates, which takes most of the time of a partitioned write.
 *
 * <p>Janino compiles this class, so it uses no generics, lambdas or varargs.
 */
public class NioFileSystem extends LocalFileSystem {
    public NioFileSystem() {
        this(new Raw());
    }

    public NioFileSystem(Raw raw) {
        super(raw);
    }

    /** Never replaces a file, like HDFS and like Hive's local file system, which Spark uses by default. */
    @Override
    public boolean rename(Path source, Path target) throws IOException {
        return !pathToFile(target).isFile() && super.rename(source, target);
    }

    /** The file system without checksums. */
    public static class Raw extends RawLocalFileSystem {
        private static final boolean HAS_MODES =
            FileSystems.getDefault().supportedFileAttributeViews().contains("unix");
        private static final String MODE_ATTRIBUTE = "unix:mode";
        private static final int SET_ID_BITS = 06000;
        private static final LinkOption[] FOLLOW_LINKS = {};

        /** As with chmod, a directory keeps its set-group-ID bit, so that its files belong to a shared group. */
        @Override
        public void setPermission(Path path, FsPermission permission) throws IOException {
            if (!HAS_MODES) {
                super.setPermission(path, permission);
                return;
            }
            File file = pathToFile(path);
            int mode = permission.toShort();
            if (file.isDirectory()) {
                Integer previousMode = (Integer) Files.getAttribute(file.toPath(), MODE_ATTRIBUTE, FOLLOW_LINKS);
                mode |= previousMode.intValue() & SET_ID_BITS;
            }
            Files.setAttribute(file.toPath(), MODE_ATTRIBUTE, Integer.valueOf(mode), FOLLOW_LINKS);
        }
    }
}

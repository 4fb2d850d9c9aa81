package synapsekernel;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumFs;
import org.apache.hadoop.fs.DelegateToFileSystem;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Hadoop's local file system, with the mounts of lakehouse_paths.go. Janino compiles it, so it uses no generics,
 * lambdas or varargs.
 */
public class LakehouseFileSystem extends NioFileSystem {
    public LakehouseFileSystem() {
        super(new Mounted());
    }

    /** Spark and Delta compare qualified paths with the paths that a listing returns. */
    @Override
    public Path makeQualified(Path path) {
        return ((Mounted) getRawFileSystem()).resolveMounts(super.makeQualified(path));
    }

    /** The file system without checksums. */
    public static class Mounted extends NioFileSystem.Raw {
        /** Alternating sources and targets, the longest source first. */
        private String[] mounts = new String[0];

        @Override
        public void setConf(Configuration conf) {
            super.setConf(conf);
            if (conf != null && conf.getRaw("synapse-kernel.mounts") != null) {
                mounts = conf.getRaw("synapse-kernel.mounts").split("\n");
            }
        }

        Path resolveMounts(Path path) {
            String name = (path.isAbsolute() ? path : new Path(getWorkingDirectory(), path)).toUri().getPath();
            for (int index = 0; index < mounts.length; index += 2) {
                String source = mounts[index];
                if (!(name + "/").startsWith(source + "/")) {
                    continue;
                }
                String target = mounts[index + 1];
                String rest = name.substring(source.length());
                if (source.endsWith("/Tables") && rest.length() > 1) {
                    String child = "/" + rest.split("/")[1];
                    String database = child.toLowerCase(Locale.ROOT) + ".db";
                    if (!new File(target + child).exists() && new File(target + database).exists()) {
                        rest = database + rest.substring(child.length());
                    }
                }
                return new Path("file", null, target + rest);
            }
            return path;
        }

        @Override
        public File pathToFile(Path path) {
            checkPath(path);
            return super.pathToFile(resolveMounts(path));
        }

        /** Throws if path is or contains the project or the warehouse. */
        private void checkRemovable(Path path) throws IOException {
            java.nio.file.Path removed = pathToFile(path).getCanonicalFile().toPath();
            for (int index = 0; index < mounts.length; index += 2) {
                boolean isRoot = mounts[index].matches(".*(/lakehouse/default|(?<!/Tables)/Tables)");
                if (isRoot && new File(mounts[index + 1]).getCanonicalFile().toPath().startsWith(removed)) {
                    throw new IOException(removed + " is or contains the whole project or warehouse, and cannot be "
                        + "deleted, moved or overwritten. Name a path below it, such as Files/NAME or Tables/NAME.");
                }
            }
        }

        /** An overwrite begins with this call. */
        @Override
        public boolean delete(Path path, boolean recursive) throws IOException {
            if (pathToFile(path).isDirectory()) {
                checkRemovable(path);
            }
            return super.delete(path, recursive);
        }

        @Override
        public boolean rename(Path source, Path target) throws IOException {
            if (pathToFile(source).isDirectory()) {
                checkRemovable(source);
            }
            return super.rename(source, target);
        }

        /** VACUUM deletes every file that is in a Delta table's directory and not in its log. */
        private Path resolveNewDirectory(Path path) throws IOException {
            if (path.getName().equals("_delta_log")) {
                checkRemovable(path.getParent());
            }
            return resolveMounts(path);
        }

        // Otherwise these would create the parents of a mount's source.
        @Override
        public boolean mkdirs(Path path) throws IOException {
            return super.mkdirs(resolveNewDirectory(path));
        }

        @Override
        public boolean mkdirs(Path path, FsPermission permission) throws IOException {
            return super.mkdirs(resolveNewDirectory(path), permission);
        }

        /** Lists only what a hosted lakehouse has, so that code which deletes each entry reaches nothing else. */
        @Override
        public FileStatus[] listStatus(Path path) throws IOException {
            String name = path.toUri().getPath();
            if (name.matches("(/[A-Za-z]:)?/lakehouse/default")) {
                return new FileStatus[] {describeRoot(path, "Files"), describeRoot(path, "Tables")};
            }
            boolean isTablesRoot = name.matches("(.*/)?Tables(/dbo)?");
            List visible = new ArrayList();
            for (FileStatus status : super.listStatus(resolveMounts(path))) {
                if (!isTablesRoot || !status.getPath().getName().startsWith(".")) {
                    visible.add(status);
                }
            }
            return (FileStatus[]) visible.toArray(new FileStatus[0]);
        }

        private FileStatus describeRoot(Path lakehouse, String name) throws IOException {
            Path root = new Path(resolveMounts(lakehouse), name);
            mkdirs(root);
            return new FileStatus(0L, true, 1, 0L, pathToFile(root).lastModified(), root);
        }
    }

    /** The same file system for FileContext, which streaming checkpoints and Delta's commits use. */
    public static class Context extends ChecksumFs {
        public Context(URI uri, Configuration conf) throws IOException, URISyntaxException {
            super(new MountedContext(conf));
        }
    }

    static class MountedContext extends DelegateToFileSystem {
        MountedContext(Configuration conf) throws IOException, URISyntaxException {
            super(URI.create("file:///"), new Mounted(), conf, "file", false);
        }

        @Override
        public int getUriDefaultPort() {
            return -1;
        }

        @Override
        public boolean isValidName(String name) {
            return true;
        }

        /**
         * Fails if target exists, atomically. Hadoop checks and then renames, so two processes could both commit
         * one version of a Delta table, and the first commit would be lost.
         */
        @Override
        public void renameInternal(Path source, Path target) throws IOException {
            java.nio.file.Path sourceFile = ((Mounted) fsImpl).pathToFile(source).toPath();
            try {
                Files.createLink(((Mounted) fsImpl).pathToFile(target).toPath(), sourceFile);
            } catch (java.nio.file.FileAlreadyExistsException exception) {
                throw new FileAlreadyExistsException("The rename target " + target + " already exists");
            } catch (IOException exception) {
                // A directory cannot be linked, and some file systems have no links.
                super.renameInternal(source, target);
                return;
            }
            Files.delete(sourceFile);
        }
    }
}

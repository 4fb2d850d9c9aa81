package localspark

import (
	"context"
	"log/slog"
)

// nioFileSystem is registered as a service and not in the conf. So the user's fs.file.impl takes precedence, and a
// JVM without the jar uses Spark's default. Hadoop uses the last provider of a scheme on the class path.
var nioFileSystem = javaClass{name: "NioFileSystem", service: "org.apache.hadoop.fs.FileSystem"}

// addNioFileSystem makes writes to local files faster. Spark also works without it.
func (l *Launch) addNioFileSystem(ctx context.Context) {
	jar, err := l.compileJava(ctx, nioFileSystem)
	if err != nil {
		slog.DebugContext(ctx, "starting with Spark's local file system", "error", err)
		return
	}
	l.applyAtStart(&extension{SystemJars: []string{jar}})
}

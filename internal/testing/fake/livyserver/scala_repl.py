"""The spark-shell interpreter in a session's JVM. As in Livy, it interprets one line at a time."""

from __future__ import annotations

import threading
from typing import Any

PRELUDE = """
@transient val spark = org.apache.spark.sql.SparkSession.builder().getOrCreate()
@transient val sc = spark.sparkContext
import org.apache.spark.SparkContext._, spark.implicits._, spark.sql, org.apache.spark.sql.functions._
"""


def is_scala_2_12(jvm: Any) -> bool:
    """Spark 3.5 has Scala 2.12. Spark 4 has 2.13, whose interpreter API differs."""
    return jvm.scala.util.Properties.versionNumberString().startswith("2.12.")


class ScalaRepl:
    """Starts on first use, since most sessions run no Scala. Each call takes its thread's own `jvm`."""

    def __init__(self, class_directory: str) -> None:
        self.class_directory = class_directory
        self.start_lock = threading.Lock()
        self.interpreter: Any = None
        self.output_buffer: Any = None

    def start(self, jvm: Any) -> None:
        with self.start_lock:
            if self.interpreter:
                return
            settings = jvm.scala.tools.nsc.Settings()
            settings.processArgumentString(f'-usejavacp -Yrepl-class-based -Yrepl-outdir "{self.class_directory}"')
            settings.embeddedDefaults(jvm.java.lang.Thread.currentThread().getContextClassLoader())
            self.output_buffer = jvm.java.io.ByteArrayOutputStream()
            package, writer = jvm.scala.tools.nsc.interpreter, jvm.java.io.PrintWriter(self.output_buffer, True)
            if is_scala_2_12(jvm):
                self.interpreter = package.IMain(settings, writer)
                self.interpreter.initializeSynchronous()
            else:
                self.interpreter = package.IMain(settings, package.shell.ReplReporterImpl(settings, writer))
                self.interpreter.initializeCompiler()
            self.interpret(PRELUDE)

    def interpret(self, code: str) -> tuple[str, str]:
        outcome = self.interpreter.interpret(code).toString()
        text = self.output_buffer.toString("UTF-8")
        self.output_buffer.reset()
        return outcome, text

    def run(self, jvm: Any, code: str) -> dict[str, Any]:
        """An error discards the output of the preceding lines."""
        self.start(jvm)
        console = getattr(getattr(jvm.scala, "Console$"), "MODULE$")
        console.setOutDirect(jvm.java.io.PrintStream(self.output_buffer, True, "UTF-8"))
        output = pending = ""
        for line in code.strip().split("\n"):
            pending += line + "\n"
            outcome, text = self.interpret(pending[:-1])
            if outcome == "Error":
                first, *rest = text.splitlines(keepends=True) or ["unknown error"]
                return {"status": "error", "ename": "Error", "evalue": first.strip(), "traceback": rest}
            if outcome == "Success":
                output, pending = output + text, ""
        # A trailing comment also parses as incomplete, but is complete inside braces.
        if pending and self.interpret("{\n" + pending + "}")[0] != "Success":
            return {"status": "error", "ename": "Error", "evalue": "incomplete statement", "traceback": []}
        return {"status": "ok", "data": {"text/plain": output}}

    def complete(self, jvm: Any, code: str, cursor: int) -> list[str]:
        self.start(jvm)
        package = jvm.scala.tools.nsc.interpreter
        if is_scala_2_12(jvm):
            candidates = package.PresentationCompilerCompleter(self.interpreter).complete(code, cursor).candidates()
            return candidates.mkString("\n").splitlines()
        completer = package.shell.ReplCompletion(self.interpreter, package.shell.Accumulator())
        candidates = completer.complete(code, cursor).candidates()
        return [candidates.apply(index).name() for index in range(candidates.size())]

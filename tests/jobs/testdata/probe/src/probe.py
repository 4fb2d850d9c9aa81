"""Reports the arguments, conf, modules and files that the driver and an executor received."""

import json
import sys
from pathlib import Path

import sibling
from pyspark import SparkContext, SparkFiles


def read_on_executor(line):
    import listed
    from pkg import inner

    texts = [Path(SparkFiles.get(name)).read_text() for name in ("lookup.txt", "unpacked/member.txt")]
    return " ".join([line, sibling.VALUE, inner.VALUE, listed.VALUE, *texts])


sc = SparkContext()
sc.textFile(sys.argv[1], 1).map(read_on_executor).saveAsTextFile(sys.argv[2])
sc.stop()
print("PROBE", json.dumps({"args": sys.argv[3:], "conf": sc.getConf().get("spark.probe.text")}))

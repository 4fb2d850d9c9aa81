"""Loads the classes that most tests use, to build the class data archive from which their JVMs start."""

import tempfile

from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
with tempfile.TemporaryDirectory() as directory:
    spark.createDataFrame([(1, "a")], "id int, name string").write.csv(f"{directory}/csv", header=True)
    spark.read.csv(f"{directory}/csv", header=True).groupBy("name").count().write.parquet(f"{directory}/parquet")
    spark.read.parquet(f"{directory}/parquet").createOrReplaceTempView("counts")
    spark.sql("select * from counts order by name").show()

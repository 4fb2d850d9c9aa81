"""The Spark job of sales.ipynb, written by `synapse-kernel export`."""

import argparse

from pyspark.sql import SparkSession

from notebook_helpers import display, from_job_folder

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--min_amount", type=int, default=3)
parser.add_argument("--sales", default=from_job_folder("../sales.csv"), help="file to read")
parser.add_argument("--large", default=from_job_folder("../out/large"), help="folder to write")
parser.add_argument("--count", default=from_job_folder("../out/count"), help="file to write")
args = parser.parse_args()

spark = SparkSession.builder.getOrCreate()

min_amount = args.min_amount

from pyspark.sql import functions as F
from regions import format_region

sales = spark.read.csv(args.sales, header=True, inferSchema=True)
large = sales.where(sales.amount >= min_amount).withColumn("region", F.udf(format_region)("region"))
large.write.mode("overwrite").csv(args.large)
display(large)

with open(args.count, "w") as file:
    print(large.count(), file=file)

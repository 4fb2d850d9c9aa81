from pyspark.sql import functions as F


def decades(frame):
    return frame.withColumn("decade", F.floor(F.col("age") / width) * width)


def people_file():
    return "/".join(["data", "people.csv"])

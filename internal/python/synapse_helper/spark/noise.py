"""Disables PySpark's error log."""

from pyspark.errors import PySparkException


def silence_spark_noise() -> None:
    # Spark 4 logs each query error as several kB of JSON before it raises the error.
    PySparkException._log_exception = lambda _: None

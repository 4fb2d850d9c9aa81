"""Every operation that needs py4j, a JVM object or the SparkContext.

Arguments and results are Python values, sessions and DataFrames, so that Spark Connect could replace this subpackage.
"""

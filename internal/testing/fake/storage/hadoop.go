package storage

import (
	"fmt"

	"synapsekernel/internal/testing/fake/entra"
	"synapsekernel/internal/testing/fake/gateway"
)

// AccountKeyProperty returns the name of the Spark property for the shared key of account.
func AccountKeyProperty(account string, cloud entra.Cloud) string {
	return "spark.hadoop.fs.azure.account.key." + account + ".blob." + cloud.Storage
}

// SparkConf returns the Spark properties with a pool's storage credentials.
func SparkConf(cloud entra.Cloud) map[string]string {
	return map[string]string{
		AccountKeyProperty(WorkspaceAccount, cloud): AccountKey,

		"spark.hadoop.fs.s3.impl":                      "org.apache.hadoop.fs.s3a.S3AFileSystem",
		"spark.hadoop.fs.s3a.endpoint":                 "s3." + AWSRegion + ".amazonaws.com",
		"spark.hadoop.fs.s3a.path.style.access":        "true",
		"spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		"spark.hadoop.fs.s3a.access.key":               AWSAccessKey,
		"spark.hadoop.fs.s3a.secret.key":               AWSSecretKey,
	}
}

// JavaOptions returns the JVM options that route all HTTP and HTTPS requests to proxy.
func JavaOptions(proxy *gateway.Gateway) string {
	return fmt.Sprintf("-Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]d -Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]d "+
		"-Djavax.net.ssl.trustStore=%[3]s",
		proxy.Address.IP, proxy.Address.Port, proxy.CA.JavaFile)
}

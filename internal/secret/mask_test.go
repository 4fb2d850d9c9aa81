package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

func TestMaskConfMasksSecrets(t *testing.T) {
	t.Parallel()
	// The secret is the @@ in the value.
	for key, template := range map[string]string{
		"spark.hadoop.fs.azure.account.key.lake.dfs.core.windows.net": "@@",
		"spark.hadoop.fs.azure.sas.raw.lake.blob.core.windows.net":    "@@",
		"spark.hadoop.fs.azure.account.oauth2.client.secret":          "@@",
		"spark.hadoop.fs.s3a.secret.key":                              "@@",
		"spark.executorEnv.DB_PASSWORD":                               "@@",
		"spark.executorEnv.DB_PWD":                                    "@@",
		"spark.executorEnv.AWS_ACCESS_KEY_ID":                         "@@",
		"spark.es.net.http.auth.pass":                                 "@@",
		"spark.eventhubs.connectionString":                            "@@",
		"X-Api-Key":                                                   "@@",
		"Cookie":                                                      "@@",
		"token":                                                       "@@",

		"spark.jars":                    "https://a.example.com/x.jar?sv=1&sig=@@&sp=r",
		"spark.files":                   "https://a.example.com/x?X-Amz-Signature=@@&a=b",
		"spark.url":                     "jdbc:sqlserver://db;user=u;password=@@;x=1",
		"spark.odbc":                    "Server=db; Password = @@; x=1",
		"spark.oracle":                  "jdbc:oracle:thin:user/@@@host",
		"spark.redis":                   "redis://:@@@host",
		"spark.api":                     "https://example.com/?api_key=@@",
		"spark.kafka.sasl.jaas.config":  `LoginModule required username="u" password="@@";`,
		"spark.command":                 `DB_PASSWORD="${DB_PASSWORD:-@@}"`,
		"spark.repo":                    "https://u:@@@example.com/",
		"spark.driver.extraJavaOptions": "-Dssl.keyStorePassword=@@ -Dx=1",
	} {
		value, expected := strings.Replace(template, "@@", "abc", 1), strings.Replace(template, "@@", Mask, 1)
		if actual := MaskConf(map[string]string{key: value})[key]; actual != expected || !IsInEntry(key, value) {
			t.Errorf("%s: got %q, expected %q; detected: %v", key, actual, expected, IsInEntry(key, value))
		}
	}
}

func TestMaskConfKeepsSettingsAboutSecrets(t *testing.T) {
	t.Parallel()
	const host = ".lake.dfs.core.windows.net"
	for key, value := range map[string]string{
		"spark.hadoop.fs.s3a.aws.credentials.provider":                "org.example.Provider",
		"spark.hadoop.fs.azure.sas.token.provider.type" + host:        "org.example.Provider",
		"spark.hadoop.fs.azure.account.oauth2.client.endpoint" + host: "https://login.example.com/t/oauth2/token",
		"spark.hadoop.fs.azure.account.auth.type" + host:              "OAuth",
		"spark.security.credentials.hive.enabled":                     "false",
		"spark.kubernetes.driver.secretKeyRef.KEY":                    "name:key",
		"spark.sql.warehouse.dir":                                     "abfss://raw@lake.dfs.core.windows.net/w",
		"spark.nlp.tokenizer":                                         "bert",
		"secret_name":                                                 "db-password",
	} {
		if IsInEntry(key, value) || MaskValue(key, value) != value {
			t.Errorf("%s is reported as a secret", key)
		}
	}
}

func TestIsInEntryIgnoresPlaceholderThatMaskValueMasks(t *testing.T) {
	t.Parallel()
	if IsInEntry("db.password", "<Secret>") || MaskValue("db.password", "<Secret>") != Mask {
		t.Error("expected a placeholder to be accepted, and masked")
	}
}

func TestMaskTextKeepsRecordKeysAndCounts(t *testing.T) {
	t.Parallel()
	const id = "3f9a8c7b-1d2e-4f5a-9b8c-7d6e5f4a3b2c"
	for text, expectMasked := range map[string]bool{
		"duplicate key: " + id:                 false,
		"order_key=ORD-2024-00A1-77B2-X9":      false,
		"PASS=1500 FAIL=2":                     false,
		"pass=swordfish":                       true,
		"api_key=" + id:                        true,
		"token=" + id:                          true,
		"https://example.com/?key=" + id:       true,
		"key=3f9a8c7b1d2e4f5a9b8c7d6e5f4a3b2c": true,
	} {
		if actual := MaskText(text); (actual != text) != expectMasked {
			t.Errorf("MaskText(%q) = %q", text, actual)
		}
	}
}

func TestMaskArguments(t *testing.T) {
	t.Parallel()
	arguments := strings.Fields("--password a --api-key=b --token --day c https://h/p?sig=d --user swordfish")
	actual := strings.Join(NewScrubber().With("swordfish").MaskArguments(arguments), " ")
	expected := strings.ReplaceAll("--password * --api-key=* --token --day c https://h/p?sig=* --user *", "*", Mask)
	if actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestScrubMasksEachEncodingLongestFirst(t *testing.T) {
	t.Parallel()
	scrubber := NewScrubber(map[string]string{
		"a.password": `p&ss"word`, "b.token": `p&ss"word-longer`, "c.password": "1", "name": "ordinary",
	})
	actual := scrubber.Scrub(`p&ss"word-longer p%26ss%22word p\u0026ss\"word p&ss\"word ordinary 1`)
	if expected := strings.Repeat(Mask+" ", 4) + "ordinary 1"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
	if actual := (*Scrubber)(nil).Scrub("text ?sig=abc"); actual != "text ?sig="+Mask {
		t.Errorf("with no known secrets, got %q", actual)
	}
}

func TestScrubErrorKeepsChain(t *testing.T) {
	t.Parallel()
	scrubber := NewScrubber(map[string]string{"a.password": "swordfish"})
	err := scrubber.ScrubError(fmt.Errorf("swordfish: %w", fs.ErrPermission))
	if err.Error() != Mask+": permission denied" || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	if err := scrubber.ScrubError(nil); err != nil {
		t.Errorf("got %v for nil", err)
	}
}

func TestWriterMasksSecretSplitAcrossWrites(t *testing.T) {
	t.Parallel()
	const log = "one swordfish\nurl ?sig=abcdef\nlast swordfish"
	for split := range len(log) {
		var output strings.Builder
		scrubber := NewScrubber(map[string]string{"spark.db.password": "swordfish"}).With("other-value")
		writer := scrubber.NewWriter(&output)
		fmt.Fprint(writer, log[:split])
		fmt.Fprint(writer, log[split:])
		writer.Flush()
		if expected := strings.ReplaceAll("one *\nurl ?sig=*\nlast *", "*", Mask); output.String() != expected {
			t.Errorf("split at %d: got %q", split, output.String())
		}
	}
}

// sparkLog is a format for a task index. Some lines have a name or hint that the detector must examine.
const sparkLog = `26/01/08 14:56:01 INFO TaskSetManager: Starting task %[1]d.0 in stage 3.0 (TID %[1]d) ` +
	`(vm-1a2b3c.internal, executor 2, partition %[1]d, PROCESS_LOCAL, 9431 bytes)
26/01/08 14:56:01 INFO FileScanRDD: Reading File path: abfss://raw@lake.dfs.core.windows.net/sales/` +
	`part-%[1]d-3f9a8c7b-1d2e-4f5a-9b8c-7d6e5f4a3b2c.snappy.parquet, range: 0-134217728, partition values: [empty row]
26/01/08 14:56:02 INFO BlockManagerInfo: Added broadcast_%[1]d_piece0 in memory on 10.0.0.4:41235 (size: 34.1 KiB)
26/01/08 14:56:02 INFO TransportClientFactory: Successfully created connection to /10.0.0.4:7077 after 2 ms
	at org.apache.spark.sql.execution.datasources.FileFormatWriter$.executeTask(FileFormatWriter.scala:%[1]d)
26/01/08 14:56:03 INFO DAGScheduler: Job %[1]d finished: parquet at NativeMethodAccessorImpl.java:0, took 1.52 s
26/01/08 14:56:03 INFO Executor: Finished task %[1]d.0 in stage 3.0 (TID %[1]d). 2723 bytes result sent to driver
+- HashAggregate(keys=[customer_id#%[1]d], functions=[partial_count(1)])
`

func BenchmarkWriter(b *testing.B) {
	var log []byte
	for index := 0; len(log) < 1<<20; index++ {
		log = fmt.Appendf(log, sparkLog, index)
	}
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		writer := NewScrubber().With("swordfish").NewWriter(io.Discard)
		for chunk := range slices.Chunk(log, 32<<10) {
			_, _ = writer.Write(chunk)
		}
	}
}

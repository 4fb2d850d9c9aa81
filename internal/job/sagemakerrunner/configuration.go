package sagemakerrunner

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/secret"
	"synapsekernel/internal/suggest"
)

// Classification is a group of settings for SageMaker's Spark container, such as spark-env.
type Classification struct {
	Classification string            `toml:"classification" json:"Classification"`
	Properties     map[string]string `toml:"properties" json:"Properties"`
	Configurations []Classification  `toml:"configurations" json:"Configurations,omitempty"`
}

var classificationNames = []string{
	"core-site", "hadoop-env", "hadoop-log4j", "hive-env", "hive-log4j", "hive-exec-log4j", "hive-site",
	"spark-defaults", "spark-env", "spark-log4j", "spark-hive-site", "spark-metrics", "yarn-env", "yarn-site",
}

// The container writes "KEY VALUE" lines to a Java properties file without escaping them.
var (
	valueEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
	keyEscaper   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, " ", `\ `, ":", `\:`, "=", `\=`)
)

// addConfiguration stages the pool's classifications, followed by the job's conf, which therefore overrides them.
func (s *submission) addConfiguration(poolConfiguration []Classification) error {
	properties := map[string]string{}
	for key, value := range s.conf {
		value = valueEscaper.Replace(value)
		if strings.IndexAny(value, "=:") == 0 {
			value = `\` + value
		}
		properties[keyEscaper.Replace(key)] = value
	}
	s.configuration = addEmptyProperties(poolConfiguration)
	if len(properties) > 0 {
		jobConf := Classification{Classification: "spark-defaults", Properties: properties}
		s.configuration = append(s.configuration, jobConf)
	}
	if len(s.configuration) == 0 {
		return nil
	}
	text, err := json.Marshal(s.configuration)
	s.addInput("conf", s.area.Add(storage.Item{Name: "input/conf/configuration.json", Data: text}))
	return err
}

// checkNoSecrets rejects secrets in conf, because the container stores and logs every value.
func checkNoSecrets(conf map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		if secret.IsInEntry(key, conf[key]) {
			return fmt.Errorf("the conf %s looks like a secret, and SageMaker's container would save it in S3 and "+
				"print it to CloudWatch. Let the job use its role, or read the value from Secrets Manager. "+
				"If it is not a secret, put it in the pool's spark-defaults configuration", key)
		}
	}
	return nil
}

// addEmptyProperties returns a copy in which no Properties is nil, because the container requires that field.
func addEmptyProperties(classifications []Classification) []Classification {
	classifications = slices.Clone(classifications)
	for index := range classifications {
		classification := &classifications[index]
		if classification.Properties == nil {
			classification.Properties = map[string]string{}
		}
		classification.Configurations = addEmptyProperties(classification.Configurations)
	}
	return classifications
}

// validate rejects what the container would reject only after its instances have started.
func (c Classification) validate() error {
	isEnv := strings.HasSuffix(c.Classification, "-env")
	isNotExport := func(nested Classification) bool { return nested.Classification != "export" }
	hasOnlyExports := len(c.Configurations) > 0 && !slices.ContainsFunc(c.Configurations, isNotExport)
	switch {
	case !slices.Contains(classificationNames, c.Classification):
		return fmt.Errorf("the classification %q is not one of %s%s", c.Classification,
			strings.Join(classificationNames, ", "), suggest.Hint(c.Classification, classificationNames))
	case isEnv && (len(c.Properties) > 0 || !hasOnlyExports):
		return fmt.Errorf(`%s takes its variables as configurations = `+
			`[{ classification = "export", properties = { NAME = "value" } }]`, c.Classification)
	case !isEnv && len(c.Configurations) > 0:
		return fmt.Errorf("%s takes properties, and no nested configurations", c.Classification)
	}
	return nil
}

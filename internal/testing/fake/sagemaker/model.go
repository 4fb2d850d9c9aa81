package sagemaker

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"synapsekernel/internal/testing/fake/storage"
)

// createRequest is the part of CreateProcessingJob that a Spark job can use.
type createRequest struct {
	ProcessingJobName string
	RoleArn           string
	AppSpecification  struct {
		ImageURI                                string `json:"ImageUri"`
		ContainerEntrypoint, ContainerArguments []string
	}
	ProcessingResources struct {
		ClusterConfig struct {
			InstanceType                  string
			InstanceCount, VolumeSizeInGB int
		}
	}
	ProcessingInputs []struct {
		InputName  string
		AppManaged bool
		S3Input    struct{ S3Uri, LocalPath, S3DataType, S3InputMode, S3DataDistributionType, S3CompressionType string }
	}
	ProcessingOutputConfig struct {
		Outputs []struct {
			OutputName string
			AppManaged bool
			S3Output   struct{ S3Uri, LocalPath, S3UploadMode string }
		}
	}
	StoppingCondition *struct{ MaxRuntimeInSeconds int }
	Environment       map[string]string
	Tags              []struct{ Key, Value string }
}

// constraints collects a request's violations of the API model.
type constraints []string

func (c *constraints) require(condition bool, field, constraint string) {
	if !condition {
		*c = append(*c, fmt.Sprintf("Value at '%s' failed to satisfy constraint: Member must %s", field, constraint))
	}
}

func (c *constraints) requireRange(field string, value, minValue, maxValue int) {
	c.require(minValue <= value && value <= maxValue, field, fmt.Sprintf("be from %d to %d", minValue, maxValue))
}

func (c *constraints) requirePattern(field, value string, maxLength int, pattern string) {
	c.require(utf8.RuneCountInString(value) <= maxLength, field,
		fmt.Sprintf("have length less than or equal to %d", maxLength))
	c.require(regexp.MustCompile("^(?:"+pattern+")$").MatchString(value), field,
		"satisfy regular expression pattern: "+pattern)
}

func (c *constraints) requireOneOf(field, value string, allowed ...string) {
	c.require(slices.Contains(allowed, value), field, fmt.Sprintf("satisfy enum value set: %v", allowed))
}

func (c *constraints) requireArguments(field string, arguments []string) {
	if arguments != nil {
		c.requireRange(field+".length", len(arguments), 1, 100)
	}
	for _, argument := range arguments {
		c.requirePattern(field, argument, 256, ".*")
	}
}

// requireChannel validates an input or output. Its name and localPath must not be in seen.
func (c *constraints) requireChannel(seen map[string]bool, name, uri, localPath string) {
	c.requirePattern("s3Uri", uri, 1024, "(https|s3)://([^/]+)/?(.*)")
	c.requirePattern("localPath", localPath, 256, "/opt/ml/processing/.+")
	c.require(name != "" && !seen[name] && !seen[localPath], "name", "be unique, with a unique localPath")
	seen[name], seen[localPath] = true, true
}

func (r *createRequest) validate() *apiError {
	var violations constraints
	violations.requirePattern("processingJobName", r.ProcessingJobName, 63, "[a-zA-Z0-9](-*[a-zA-Z0-9]){0,62}")
	violations.requirePattern("roleArn", r.RoleArn, 2048, `arn:aws[a-z\-]*:iam::\d{12}:role/?[a-zA-Z_0-9+=,.@\-_/]+`)
	violations.requirePattern("appSpecification.imageUri", r.AppSpecification.ImageURI, 255, ".+")
	violations.requireArguments("appSpecification.containerEntrypoint", r.AppSpecification.ContainerEntrypoint)
	violations.requireArguments("appSpecification.containerArguments", r.AppSpecification.ContainerArguments)
	cluster := r.ProcessingResources.ClusterConfig
	violations.requirePattern("clusterConfig.instanceType", cluster.InstanceType, 64,
		`ml\.[tmcrpg]\d[a-z-]*\.(medium|large|\d*xlarge)`)
	violations.requireRange("clusterConfig.instanceCount", cluster.InstanceCount, 1, 100)
	violations.requireRange("clusterConfig.volumeSizeInGB", cluster.VolumeSizeInGB, 1, 16384)
	if r.StoppingCondition != nil {
		violations.requireRange("stoppingCondition.maxRuntimeInSeconds", r.StoppingCondition.MaxRuntimeInSeconds, 1,
			777600)
	}
	seen := map[string]bool{}
	violations.requireRange("processingInputs.length", len(r.ProcessingInputs), 0, 10)
	for _, input := range r.ProcessingInputs {
		source := input.S3Input
		violations.requireChannel(seen, input.InputName, source.S3Uri, source.LocalPath)
		violations.requireOneOf("s3DataType", source.S3DataType, "S3Prefix")
		violations.requireOneOf("s3InputMode", source.S3InputMode, "File")
		violations.requireOneOf("s3DataDistributionType", source.S3DataDistributionType, "", "FullyReplicated")
		violations.requireOneOf("s3CompressionType", source.S3CompressionType, "", "None")
	}
	violations.requireRange("outputs.length", len(r.ProcessingOutputConfig.Outputs), 0, 10)
	for _, output := range r.ProcessingOutputConfig.Outputs {
		violations.requireChannel(seen, output.OutputName, output.S3Output.S3Uri, output.S3Output.LocalPath)
		violations.requireOneOf("s3UploadMode", output.S3Output.S3UploadMode, "Continuous", "EndOfJob")
	}
	violations.requireRange("tags.length", len(r.Tags), 0, 50)
	for _, tag := range r.Tags {
		const character = `[\p{L}\p{Z}\p{N}_.:/=+\-@]`
		violations.requirePattern("tags.key", tag.Key, 128, character+"+")
		violations.requirePattern("tags.value", tag.Value, 256, character+"*")
	}
	violations.requireRange("environment.length", len(r.Environment), 0, 100)
	if len(violations) > 0 {
		return newValidationError("%d validation errors detected: %s", len(violations), strings.Join(violations, "; "))
	}
	if !strings.Contains(r.RoleArn, "::"+storage.AWSAccount+":") {
		return &apiError{"AccessDeniedException", "Cross-account pass role is not allowed."}
	}
	return nil
}

package sagemakerrunner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/job/staging"
	"synapsekernel/internal/job/supervisor"
	"synapsekernel/internal/secret"
)

const (
	containerInputDirectory    = "/opt/ml/processing/input"
	containerEventLogDirectory = "/opt/ml/processing/spark-events/"
	defaultVolumeSizeGB        = 30
)

// submission is the request for one step, and the files that it refers to.
type submission struct {
	request       *sagemaker.CreateProcessingJobInput
	area          *staging.Area
	conf          map[string]string
	configuration []Classification
}

// buildSubmission checks every limit, and uploads nothing.
func (r *Runner) buildSubmission(task supervisor.Task, region string) (*submission, error) {
	if task.Step.Environment != nil {
		return nil, supervisor.NewEnvironmentError(r.pool)
	}
	request, err := r.options.buildRequest(region)
	if err != nil {
		return nil, fmt.Errorf("pool %s in %s: %w", r.pool.Name, r.options.ConfigPath, err)
	}
	request.ProcessingJobName, request.Tags = &task.Name, convertTags(task.Tags)
	conf, confErr := r.pool.MergeConf(task.Step.ConfText())
	area, areaErr := staging.NewArea(r.options.Storage.URI, task.Name, task.Step)
	if err := cmp.Or(confErr, areaErr); err != nil {
		return nil, err
	}
	arguments, err := area.Step.Arguments()
	if err != nil {
		return nil, err
	}
	if len(arguments) > 0 {
		request.AppSpecification.ContainerArguments = arguments
	}
	s := &submission{request: request, area: area, conf: conf}
	mainFile, err := s.addProgram()
	if err != nil {
		return nil, err
	}
	if r.managesEventLogs(task) {
		s.addEventLogs(r.LocateEventLogs(task))
	}
	s.appendEntrypoint(mainFile)
	if err := cmp.Or(checkNoSecrets(conf), s.addConfiguration(r.options.Configuration)); err != nil {
		return nil, err
	}
	return s, checkLimits(request, r.pool.NewScrubber(conf))
}

// buildRequest returns the part of a request that depends only on the pool's entry.
func (o Options) buildRequest(region string) (*sagemaker.CreateProcessingJobInput, error) {
	if err := o.validate(region); err != nil {
		return nil, err
	}
	image, err := o.selectImage(region)
	request := &sagemaker.CreateProcessingJobInput{
		RoleArn:          &o.Role,
		AppSpecification: &types.AppSpecification{ImageUri: &image, ContainerEntrypoint: []string{"smspark-submit"}},
		ProcessingResources: &types.ProcessingResources{ClusterConfig: &types.ProcessingClusterConfig{
			InstanceType:   types.ProcessingInstanceType(o.InstanceType),
			InstanceCount:  new(int32(cmp.Or(o.InstanceCount, 1))),
			VolumeSizeInGB: new(int32(cmp.Or(o.VolumeSizeGB, defaultVolumeSizeGB))),
		}},
	}
	if o.MaxRuntimeSeconds != 0 {
		seconds := int32(o.MaxRuntimeSeconds)
		request.StoppingCondition = &types.ProcessingStoppingCondition{MaxRuntimeInSeconds: &seconds}
	}
	return request, err
}

func (s *submission) appendEntrypoint(arguments ...string) {
	application := s.request.AppSpecification
	application.ContainerEntrypoint = append(application.ContainerEntrypoint, arguments...)
}

// addInput makes SageMaker copy the objects at uri into a directory of the container, and returns that directory.
func (s *submission) addInput(name, uri string) string {
	directory := path.Join(containerInputDirectory, name)
	s.request.ProcessingInputs = append(s.request.ProcessingInputs, types.ProcessingInput{
		InputName: &name, AppManaged: new(false),
		S3Input: &types.ProcessingS3Input{
			S3Uri: new(normalizeS3URI(uri)), LocalPath: &directory,
			S3DataType: types.ProcessingS3DataTypeS3Prefix, S3InputMode: types.ProcessingS3InputModeFile,
			S3DataDistributionType: types.ProcessingS3DataDistributionTypeFullyreplicated,
			S3CompressionType:      types.ProcessingS3CompressionTypeNone,
		},
	})
	return directory
}

func (s *submission) addEventLogs(uri string) {
	s.appendEntrypoint("--local-spark-event-logs-dir", containerEventLogDirectory)
	s.request.ProcessingOutputConfig = &types.ProcessingOutputConfig{Outputs: []types.ProcessingOutput{{
		OutputName: new("output-1"), AppManaged: new(false),
		S3Output: &types.ProcessingS3Output{
			S3Uri: new(normalizeS3URI(uri)), LocalPath: new(containerEventLogDirectory),
			S3UploadMode: types.ProcessingS3UploadModeContinuous,
		},
	}}}
}

func (r *Runner) LocateOutput(relativePath string) (string, error) {
	return r.options.Storage.Locate(r.pool.Name, relativePath)
}

// managesEventLogs is false if conf redirects or disables event logs, because the container's option overrides conf.
func (r *Runner) managesEventLogs(task supervisor.Task) bool {
	return task.GetConfValue(r.pool, supervisor.EventLogDirectoryKey) == "" &&
		!strings.EqualFold(task.GetConfValue(r.pool, supervisor.EventLogEnabledKey), "false")
}

// LocateEventLogs returns spark.eventLog.dir, or else the job's prefix under event_logs or staging.
func (r *Runner) LocateEventLogs(task supervisor.Task) string {
	switch {
	case !r.managesEventLogs(task):
		return task.GetConfValue(r.pool, supervisor.EventLogDirectoryKey)
	case r.options.Storage.EventLogs != "":
		return storage.Join(r.options.Storage.EventLogs, task.JobName)
	default:
		return storage.Join(r.options.Storage.URI, task.JobName, "spark-events")
	}
}

func isS3(uri string) bool { return strings.HasPrefix(normalizeS3URI(uri), "s3://") }

// normalizeS3URI replaces Hadoop's s3a scheme, which SageMaker rejects.
func normalizeS3URI(uri string) string {
	if location, ok := strings.CutPrefix(uri, "s3a://"); ok {
		return "s3://" + location
	}
	return uri
}

var invalidTagCharacters = regexp.MustCompile(`[^\p{L}\p{Z}\p{N}_.:/=+\-@]`)

// convertTags limits a file's tags to the characters and lengths that AWS allows. It omits the tags that export
// adds, because tagging requires an additional permission.
func convertTags(fileTags map[string]string) []types.Tag {
	sanitize := func(text string, maxLength int) *string {
		return new(fmt.Sprintf("%.*s", maxLength, invalidTagCharacters.ReplaceAllString(text, "_")))
	}
	var tags []types.Tag
	for _, key := range slices.Sorted(maps.Keys(fileTags)) {
		if !strings.HasPrefix(key, spec.TagPrefix) {
			tags = append(tags, types.Tag{Key: sanitize(key, 128), Value: sanitize(fileTags[key], 256)})
		}
	}
	return tags
}

func checkLimits(request *sagemaker.CreateProcessingJobInput, scrubber *secret.Scrubber) error {
	application := request.AppSpecification
	switch name := *request.ProcessingJobName; {
	case len(name) > maxNameLength || !jobNamePattern.MatchString(name):
		return fmt.Errorf("a SageMaker job name has at most %d letters, digits and inner hyphens, so %s is invalid: "+
			"pass --name", maxNameLength, name)
	case len(application.ContainerArguments) > maxArgumentCount:
		return fmt.Errorf("SageMaker takes %d arguments at most, and args has %d: pass some in a file",
			maxArgumentCount, len(application.ContainerArguments))
	case len(request.Tags) > maxTagCount:
		return fmt.Errorf("SageMaker takes %d tags at most, and the file has %d", maxTagCount, len(request.Tags))
	}
	for _, arguments := range [][]string{application.ContainerEntrypoint, application.ContainerArguments} {
		for index, argument := range arguments {
			length := utf8.RuneCountInString(argument)
			if length > maxArgumentLength || strings.ContainsAny(argument, "\r\n") {
				return fmt.Errorf("SageMaker takes arguments of one line and at most %d characters, "+
					"so %.40q (%d characters) is invalid: shorten it, or pass it in a file",
					maxArgumentLength, scrubber.MaskArguments(arguments)[index], length)
			}
		}
	}
	for _, input := range request.ProcessingInputs {
		if uri := *input.S3Input.S3Uri; len(uri) > maxURILength {
			return fmt.Errorf("the S3 URI %.60s… exceeds SageMaker's limit of %d characters", uri, maxURILength)
		}
	}
	return nil
}

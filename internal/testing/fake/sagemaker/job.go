package sagemaker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"synapsekernel/internal/testing/fake/environment"
	"synapsekernel/internal/testing/fake/proc"
	"synapsekernel/internal/testing/fake/storage"
	"synapsekernel/internal/testing/fake/web"
)

const defaultRuntimeSeconds = 86400

var managedImage = regexp.MustCompile(`^173754725891\.dkr\.ecr\.us-east-1\.amazonaws\.com/` +
	`sagemaker-spark-processing:(2\.4|3\.[01235])-cpu(-py\d+-v[\d.]+)?$`)

// processingJob is one job, from instance provisioning to the upload of its outputs.
type processingJob struct {
	env               *environment.Environment
	request           createRequest
	aws               awsClient
	maxRuntimeSeconds int
	// root is the host directory that replaces the container's /.
	root    string
	stopCtx context.Context
	cancel  func()

	mu                          sync.Mutex
	status, reason, exitMessage string
	times                       map[string]time.Time
}

func newJob(env *environment.Environment, request createRequest) *processingJob {
	job := &processingJob{
		env: env, request: request, aws: awsClient{env.AWS}, maxRuntimeSeconds: defaultRuntimeSeconds,
		root:   filepath.Join(env.Dir, "sagemaker", request.ProcessingJobName),
		status: "InProgress", times: map[string]time.Time{"CreationTime": time.Now()},
	}
	if request.StoppingCondition != nil {
		job.maxRuntimeSeconds = request.StoppingCondition.MaxRuntimeInSeconds
	}
	job.stopCtx, job.cancel = context.WithCancel(context.Background())
	return job
}

func (j *processingJob) formatARN() string {
	return fmt.Sprintf("arn:aws:sagemaker:%s:%s:processing-job/%s", storage.AWSRegion, storage.AWSAccount,
		j.request.ProcessingJobName)
}

func (j *processingJob) describe() web.Object {
	j.mu.Lock()
	defer j.mu.Unlock()
	description := web.Object{
		"ProcessingJobName":   j.request.ProcessingJobName,
		"ProcessingJobArn":    j.formatARN(),
		"ProcessingJobStatus": j.status,
		"RoleArn":             j.request.RoleArn,
		"AppSpecification":    j.request.AppSpecification,
		"ProcessingResources": j.request.ProcessingResources,
		"StoppingCondition":   web.Object{"MaxRuntimeInSeconds": j.maxRuntimeSeconds},
	}
	for field, timestamp := range j.times {
		description[field] = float64(timestamp.UnixMilli()) / 1000
	}
	for field, text := range map[string]string{"FailureReason": j.reason, "ExitMessage": j.exitMessage} {
		if text != "" {
			description[field] = text
		}
	}
	return description
}

func (j *processingJob) stop() *apiError {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.status != "InProgress" {
		return newValidationError("The request was rejected because the processing job is in status %s.", j.status)
	}
	j.status = "Stopping"
	j.cancel()
	return nil
}

var errStopped = errors.New("stopped")

// containerError is a non-zero exit of the container, as opposed to a provisioning or transfer error.
type containerError struct {
	code    int
	message string
}

func (e containerError) Error() string {
	return fmt.Sprintf("AlgorithmError: See job logs for more information, exit code: %d", e.code)
}

func (j *processingJob) run() {
	err := j.execute()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.times["ProcessingEndTime"] = time.Now()
	var exit containerError
	switch {
	case err == nil:
		j.status = "Completed"
	case errors.Is(err, errStopped):
		j.status = "Stopped"
	case errors.As(err, &exit):
		j.exitMessage = exit.message
		fallthrough
	default:
		j.status, j.reason = "Failed", err.Error()
	}
}

func (j *processingJob) execute() error {
	start := j.env.Settings.Get().Start
	select {
	case <-time.After(start.Delay):
	case <-j.stopCtx.Done():
		return errStopped
	}
	if start.Fail {
		return errors.New("CapacityError: Unable to provision requested ML compute capacity.")
	}
	if image := j.request.AppSpecification.ImageURI; !managedImage.MatchString(image) {
		return fmt.Errorf("ClientError: API error (404): manifest for %s not found", image)
	}
	j.mu.Lock()
	j.times["ProcessingStartTime"] = time.Now()
	j.mu.Unlock()
	ctx, cancel := context.WithTimeout(j.stopCtx, time.Duration(j.maxRuntimeSeconds)*time.Second)
	defer cancel()

	defer os.RemoveAll(j.root)
	for _, input := range j.request.ProcessingInputs {
		if err := j.aws.download(input.S3Input.S3Uri, j.root+input.S3Input.LocalPath); err != nil {
			return fmt.Errorf("ClientError: Failed to download data. %w", err)
		}
	}
	err := j.runContainer(ctx)
	for _, output := range j.request.ProcessingOutputConfig.Outputs {
		err = errors.Join(err, j.aws.upload(j.root+output.S3Output.LocalPath, output.S3Output.S3Uri))
	}
	return err
}

func (j *processingJob) runContainer(ctx context.Context) error {
	log := j.aws.createLogStreams(j.request.ProcessingJobName,
		j.request.ProcessingResources.ClusterConfig.InstanceCount)
	app := j.request.AppSpecification
	jobContainer := container{j.root, j.env.Spark}
	command, err := jobContainer.buildCommand(append(app.ContainerEntrypoint, app.ContainerArguments...))
	if err != nil {
		log.send([]string{err.Error()})
		return containerError{127, "Algorithm Error: " + err.Error()}
	}
	process, err := proc.Start(command, math.MaxInt, true)
	if err != nil {
		return err
	}
	defer func() { log.send(process.Stdout.Lines()) }()
	for {
		select {
		case <-time.After(250 * time.Millisecond):
			log.send(process.Stdout.Lines())
		case <-ctx.Done():
			process.Kill()
			return errStopped
		case <-process.Done:
			if code := command.ProcessState.ExitCode(); code != 0 {
				return containerError{
					code,
					fmt.Sprintf(
						"Algorithm Error: (caused by CalledProcessError): spark failed with a non-zero exit code: "+
							"Command 'spark-submit' returned non-zero exit status %d.",
						code,
					),
				}
			}
			return nil
		}
	}
}

package sagemakerrunner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"synapsekernel/internal/job"
)

const logGroup = "/aws/sagemaker/ProcessingJobs"

// Each instance has a stream, and the driver runs on the first.
var driverStreamPattern = regexp.MustCompile(`/algo-1(\D|$)`)

// OpenLog returns a reader of the driver's log in CloudWatch.
func (r *Runner) OpenLog(ref job.Ref) job.LogReader { return &logReader{runner: r, ref: ref} }

type logReader struct {
	runner        *Runner
	ref           job.Ref
	stream, token *string
}

func (l *logReader) CopyNew(ctx context.Context, output io.Writer) error {
	operation, err := l.runner.newOperation(ctx, l.ref)
	if err != nil {
		return err
	}
	client := cloudwatchlogs.NewFromConfig(operation.config)
	if l.stream == nil {
		err = l.findStream(ctx, client)
	}
	if l.stream != nil {
		err = l.copyEvents(ctx, client, output)
	}
	// The log group does not exist until the account's first job writes to it.
	if err == nil || errors.As(err, new(*types.ResourceNotFoundException)) {
		return nil
	}
	return fmt.Errorf("reading the log from CloudWatch: %w", translateError(err))
}

func (l *logReader) findStream(ctx context.Context, client *cloudwatchlogs.Client) error {
	streams, err := client.DescribeLogStreams(ctx, &cloudwatchlogs.DescribeLogStreamsInput{
		LogGroupName: new(logGroup), LogStreamNamePrefix: new(l.ref.Name + "/algo-1"),
	})
	if err != nil {
		return err
	}
	for _, stream := range streams.LogStreams {
		if driverStreamPattern.MatchString(aws.ToString(stream.LogStreamName)) {
			l.stream = stream.LogStreamName
		}
	}
	return nil
}

// copyEvents reads until the token repeats: an empty page does not mark the end.
func (l *logReader) copyEvents(ctx context.Context, client *cloudwatchlogs.Client, output io.Writer) error {
	for {
		page, err := client.GetLogEvents(ctx, &cloudwatchlogs.GetLogEventsInput{
			LogGroupName: new(logGroup), LogStreamName: l.stream, StartFromHead: new(true), NextToken: l.token,
		})
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			if _, err := fmt.Fprintln(output, strings.TrimSuffix(aws.ToString(event.Message), "\n")); err != nil {
				return err
			}
		}
		if page.NextForwardToken == nil || *page.NextForwardToken == aws.ToString(l.token) {
			return nil
		}
		l.token = page.NextForwardToken
	}
}

package fakejob

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

// SageMaker is the Processing API of SageMaker, with CloudWatch Logs and an S3 that discards uploads.
type SageMaker struct{ Service }

// StartSageMaker directs every AWS client of the test to a new SageMaker. Call IsolateUser first.
func StartSageMaker(t testing.TB) *SageMaker {
	service := new(SageMaker)
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	return service
}

func (s *SageMaker) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	reject := func(code, message string) {
		writer.WriteHeader(http.StatusBadRequest)
		writeJSON(writer, map[string]any{"__type": code, "message": message})
	}
	var fields struct{ ProcessingJobName, LogStreamNamePrefix, LogStreamName, NextToken string }
	_ = json.Unmarshal(body, &fields)
	name, _, _ := strings.Cut(fields.ProcessingJobName+fields.LogStreamNamePrefix+fields.LogStreamName, "/")
	job := s.find(name)
	jobARN := map[string]any{"ProcessingJobArn": "arn:aws:sagemaker:us-east-1:123456789012:processing-job/" + name}
	_, operation, _ := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	switch {
	case operation == "": // S3.
	case operation == "CreateProcessingJob" && job != nil:
		reject("ResourceInUse", "Job name must be unique")
	case operation == "CreateProcessingJob":
		if s.create(writer, name, body) != nil {
			writeJSON(writer, jobARN)
		}
	case job == nil:
		reject("ValidationException", "Could not find requested job with name "+name)
	case operation == "DescribeProcessingJob":
		writeJSON(writer, jobARN, map[string]any{"ProcessingJobStatus": job.State}, job.Fields)
	case operation == "StopProcessingJob" && job.State != "InProgress":
		reject("ValidationException", "The request was rejected because the job is in status "+job.State)
	case operation == "StopProcessingJob":
		job.State = "Stopped"
		writeJSON(writer)
	case operation == "DescribeLogStreams":
		streams := []map[string]string{{"logStreamName": name + "/algo-1-17"}, {"logStreamName": name + "/algo-10-17"}}
		writeJSON(writer, map[string]any{"logStreams": streams})
	case operation == "GetLogEvents" && fields.LogStreamName == name+"/algo-1-17":
		// One event per page. The token repeats at the end.
		index, _ := strconv.Atoi(fields.NextToken)
		var events []map[string]string
		if index < len(job.Log) {
			events = append(events, map[string]string{"message": job.Log[index]})
		}
		writeJSON(writer, map[string]any{"events": events, "nextForwardToken": strconv.Itoa(index + len(events))})
	default:
		reject("UnknownOperationException", operation)
	}
}

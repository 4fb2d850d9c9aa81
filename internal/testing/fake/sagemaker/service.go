// Package sagemaker fakes SageMaker Processing and its managed Spark container. It validates requests against the API
// model, and runs each job on real Spark, with moto as S3 and CloudWatch Logs.
package sagemaker

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"synapsekernel/internal/testing/fake/environment"
	"synapsekernel/internal/testing/fake/faults"
	"synapsekernel/internal/testing/fake/sigv4"
	"synapsekernel/internal/testing/fake/storage"
	"synapsekernel/internal/testing/fake/web"
)

const (
	host        = "api.sagemaker." + storage.AWSRegion + ".amazonaws.com"
	role        = "arn:aws:iam::" + storage.AWSAccount + ":role/spark"
	contentType = "application/x-amz-json-1.1"
)

// Serve adds SageMaker to env, as the pool "aws".
func Serve(env *environment.Environment) error {
	env.Serve(host, &service{env: env, jobs: map[string]*processingJob{}}, writeFault)
	env.Handshake.Details["role"] = role
	return env.AddPool("aws", web.Object{
		"type": "sagemaker", "region": storage.AWSRegion, "role": role,
		"instance_type": "ml.m5.xlarge", "instance_count": 2, "staging": "s3://staging/jobs",
	})
}

type service struct {
	env *environment.Environment

	mu   sync.Mutex
	jobs map[string]*processingJob
}

// apiError is an error in AWS's JSON protocol.
type apiError struct {
	Code    string `json:"__type"`
	Message string `json:"message"`
}

func newValidationError(format string, args ...any) *apiError {
	return &apiError{"ValidationException", fmt.Sprintf(format, args...)}
}

func writeFault(w http.ResponseWriter, _ *http.Request, fault faults.Fault) bool {
	response, found := map[faults.Fault]apiError{
		faults.Throttled: {"ThrottlingException", "Rate exceeded"},
		faults.Forbidden: {"AccessDeniedException", "User is not authorized to perform this operation"},
		faults.OverQuota: {"ResourceLimitExceeded",
			"The account-level service limit 'ml.m5.xlarge for processing job usage' is 0 Instances."},
	}[fault]
	if found {
		web.WriteJSON(w, http.StatusBadRequest, response)
	}
	return found
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if result, apiErr := s.dispatch(r); apiErr != nil {
		web.WriteJSON(w, http.StatusBadRequest, apiErr)
	} else {
		web.WriteJSON(w, http.StatusOK, result)
	}
}

func (s *service) dispatch(r *http.Request) (any, *apiError) {
	if apiErr := sigv4.Verify(r, "sagemaker"); apiErr != nil {
		return nil, &apiError{apiErr.Code, apiErr.Message}
	}
	operation := map[string]func([]byte) (any, *apiError){
		"SageMaker.CreateProcessingJob":   s.create,
		"SageMaker.DescribeProcessingJob": s.describe,
		"SageMaker.StopProcessingJob":     s.stop,
	}[r.Header.Get("X-Amz-Target")]
	if operation == nil || r.Method != http.MethodPost || r.Header.Get("Content-Type") != contentType {
		return nil, &apiError{Code: "UnknownOperationException"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return operation(web.ReadBody(r))
}

func decode(body []byte, target any) *apiError {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return &apiError{"SerializationException", err.Error()}
	}
	return nil
}

func (s *service) create(body []byte) (any, *apiError) {
	var request createRequest
	if apiErr := decode(body, &request); apiErr != nil {
		return nil, apiErr
	}
	if apiErr := request.validate(); apiErr != nil {
		return nil, apiErr
	}
	if s.jobs[request.ProcessingJobName] != nil {
		return nil, &apiError{"ResourceInUse", "Job name must be unique within an AWS account and region, " +
			"and a job with this name already exists"}
	}
	job := newJob(s.env, request)
	s.jobs[request.ProcessingJobName] = job
	go job.run()
	return web.Object{"ProcessingJobArn": job.formatARN()}, nil
}

func (s *service) findJob(body []byte, notFoundMessage string) (*processingJob, *apiError) {
	var request struct{ ProcessingJobName string }
	if apiErr := decode(body, &request); apiErr != nil {
		return nil, apiErr
	}
	if job := s.jobs[request.ProcessingJobName]; job != nil {
		return job, nil
	}
	return nil, newValidationError("%s with name: %s", notFoundMessage, request.ProcessingJobName)
}

func (s *service) describe(body []byte) (any, *apiError) {
	job, apiErr := s.findJob(body, "Could not find requested job")
	if apiErr != nil {
		return nil, apiErr
	}
	return job.describe(), nil
}

func (s *service) stop(body []byte) (any, *apiError) {
	job, apiErr := s.findJob(body, "Could not find job to update")
	if apiErr != nil {
		return nil, apiErr
	}
	return web.Object{}, job.stop()
}

package fakejob

import (
	"encoding/json"
	"maps"
	"net/http"
	"sync"
)

// Job is one job of a Service.
type Job struct {
	Name string
	// Request is the JSON body that created the job.
	Request string
	// State is in the service's own vocabulary.
	State string
	Log   []string
	// Fields are added to the job's description.
	Fields map[string]any
}

// Service holds the state that the fake services share. Its methods are safe for concurrent use.
type Service struct {
	mu   sync.Mutex
	jobs []*Job
	// initial is the template of each created job.
	initial      Job
	createStatus int
	createBody   string
	loseResponse bool
}

// SetInitial sets the state, log and fields of the jobs that are created from now on.
func (s *Service) SetInitial(job Job) { s.update(func() { s.initial = job }) }

// RejectCreates makes every create request fail with an HTTP status and body, and create no job.
func (s *Service) RejectCreates(status int, body string) {
	s.update(func() { s.createStatus, s.createBody = status, body })
}

// LoseNextResponse makes the next create request create its job, and then fail with 502.
func (s *Service) LoseNextResponse() { s.update(func() { s.loseResponse = true }) }

// Put adds a job, or replaces the one with the same name.
func (s *Service) Put(job Job) {
	s.update(func() {
		if existing := s.find(job.Name); existing != nil {
			*existing = job
		} else {
			s.jobs = append(s.jobs, &job)
		}
	})
}

// ListJobs returns the jobs, oldest first.
func (s *Service) ListJobs() (jobs []Job) {
	s.update(func() {
		for _, job := range s.jobs {
			jobs = append(jobs, *job)
		}
	})
	return jobs
}

func (s *Service) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *Service) find(name string) *Job {
	for _, job := range s.jobs {
		if job.Name == name {
			return job
		}
	}
	return nil
}

// create returns nil if it has written an error response.
func (s *Service) create(writer http.ResponseWriter, name string, body []byte) *Job {
	if s.createStatus != 0 {
		http.Error(writer, s.createBody, s.createStatus)
		return nil
	}
	job := s.initial
	job.Name, job.Request = name, string(body)
	s.jobs = append(s.jobs, &job)
	if s.loseResponse {
		s.loseResponse = false
		http.Error(writer, "{}", http.StatusBadGateway)
		return nil
	}
	return &job
}

// writeJSON writes one object with the entries of all objects.
func writeJSON(writer http.ResponseWriter, objects ...map[string]any) {
	_ = json.NewEncoder(writer).Encode(mergeObjects(objects...))
}

func mergeObjects(objects ...map[string]any) map[string]any {
	merged := map[string]any{}
	for _, object := range objects {
		maps.Copy(merged, object)
	}
	return merged
}

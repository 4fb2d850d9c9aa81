// Package scheduler fakes the job service that Synapse and Fabric run in front of Livy. It has its own ids, allows
// duplicate names, retains terminated jobs, and exposes a subset of Livy's routes.
package scheduler

import (
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"sync"

	"synapsekernel/internal/testing/fake/web"
)

// The two collections of jobs.
const (
	Sessions = "sessions"
	Batches  = "batches"
)

// initialJobCount is the number of another user's terminated jobs in each new collection. It exceeds one page.
const initialJobCount = 25

// Dialect holds the differences between the two services.
type Dialect struct {
	// ID returns the id of the job at index.
	ID func(index int) any
	// CreatedStatus is the HTTP status of a successful create request.
	CreatedStatus int
	// ResetMethod and ResetStatus define the reset-timeout route.
	ResetMethod string
	ResetStatus int
	// Admit validates a create request and may modify it. If it returns false, it has written the response.
	Admit    func(w http.ResponseWriter, collection string, request *Request) bool
	Describe func(*http.Request, Job) web.Object
	// List serves a collection. It needs to refresh only the jobs that it returns.
	List       func(http.ResponseWriter, *http.Request, []Job)
	WriteError func(w http.ResponseWriter, status int, message string)
}

// Scheduler serves the routes below a pool's Livy URL.
type Scheduler struct {
	*http.ServeMux
	dialect Dialect
	livy    http.Handler

	mu   sync.Mutex
	jobs []Job
}

// New returns a scheduler that runs its jobs on livy.
func New(livy http.Handler, dialect Dialect) *Scheduler {
	scheduler := &Scheduler{ServeMux: http.NewServeMux(), dialect: dialect, livy: livy}
	for _, collection := range []string{Sessions, Batches} {
		for index := range initialJobCount {
			scheduler.add(
				Job{
					Collection: collection,
					Name:       fmt.Sprint("earlier-", index),
					Submitter:  "other@example.com",
					State:      "killed",
				},
			)
		}
		scheduler.HandleFunc("POST /"+collection,
			func(w http.ResponseWriter, r *http.Request) { scheduler.create(w, r, collection) })
		scheduler.HandleFunc("GET /"+collection,
			func(w http.ResponseWriter, r *http.Request) { dialect.List(w, r, scheduler.listJobs(collection)) })
		scheduler.handle("GET", collection, "", func(w http.ResponseWriter, r *http.Request, job Job) {
			web.WriteJSON(w, http.StatusOK, dialect.Describe(r, scheduler.Refresh(job)))
		})
		scheduler.handle("DELETE", collection, "",
			func(_ http.ResponseWriter, _ *http.Request, job Job) { scheduler.kill(job) })
	}
	scheduler.registerStatementRoutes()
	scheduler.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		dialect.WriteError(w, http.StatusNotFound, "There is no route for "+r.Method+" "+r.URL.Path)
	})
	return scheduler
}

func (s *Scheduler) handle(method, collection, suffix string, handler func(http.ResponseWriter, *http.Request, Job)) {
	s.HandleFunc(method+" /"+collection+"/{id}"+suffix, func(w http.ResponseWriter, r *http.Request) {
		if job, found := s.Find(r.PathValue("id")); found && job.Collection == collection {
			handler(w, r, job)
		} else {
			s.dialect.WriteError(w, http.StatusNotFound, fmt.Sprintf("The job %s was not found.", r.PathValue("id")))
		}
	})
}

// decode validates the field types of a request. Unlike Livy, it ignores unknown fields.
func (s *Scheduler) decode(w http.ResponseWriter, r *http.Request, value any) bool {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		s.dialect.WriteError(w, http.StatusUnsupportedMediaType, "The body must be application/json.")
		return false
	}
	err := json.Unmarshal(web.ReadBody(r), value)
	if err != nil {
		s.dialect.WriteError(w, http.StatusBadRequest, "The request body is invalid: "+err.Error())
	}
	return err == nil
}

func (s *Scheduler) create(w http.ResponseWriter, r *http.Request, collection string) {
	var request Request
	if !s.decode(w, r, &request) || !s.dialect.Admit(w, collection, &request) {
		return
	}
	job, err := s.submit(collection, request)
	if err != nil {
		s.dialect.WriteError(w, http.StatusBadRequest, err.Error())
		return
	}
	web.WriteJSON(w, s.dialect.CreatedStatus, s.dialect.Describe(r, job))
}

func (s *Scheduler) add(job Job) Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	job.index, job.ID = len(s.jobs), s.dialect.ID(len(s.jobs))
	s.jobs = append(s.jobs, job)
	return job
}

func (s *Scheduler) listJobs(collection string) []Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.jobs), func(job Job) bool { return job.Collection != collection })
}

// Find returns the job with this id, without refreshing it. It does not match names.
func (s *Scheduler) Find(id string) (Job, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range slices.Backward(s.jobs) {
		if fmt.Sprint(job.ID) == id {
			return job, true
		}
	}
	return Job{}, false
}

package fakejob

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Livy is the batches API of Apache Livy. A batch's ID is its index, and it can also be addressed by its name.
type Livy struct{ Service }

func (l *Livy) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	describe := func(job *Job) map[string]any {
		return map[string]any{"id": slices.Index(l.jobs, job), "name": job.Name, "state": job.State, "log": job.Log}
	}
	key, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/batches/"), "/")
	job := l.find(key)
	if index, err := strconv.Atoi(key); err == nil && index < len(l.jobs) {
		job = l.jobs[index]
	}
	switch {
	case request.Method == http.MethodPost:
		body, _ := io.ReadAll(request.Body)
		var fields struct{ Name string }
		_ = json.Unmarshal(body, &fields)
		if job := l.create(writer, fields.Name, body); job != nil {
			writeJSON(writer, describe(job))
		}
	case job == nil || job.State == "deleted":
		http.NotFound(writer, request)
	case request.Method == http.MethodDelete:
		job.State = "deleted"
	default:
		writeJSON(writer, describe(job))
	}
}

package livyserver

import (
	"errors"
	"net/http"
	"os/exec"
	"slices"
	"sync"
	"time"

	"synapsekernel/internal/testing/fake/proc"
	"synapsekernel/internal/testing/fake/web"
)

// batch is one execution of spark-submit.
type batch struct {
	cmd     *exec.Cmd
	process *proc.Process

	mu       sync.Mutex
	state    string
	finished time.Time
}

func (s *Server) createBatch(w http.ResponseWriter, r *http.Request) {
	var request struct {
		launchRequest
		File      string   `json:"file"`
		ClassName string   `json:"className"`
		Args      []string `json:"args"`
	}
	if !decode(w, r, &request) {
		return
	}
	conf, err := request.buildSparkConf()
	if err == nil {
		err = validateURI(request.File)
	}
	if request.File == "" {
		err = errors.New("requirement failed: File is required.")
	}
	if err != nil {
		writeRejection(w, err)
		return
	}
	args := append([]string{request.File}, request.Args...)
	if request.ClassName != "" {
		args = append([]string{"--class", request.ClassName}, args...)
	}
	s.batches.create(w, r, request.Name, &batch{cmd: s.spark.Submit(conf, args...), state: "running"})
}

func (b *batch) start() {
	var err error
	b.process, err = proc.Start(b.cmd, maxLogLines, true)
	if err != nil {
		b.finish("dead")
		return
	}
	go func() {
		<-b.process.Done
		if b.process.Err != nil {
			b.finish("dead")
		} else {
			b.finish("success")
		}
	}()
}

func (b *batch) finish(state string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished.IsZero() {
		b.state, b.finished = state, time.Now()
	}
}

func (b *batch) stop() {
	b.finish("killed")
	if b.process != nil {
		b.process.Kill()
	}
}

func (b *batch) recordHeartbeat() {}

func (b *batch) isExpired() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.finished.IsZero() && time.Since(b.finished) > finishedRetention
}

func (b *batch) getState() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

func (b *batch) getLog() []string { return formatProcessLog(b.process) }

func (b *batch) describe() web.Object { return web.Object{} }

// formatProcessLog formats a log as Livy does: two ring buffers, each with a heading, so line offsets are not stable.
func formatProcessLog(process *proc.Process) []string {
	if process == nil {
		return nil
	}
	return slices.Concat([]string{"stdout: "}, process.Stdout.Lines(), []string{"\nstderr: "}, process.Stderr.Lines())
}

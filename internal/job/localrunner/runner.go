// Package localrunner runs a job's steps with spark-submit on this machine.
package localrunner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/job"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/job/supervisor"
	"synapsekernel/internal/localspark"
	"synapsekernel/internal/pool"
)

// Runner is a supervisor.Runner. It tracks only the processes that it started, so only a supervisor calls Submit.
type Runner struct {
	pool *pool.Pool
	// processes maps an application's name to its *process. Steps run concurrently.
	processes sync.Map
}

func New(pool *pool.Pool) *Runner { return &Runner{pool: pool} }

// Submit starts spark-submit, which writes to log.
func (r *Runner) Submit(ctx context.Context, task supervisor.Task, log io.Writer) (job.Ref, error) {
	request, err := r.buildRequest(task, filepath.Clean)
	if err != nil {
		return job.Ref{}, err
	}
	python, err := r.prepareInterpreter(ctx, task, log)
	if err != nil {
		return job.Ref{}, err
	}
	sourceText := collectSourceText(task.Step, request)
	moduleText := collectModuleText(task.Step, sourceText)
	launch, err := localspark.Prepare(ctx, localspark.Options{
		Python: python, Conf: request.Conf, SourceText: sourceText, ModuleText: moduleText,
		ProjectDirectory: getProjectDirectory(task), WorkingDirectory: request.WorkingDirectory,
	})
	if err != nil {
		return job.Ref{}, err
	}
	var copyErr error
	request, err = r.buildRequest(task, func(path string) string {
		// Spark splits a dependency's path at commas and expands it as a glob, even if it is escaped.
		if !strings.ContainsAny(path, ",*?[]{}") {
			return path
		}
		copyPath := filepath.Join(launch.ConfDirectory(), "dependencies", filepath.Base(path))
		copyErr = errors.Join(copyErr, copyFile(path, copyPath))
		return copyPath
	})
	argv, argvErr := launch.BuildSubmitCommand(ctx, localspark.App{
		Name: task.Name, File: request.File, ClassName: request.ClassName, Args: request.Args,
		PyFiles: request.PyFiles, Jars: request.Jars, Files: request.Files, Archives: request.Archives,
	})
	cleanUp, utilitiesErr := r.startUtilities(launch, sourceText+moduleText)
	if err := cmp.Or(err, copyErr, argvErr, utilitiesErr, createDirectories(task, launch)); err != nil {
		return job.Ref{}, errors.Join(err, cleanUp())
	}
	command := exec.Command(argv[0], argv[1:]...)
	launch.PrependPath("PYTHONPATH", listImportPaths(task.Step)...)
	command.Dir, command.Env = request.WorkingDirectory, launch.Env
	endRun := launch.BeginRun()
	process, err := startProcess(command, log, launch.ConfDirectory(), func() error {
		endRun(command.ProcessState.Success())
		launch.ScheduleArchiveBuild()
		return cleanUp()
	})
	if err != nil {
		return job.Ref{}, errors.Join(err, cleanUp())
	}
	r.processes.Store(task.Name, process)
	return job.Ref{Name: task.Name}, nil
}

func copyFile(sourcePath, targetPath string) error {
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	return storage.WriteFile(targetPath, source)
}

// createDirectories creates the parent of each output, and not the output: Spark rejects an existing one.
func createDirectories(task supervisor.Task, launch *localspark.Launch) error {
	err := os.MkdirAll(job.StatePath(task.JobName, eventLogDirectory), 0o700)
	for _, output := range task.Step.Outputs {
		if spec.IsLocal(output.Path) {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(launch.ResolvePath(filepath.Clean(output.Path))), 0o777))
		}
	}
	return err
}

// listImportPaths returns the directories of the modules that a remote pool receives as a zip.
func listImportPaths(step spec.Step) []string {
	var directories []string
	if step.Code != "" {
		directories = append(directories, filepath.Join(step.Code, filepath.Dir(step.Entry.File)), step.Code)
	}
	for _, include := range step.AdditionalIncludes {
		directories = append(directories, filepath.Dir(filepath.Clean(include)))
	}
	return directories
}

func (r *Runner) GetStatus(_ context.Context, ref job.Ref) (job.Status, error) {
	if process := r.findProcess(ref); process != nil {
		return process.getStatus(), nil
	}
	return job.Status{}, job.ErrNotFound
}

func (r *Runner) findProcess(ref job.Ref) *process {
	stored, _ := r.processes.Load(ref.Name)
	found, _ := stored.(*process)
	return found
}

func (r *Runner) Cancel(ctx context.Context, ref job.Ref) error {
	status, err := r.GetStatus(ctx, ref)
	if status.State == job.Running {
		process := r.findProcess(ref)
		process.isCanceled.Store(true)
		process.group.Terminate()
		time.AfterFunc(terminationGracePeriod, process.group.Kill)
	}
	return err
}

// OpenLog returns an empty log, because the process writes directly to the log that Submit received.
func (r *Runner) OpenLog(job.Ref) job.LogReader { return &job.FileLog{Path: os.DevNull} }

// PollInterval is short, because GetStatus does no I/O.
func (r *Runner) PollInterval(job.Ref) time.Duration { return 10 * time.Millisecond }

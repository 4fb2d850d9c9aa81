package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/transport"
)

const (
	// DefaultMaxBytes is the default size limit of a transferred value.
	DefaultMaxBytes = 1 << 30
	// Where a request is limited to less than smallMessageBytes, a push of this size takes about 1,000 requests.
	smallMessagePushBytes = 100 << 20
	smallMessageBytes     = 256 << 10
	// interruptTimeout is how long RunCell waits for the helper to confirm an interrupt.
	interruptTimeout = 15 * time.Second
	// Jupyter interrupts just before each shutdown, which must not stop the cell of a session that outlives the kernel.
	shutdownWindow = 700 * time.Millisecond
)

// Cell is code to run, and variables to transfer. With no Language, it is only a transfer.
type Cell struct {
	Language cell.Language
	Code     string
	// Label names the cell in tracebacks and in the Spark UI. FirstLine is the line of the cell at which Code starts.
	Label     string
	FirstLine int
	Quiet     bool

	Inputs  []Value
	Outputs []string
	// The limits apply to each output.
	MaxRows        int
	SampleFraction float64
	MaxBytes       int64
	// TransferDirectory is empty, or from CreateTransferDirectory.
	TransferDirectory string
}

// Value is an encoded local variable.
type Value struct {
	Name    string
	Data    []byte
	ToSpark bool
}

// EventHandler receives a task's events, except its DoneEvent.
// Calls are serialized, and none runs after the method that was given the handler has returned.
type EventHandler = func(protocol.Event)

// CellError is an exception that a cell raised: the last element of Chain, which follows its causes.
type CellError struct{ Chain []protocol.Exception }

func (e *CellError) Error() string {
	last := e.Chain[len(e.Chain)-1]
	return last.Name + ": " + last.Message + last.JVMTrace
}

// MaxPushBytes returns the default size limit of a value that is sent to this session.
func (s *Session) MaxPushBytes() int64 {
	if s.transport.Limits().RequestBytes < smallMessageBytes {
		return smallMessagePushBytes
	}
	return DefaultMaxBytes
}

// CreateTransferDirectory returns a directory for one Cell's rows, or "" unless the driver shares files.
func (s *Session) CreateTransferDirectory() (directory string, remove func(), err error) {
	if sharer, ok := s.transport.(FileSharer); ok && s.Err() == nil && s.Info().Driver.SharesFiles {
		return sharer.CreateTransferDirectory()
	}
	return "", func() {}, nil
}

// RunCell runs input exactly once. Cancelling ctx interrupts it.
func (s *Session) RunCell(ctx context.Context, input Cell, handler EventHandler) error {
	if input.Language == cell.Scala {
		return s.runScala(ctx, input.Code, handler)
	}
	message, err := packCell(input)
	if err != nil {
		return err
	}
	if _, err := s.loadConnectors(ctx, input.formatSearchText(), handler); err != nil {
		return err
	}
	if err := s.prepareCalls(ctx, input, handler); err != nil {
		return err
	}
	err = s.execute(ctx, nil, message, len(input.Outputs) > 0, handler)
	// A URI that was built at run time appears only in Hadoop's error message.
	if raised, ok := errors.AsType[*CellError](err); ok {
		isLoaded, loadErr := s.loadConnectors(ctx, raised.Error(), handler)
		s.logIgnoredError("load connectors", loadErr)
		if isLoaded {
			handler(formatWarning("A connector that this cell may need is loaded now. Run the cell again."))
		}
	}
	return err
}

func packCell(input Cell) ([]byte, error) {
	transfer := protocol.TransferTask{
		Label: input.Label, Outputs: input.Outputs,
		MaxRows: input.MaxRows, SampleFraction: input.SampleFraction, MaxBytes: input.MaxBytes,
		TransferDirectory: input.TransferDirectory,
	}
	var payload []byte
	for _, value := range input.Inputs {
		description := protocol.Input{Name: value.Name, Size: len(value.Data), ToSpark: value.ToSpark}
		transfer.Inputs, payload = append(transfer.Inputs, description), append(payload, value.Data...)
	}
	var task protocol.Task = transfer
	switch firstLine := max(input.FirstLine, 1); input.Language {
	case cell.PySpark:
		task = protocol.PythonTask{TransferTask: transfer, Code: input.Code, FirstLine: firstLine}
	case cell.SQL:
		statements := cell.SplitSQL(input.Code)
		if len(statements) == 0 {
			return nil, errors.New("this SQL cell has no statement")
		}
		task = protocol.SQLTask{
			TransferTask: transfer, Statements: statements, FirstLine: firstLine, Quiet: input.Quiet,
		}
	}
	return protocol.PackTask(task, payload), nil
}

func (s *Session) loadConnectors(ctx context.Context, text string, handler EventHandler) (isLoaded bool, err error) {
	fetcher, ok := s.transport.(ConnectorFetcher)
	if !ok || s.Err() != nil {
		return false, nil
	}
	code, err := fetcher.FetchConnectors(ctx, text)
	if code == "" || err != nil {
		return false, err
	}
	task := protocol.PythonTask{Label: "<connectors>", Code: code, FirstLine: 1}
	err = s.execute(ctx, nil, protocol.PackTask(task, nil), false, handler)
	return err == nil, err
}

// AddPackages makes the packages in a zip archive importable on the driver and the executors.
func (s *Session) AddPackages(ctx context.Context, archive []byte, packages []string, handler EventHandler) error {
	s.grantArchiveCalls(archive)
	task := protocol.AddPackagesTask{Label: "%synapse add", Packages: packages}
	return s.execute(ctx, nil, protocol.PackTask(task, archive), false, handler)
}

// HasUnreadCell reports whether, at the time of Attach, a cell was running or had output that no kernel had read.
func (s *Session) HasUnreadCell() bool { return s.getSnapshot().helper.Unread != nil }

// ResumeCell streams the events of the unread cell, if there is one, until it ends.
func (s *Session) ResumeCell(ctx context.Context, handler EventHandler) error {
	unread := s.update(func(current *snapshot) { current.helper.Unread = nil }).helper.Unread
	if unread == nil {
		return nil
	}
	return s.execute(ctx, unread, nil, false, handler)
}

// beginCell waits for the execution lock, and makes the session Busy until endCell is called.
func (s *Session) beginCell(ctx context.Context, handler EventHandler) (endCell func(), err error) {
	ctx, cancel := cancelWith(ctx, s.lifetime)
	defer cancel()
	if s.getSnapshot().state == Busy {
		handler(protocol.WaitEvent{Reason: "Waiting for an earlier cell to end. %synapse stop ends the session."})
		defer handler(protocol.WaitEvent{})
	}
	if s.executionLock.Acquire(ctx, 1) != nil {
		return nil, s.translateError(ErrInterrupted)
	}
	if !s.transition(Busy, nil) {
		s.executionLock.Release(1)
		err := fmt.Errorf("session %s cannot run a cell: it is %s", s.record.Name, s.getSnapshot().state)
		return nil, s.translateError(err)
	}
	return func() {
		s.transition(Idle, nil)
		s.executionLock.Release(1)
	}, nil
}

// execute streams the events of a task: the existing one that resumed identifies, or else message.
// If the helper does not confirm an interrupt in time, it returns, and the session stays Busy until the helper does.
func (s *Session) execute(
	ctx context.Context, resumed *protocol.Request, message []byte, isBulk bool, handler EventHandler,
) error {
	endCell, err := s.beginCell(ctx, handler)
	if err != nil {
		return err
	}
	handler, closeHandler := serializeHandler(handler)
	defer closeHandler()
	lifetime, cancel := cancelWith(context.WithoutCancel(ctx), s.lifetime)
	stream := s.newTaskStream("cell", isBulk)
	stream.lifetime, stream.interrupt, stream.handler = lifetime, ctx, s.serveCalls(ctx, resumed != nil, handler)
	if s.Info().OutlivesKernel {
		stream.interrupt, _ = transport.WithGracePeriod(ctx, shutdownWindow)
	}
	if resumed != nil {
		stream.request = *resumed
	}
	result := make(chan error, 1)
	go func() {
		err := s.translateError(s.runToCompletion(stream, message))
		cancel()
		endCell()
		result <- err
	}()
	select {
	case err = <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err = <-result:
		return err
	case <-time.After(interruptTimeout):
		return fmt.Errorf("%w, but the driver has not responded, so the cell may still be running; "+
			"the next cell waits for it, and %%synapse stop ends the session", ErrInterrupted)
	}
}

// serializeHandler wraps handler in a mutex. closeHandler waits for a call in progress, and discards later events.
func serializeHandler(handler EventHandler) (serialized EventHandler, closeHandler func()) {
	var mutex sync.Mutex
	serialized = func(event protocol.Event) {
		mutex.Lock()
		defer mutex.Unlock()
		handler(event)
	}
	return serialized, func() {
		mutex.Lock()
		defer mutex.Unlock()
		handler = func(protocol.Event) {}
	}
}

func (s *Session) runToCompletion(stream *taskStream, message []byte) error {
	done, err := stream.run(message)
	if err != nil {
		return err
	}
	if done.Names != nil {
		s.update(func(current *snapshot) { current.helper.Names = done.Names })
	}
	if len(done.AbandonedCells) > 0 {
		stream.handler(formatWarning("Interrupted but still running on the driver: %s. "+
			"It can start no Spark job, and its output is dropped.", strings.Join(done.AbandonedCells, ", ")))
	}
	if stream.request.Interrupt && !done.Interrupted && len(done.Exceptions) == 0 {
		return fmt.Errorf("%w too late: the cell ran to its end", ErrInterrupted)
	}
	done.Interrupted = done.Interrupted || stream.request.Interrupt
	return s.checkResult(done)
}

// checkResult returns the error that done reports, with secrets masked.
func (s *Session) checkResult(done protocol.DoneEvent) error {
	switch {
	case done.JVMTerminated:
		reason := "the driver's JVM terminated"
		for _, exception := range done.Exceptions {
			line := getFatalLinePattern().FindString(exception.Message + "\n" + exception.JVMTrace)
			reason = strings.TrimSpace(reason + "\n" + line)
		}
		return &transport.TerminatedError{Reason: reason}
	case done.Interrupted:
		return ErrInterrupted
	case len(done.Exceptions) == 0:
		return nil
	}
	for i := range done.Exceptions {
		exception := &done.Exceptions[i]
		exception.Message, exception.JVMTrace = s.Scrub(exception.Message), s.Scrub(exception.JVMTrace)
		exception.SourceExcerpt = s.Scrub(exception.SourceExcerpt)
		for j, frame := range exception.Frames {
			exception.Frames[j].Code = s.Scrub(frame.Code)
		}
	}
	return &CellError{done.Exceptions}
}

func (s *Session) newTaskID(client string) protocol.TaskID {
	return protocol.TaskID{Client: s.clientID + "-" + client, Number: s.taskCount.Add(1)}
}

func formatWarning(format string, values ...any) protocol.Event {
	return protocol.TextEvent{Stream: "stderr", Text: fmt.Appendf(nil, format+"\n", values...)}
}

func (s *Session) runScala(ctx context.Context, code string, handler EventHandler) error {
	runner, ok := s.transport.(ScalaRunner)
	if !ok {
		return fmt.Errorf("Scala cells need a Livy pool, and %s is not one; write this cell in PySpark or SQL",
			s.pool.Name)
	}
	endCell, err := s.beginCell(ctx, handler)
	if err != nil {
		return err
	}
	defer endCell()
	defer handler(protocol.WaitEvent{})
	runContext, cancel := cancelWith(ctx, s.lifetime)
	defer cancel()
	// The second reset is queued behind the statement. While that runs, the helper detects it in the JVM.
	resetIdleTimer := func() {
		message := protocol.PackTask(protocol.ResetIdleTimerTask{}, nil)
		request := protocol.Request{TaskID: s.newTaskID("idle"), TaskBytes: len(message)}
		s.logIgnoredError("reset the idle timer", s.transport.Send(runContext, protocol.Pack(request, message)))
	}
	resetIdleTimer()
	result, err := runner.RunScala(runContext, code, resetIdleTimer, func(fraction float64) {
		handler(protocol.WaitEvent{Reason: "Running Scala", Fraction: fraction})
	})
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w; its Spark jobs are cancelled, but Scala code between them cannot be stopped",
			ErrInterrupted)
	case err != nil:
		return s.translateError(err)
	case result.Failed:
		return &CellError{[]protocol.Exception{{Name: "ScalaError", Message: s.Scrub(result.Text)}}}
	}
	if text := strings.TrimRight(result.Text, "\n"); text != "" {
		handler(protocol.TextEvent{Stream: "stdout", Text: []byte(text + "\n")})
	}
	return nil
}

package magics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/explore"
	"synapsekernel/internal/notebookutils"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/python"
	"synapsekernel/internal/render"
	"synapsekernel/internal/secret"
	"synapsekernel/session"
)

func (in *invocation) executeCell(ctx context.Context, command cell.Command) error {
	in.mutex.Lock()
	in.lastSparkCell = in.call.ExecutionCount
	in.mutex.Unlock()
	err := in.runOnSpark(ctx, command, fmt.Sprintf("<cell %d>", in.call.ExecutionCount))
	if errors.Is(err, errNotebookEnded) && !in.mayHaveLaterCells(command.Body) {
		return nil
	}
	return err
}

func (in *invocation) transferVariables(ctx context.Context, command cell.Command) error {
	command.Body = "" // The body of %%local is not for Spark.
	return in.runOnSpark(ctx, command, "%synapse "+string(command.Verb))
}

// runOnSpark pushes the command's inputs, runs its body, and pulls its outputs. The label names it in tracebacks.
func (in *invocation) runOnSpark(ctx context.Context, command cell.Command, label string) error {
	current, err := in.requireSession(ctx)
	if err != nil {
		return err
	}
	var statements []cell.Statement
	if command.Language == cell.SQL {
		statements = cell.SplitSQL(command.Body)
	}
	// A table that is pulled is displayed from its local copy, so that the query runs once.
	preview := len(statements) > 0 && !statements[len(statements)-1].IsText && len(command.Outputs) > 0
	request := session.Cell{
		Language: command.Language, Code: command.Body, Label: label, FirstLine: command.BodyLine + 1,
		Quiet: command.Quiet || preview, Outputs: command.Outputs, MaxRows: command.MaxRows,
		SampleFraction: command.SampleFraction, MaxBytes: cmp.Or(command.MaxBytes, session.DefaultMaxBytes),
	}
	if len(command.Outputs) > 0 || command.ToSpark {
		directory, removeDirectory, err := current.CreateTransferDirectory()
		if err != nil {
			return fmt.Errorf("cannot create a temporary directory for the transfer: %w", err)
		}
		defer removeDirectory()
		request.TransferDirectory = directory
	}
	maxPushBytes := cmp.Or(command.MaxBytes, current.MaxPushBytes())
	if request.Inputs, err = in.encodeInputs(command, maxPushBytes, request.TransferDirectory); err != nil {
		return err
	}
	if len(command.Outputs) > 0 {
		in.notebook.PrepareAssign()
	}
	receivedBytes, handle := 0, ""
	err = current.RunCell(notebookutils.WithNotebookName(ctx, in.getNotebookName), request, func(event protocol.Event) {
		chunk, isChunk := event.(protocol.ChunkEvent)
		if announced, ok := event.(protocol.HandleEvent); ok {
			handle = cmp.Or(handle, announced.Handle)
		} else if !isChunk {
			in.showEvent(event)
		} else if slices.Contains(command.Outputs, chunk.Name) {
			receivedBytes += len(chunk.Data)
			in.status.setReason(fmt.Sprintf("Receiving %s: %.1f MB", chunk.Name, float64(receivedBytes)/1e6))
			chunk.Directory = request.TransferDirectory // Never a value from the pool, which must not name local files.
			in.notebook.Emit(chunk)
		}
	})
	defer in.status.setReason("")
	if raised, ok := errors.AsType[*session.CellError](err); ok {
		exception := &raised.Chain[len(raised.Chain)-1]
		suggestVariable(exception, current.Names())
		if line, found := locateSQLError(exception, statements, request.FirstLine); found {
			code := strings.TrimSpace(strings.Split(command.Body, "\n")[line-request.FirstLine])
			frame := protocol.Frame{File: label, Line: line, Function: "<module>", Code: current.Scrub(code)}
			exception.Frames = slices.Insert(exception.Frames, 0, frame)
		}
	}
	if err != nil || len(command.Outputs) == 0 {
		return in.handleExit(ctx, err)
	}
	table, err := in.notebook.Assign(command.Outputs, preview && !command.Quiet)
	if table != nil {
		for mimeType, content := range table { // The driver has not redacted a table of the local copy.
			table[mimeType] = []byte(secret.MaskRegistered(string(content)))
		}
		explore.AttachHandle(table, handle)
		in.showEvent(protocol.DisplayEvent{Data: table})
	}
	return err
}

func (in *invocation) encodeInputs(command cell.Command, maxBytes int64, directory string) ([]session.Value, error) {
	request := EncodeRequest{MaxBytes: maxBytes, ToSpark: command.ToSpark, Directory: directory}
	if command.Verb == cell.Push {
		request.MaxRows = command.MaxRows
	}
	var inputs []session.Value
	for _, name := range command.Inputs {
		request.Name = name
		data, err := in.notebook.Encode(request)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be sent: %w", name, err)
		}
		targetName := cmp.Or(command.TargetName, name)
		inputs = append(inputs, session.Value{Name: targetName, Data: data, ToSpark: command.ToSpark})
	}
	return inputs, nil
}

func (in *invocation) showEvent(event protocol.Event) {
	switch event := event.(type) {
	case protocol.TextEvent, protocol.ClearEvent:
		in.notebook.Emit(event)
	case protocol.DisplayEvent:
		event.Data = render.Expand(event.Data)
		in.notebook.Emit(event)
	case protocol.ResultEvent:
		event.Data = render.Expand(event.Data)
		in.notebook.Emit(event)
	case protocol.DroppedEvent:
		in.warnf("\n[Too much output: %d characters and %d displays were dropped here.]",
			event.Characters, event.Displays)
	case protocol.ProgressEvent:
		in.status.update(func(activity *render.Activity) { activity.ProgressEvent = event })
	case protocol.MetricsEvent:
		if advice := render.DrawAdvice(event); advice != nil {
			in.notebook.Emit(protocol.DisplayEvent{Data: advice})
		}
	case protocol.WaitEvent:
		in.status.update(func(activity *render.Activity) { activity.WaitEvent = event })
	}
}

// pushParameters copies the variables that papermill's cell has just set to the session.
func (in *invocation) pushParameters(ctx context.Context) error {
	names := cell.ListInjectedNames(in.call.Body)
	if err := in.transferVariables(ctx, cell.Command{Verb: cell.Push, Inputs: names}); err != nil {
		return err
	}
	in.printf("Set in the Spark session too: %s", strings.Join(names, ", "))
	return nil
}

func (in *invocation) resolveURIs(ctx context.Context, command cell.Command) error {
	current, err := in.requireSession(ctx)
	if err != nil {
		return err
	}
	for _, pair := range command.Args {
		name, reference, _ := strings.Cut(pair, "=")
		uri, err := in.options.Pools.ResolveURI(ctx, current.Info().Pool, reference)
		if err != nil {
			return err
		}
		assignment := cell.Command{Language: cell.PySpark, Body: name + " = " + python.Literal(uri)}
		if err := in.runOnSpark(ctx, assignment, "%synapse resolve"); err != nil {
			return err
		}
		in.printf("%s = %s", name, uri)
	}
	return nil
}

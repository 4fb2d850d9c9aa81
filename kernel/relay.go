package kernel

import (
	"context"
	"log"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// freeMemoryDelay is the time after the last cell at which the memory of its output returns to the system.
// An idle Go process would otherwise retain it for minutes.
const freeMemoryDelay = 2 * time.Second

// relay passes messages between the clients and the child, and starts a child whenever one is needed. It queues
// only until the child is ready: ipykernel handles ordering, stop_on_error, subshells and comm messages.
type relay struct {
	ctx             context.Context // its cancellation stops the child
	launcher        launcher
	clients         *clients
	info            *kernelInfo
	freeMemoryTimer *time.Timer

	mu             sync.Mutex
	childDone      chan struct{} // closed when the child has exited; nil if there is none
	child          *child        // nil unless it is ready
	queued         []*request    // received while the child was not ready
	pending        pendingRequests
	executionCount int
	exitNotice     string // reports an exit between cells in the next cell
	// staleSubshells maps the id of every subshell to whether its child has exited.
	staleSubshells map[string]bool
}

// newRelay starts the first child immediately, so that it is ready when the user runs a cell.
func newRelay(ctx context.Context, launcher launcher, clients *clients, info *kernelInfo) *relay {
	r := &relay{
		ctx: ctx, launcher: launcher, clients: clients, info: info, childDone: make(chan struct{}),
		pending: pendingRequests{byID: map[string]*request{}}, staleSubshells: map[string]bool{},
		freeMemoryTimer: time.AfterFunc(freeMemoryDelay, debug.FreeOSMemory),
	}
	go r.runChild(0)
	return r
}

// wait returns when the child has exited. The relay's context must be done.
func (r *relay) wait() {
	r.mu.Lock()
	childDone := r.childDone
	r.mu.Unlock()
	if childDone != nil {
		<-childDone
	}
}

func (r *relay) forward(channel channel, msg *message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.staleSubshells[msg.Subshell] {
		// JupyterLab would keep sending all comm messages to a subshell that no longer exists.
		r.clients.moveToMainShell(msg)
	}
	next := &request{message: msg, channel: channel}
	switch {
	case r.ctx.Err() != nil:
		r.fail([]*request{next}, shutdownFailure)
	case r.child != nil:
		r.send(next)
	default:
		r.queued = append(r.queued, next)
		if r.childDone == nil {
			r.childDone = make(chan struct{})
			go r.runChild(r.executionCount)
		}
	}
}

func (r *relay) send(request *request) {
	// ipykernel does not always send a status for a comm message.
	if request.replyType() != "" {
		r.pending.add(request)
	}
	r.child.conns[request.channel].Send(request.frames)
}

// forwardInput forwards an input_reply. It is not queued, because a new child has sent no input_request.
func (r *relay) forwardInput(msg *message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.child != nil {
		r.child.conns[stdin].Send(msg.frames)
	}
}

// interrupt stops the running cell, or the cells that are queued until the child is ready.
func (r *relay) interrupt() {
	slog.Debug("kernel interrupted")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.child != nil {
		r.child.group.Interrupt()
		return
	}
	var cells, others []*request
	for _, request := range r.queued {
		if request.isCell() {
			cells = append(cells, request)
		} else {
			others = append(others, request)
		}
	}
	r.queued = others
	r.fail(cells, interruptFailure)
}

// restoreBusy follows an idle status that the kernel sent during a cell,
// which front ends would interpret as the end of the cell.
func (r *relay) restoreBusy() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cell := r.pending.findRunningCell(); cell != nil {
		r.clients.publishStatus("busy", cell.message)
	}
}

// runChild starts a child, waits until it exits, and then fails its pending requests.
func (r *relay) runChild(executionCount int) {
	child, err := r.launcher.start(r.ctx, executionCount, r.handleChildMessage)
	if err != nil {
		if r.ctx.Err() == nil {
			log.Printf("synapse-kernel: %v", err)
			slog.Debug("ipykernel did not start", "error", err)
		}
		r.detach(failure{"LocalPythonError", err.Error()})
		return
	}
	r.info.update(child.info)
	r.attach(child)
	select {
	case <-child.broken:
	case <-r.ctx.Done():
		r.mu.Lock()
		if r.pending.findRunningCell() != nil {
			child.group.Interrupt()
		}
		r.mu.Unlock()
		child.conns[control].Send(r.clients.compose(nil, "shutdown_request", nil, object{"restart": false}))
	}
	r.detach(newExitFailure(child.wait()))
}

func (r *relay) attach(child *child) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.child = child
	for _, request := range r.queued {
		r.send(request)
	}
	r.queued = nil
}

func (r *relay) detach(cause failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		cause = shutdownFailure
	}
	reported := r.fail(append(r.pending.drain(), r.queued...), cause)
	if !reported && r.child != nil {
		r.exitNotice = cause.text
	}
	for id := range r.staleSubshells {
		r.staleSubshells[id] = true
	}
	close(r.childDone)
	r.child, r.queued, r.childDone = nil, nil, nil
}

func (r *relay) handleChildMessage(channel channel, msg *message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if channel == iopub {
		r.publish(msg)
		return
	}
	if channel != stdin {
		r.recordReply(msg)
	}
	// The kernel's own requests have no route, and their replies are not forwarded.
	if len(msg.route) > 0 {
		r.clients.routers[channel].Send(msg.frames)
	}
}

func (r *relay) recordReply(msg *message) {
	r.pending.recordReply(msg.parent().ID)
	var content struct {
		Count    int    `json:"execution_count"`
		Subshell string `json:"subshell_id"`
		Status   string `json:"status"`
	}
	switch msg.Type {
	case "execute_reply":
		msg.read(&content)
		r.executionCount = max(r.executionCount, content.Count)
		slog.Debug("cell finished", "execution_count", content.Count, "status", content.Status)
		r.freeMemoryTimer.Reset(freeMemoryDelay)
	case "create_subshell_reply":
		msg.read(&content)
		if content.Subshell != "" {
			r.staleSubshells[content.Subshell] = false
		}
	}
}

func (r *relay) publish(msg *message) {
	switch msg.Type {
	case "iopub_welcome", "shutdown_reply":
		return
	case "status":
		var content struct {
			State string `json:"execution_state"`
		}
		msg.read(&content)
		parent := msg.parent()
		if content.State == "starting" || parent.Session == r.clients.session {
			return
		}
		r.pending.recordStatus(parent, msg.parts[parentPart], content.State)
	case "execute_input":
		defer r.publishExitNotice(msg)
	}
	r.clients.iopub.Send(msg.frames)
}

// publishExitNotice reports a child's exit between cells in the next cell that the user runs.
func (r *relay) publishExitNotice(input *message) {
	if r.exitNotice == "" {
		return
	}
	if cell := r.pending.byID[input.parent().ID]; cell != nil && cell.readOptions().StoreHistory {
		r.clients.publish("stream", cell.message, object{"name": "stderr", "text": r.exitNotice + "\n"})
		r.exitNotice = ""
	}
}

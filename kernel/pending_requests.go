package kernel

import (
	"maps"
	"slices"

	"synapsekernel/internal/zmtp"
)

// request is a client's message, and the child's progress on it.
type request struct {
	*message
	channel             channel
	sequence            int
	busy, replied, idle bool
}

func (r *request) isCell() bool { return r.Type == "execute_request" }

type executeOptions struct {
	Silent       bool `json:"silent"`
	StoreHistory bool `json:"store_history"`
	StopOnError  bool `json:"stop_on_error"`
}

func (r *request) readOptions() executeOptions {
	options := executeOptions{StoreHistory: true, StopOnError: true}
	r.read(&options)
	if options.Silent {
		return executeOptions{Silent: true}
	}
	return options
}

// pendingRequests lack the child's reply or its idle status, which arrive on different sockets in either order.
type pendingRequests struct {
	byID         map[string]*request
	lastSequence int
}

func (p *pendingRequests) add(request *request) {
	p.lastSequence++
	request.sequence = p.lastSequence
	p.byID[request.ID] = request
}

func (p *pendingRequests) recordReply(id string) {
	if request := p.byID[id]; request != nil {
		request.replied = true
		p.removeIfComplete(request)
	}
}

func (p *pendingRequests) recordStatus(parent header, rawParent []byte, state string) {
	if pending := p.byID[parent.ID]; pending != nil {
		pending.busy, pending.idle = true, state == "idle"
		p.removeIfComplete(pending)
	} else if state == "busy" {
		// Every busy status needs an idle status, even for a message that has no reply.
		parts := zmtp.Frames{headerPart: rawParent, contentPart: nil}
		p.add(&request{message: &message{header: parent, parts: parts}, busy: true, replied: true})
	}
}

func (p *pendingRequests) removeIfComplete(request *request) {
	if request.replied && request.idle {
		delete(p.byID, request.ID)
	}
}

// findRunningCell returns the cell that the main shell is executing, or nil.
func (p *pendingRequests) findRunningCell() *request {
	for _, request := range p.byID {
		if request.isCell() && request.Subshell == "" && request.busy && !request.idle {
			return request
		}
	}
	return nil
}

// drain removes all requests, and returns them in the order of their arrival.
func (p *pendingRequests) drain() []*request {
	defer clear(p.byID)
	return slices.SortedFunc(maps.Values(p.byID), func(a, b *request) int { return a.sequence - b.sequence })
}

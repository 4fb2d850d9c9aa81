package kernel

import "strings"

// failure is an error that the kernel reports on behalf of the child.
type failure struct{ name, text string }

var (
	interruptFailure = failure{"KeyboardInterrupt", "Interrupted while the local Python was starting."}
	shutdownFailure  = failure{"KernelShutdown", "The kernel is shutting down."}
)

func newExitFailure(exitStatus string) failure {
	if strings.Contains(exitStatus, "killed") {
		exitStatus += ", as happens when memory runs out"
	}
	return failure{"LocalPythonDied", "The local Python exited (" + exitStatus + "), and its variables are lost. " +
		"Cells now run in a new one. A Spark session and its variables are not affected."}
}

func (f failure) content() object {
	traceback := []string{"\x1b[31m" + f.name + "\x1b[0m: " + f.text}
	return object{"ename": f.name, "evalue": f.text, "traceback": traceback}
}

// fail sends the outstanding replies and statuses of requests, as ipykernel would after an error, and reports
// whether a user's cell displayed the cause. The caller holds r.mu.
func (r *relay) fail(requests []*request, cause failure) (reported bool) {
	aborting := false
	for _, request := range requests {
		if !request.busy {
			r.clients.publishStatus("busy", request.message)
		}
		reply := cause.content()
		reply["status"] = "error"
		switch {
		case !request.isCell() || request.replied || request.idle:
		case aborting && !request.busy:
			reply = object{"status": "aborted"}
		default:
			options := request.readOptions()
			if options.StoreHistory && r.child != nil {
				r.executionCount++
			}
			r.clients.publish("error", request.message, cause.content())
			aborting = aborting || options.StopOnError
			reported = reported || options.StoreHistory
		}
		if request.isCell() {
			reply["execution_count"] = r.executionCount
		}
		if !request.replied && request.replyType() != "" {
			r.clients.reply(request.channel, request.message, reply)
		}
		if !request.idle {
			r.clients.publishStatus("idle", request.message)
		}
	}
	return reported
}

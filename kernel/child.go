package kernel

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"

	"synapsekernel/internal/procgroup"
	"synapsekernel/internal/zmtp"
)

const (
	// exitTimeout is the child's time for atexit handlers. Jupyter sends SIGTERM after 2.5 s.
	exitTimeout = 2 * time.Second
	// drainTimeout limits the reading of its last output, in case a forked daemon keeps the sockets open.
	drainTimeout = 250 * time.Millisecond
)

// child is one ipykernel process, and the connections to it.
type child struct {
	command   *exec.Cmd
	group     *procgroup.Group
	directory string
	conns     [heartbeat]*zmtp.Conn
	info      []byte // the content of its kernel_info_reply

	readers    sync.WaitGroup
	exited     chan struct{}
	broken     chan struct{} // closed when the process has exited or a connection has closed
	markBroken func()
}

func newChild(command *exec.Cmd, group *procgroup.Group, directory string) *child {
	c := &child{command: command, group: group, directory: directory}
	c.exited, c.broken = make(chan struct{}), make(chan struct{})
	c.markBroken = sync.OnceFunc(func() { close(c.broken) })
	go func() {
		_ = command.Wait()
		group.Kill() // Its descendants could keep its pipes and sockets open.
		slog.Debug("ipykernel exited", "child_pid", command.Process.Pid, "status", command.ProcessState)
		close(c.exited)
		c.markBroken()
	}()
	return c
}

// connect returns once the child replies to requests and the iopub subscription is active.
func (c *child) connect(target connection, signer *signer, deliver func(channel, *message)) (err error) {
	for channel := range heartbeat {
		socketType := zmq4.Dealer
		if channel == iopub {
			socketType = zmq4.Sub
		}
		// The sockets share one identity, because input() prompts the stdin peer whose shell socket sent the cell.
		network, address := target.endpoint(channel)
		if c.conns[channel], err = zmtp.Dial(network, address, socketType, signer.session); err != nil {
			return fmt.Errorf("cannot connect to the local Python: %w", err)
		}
	}
	subscribed, infoReplies := make(chan struct{}), make(chan []byte, 1)
	markSubscribed := sync.OnceFunc(func() { close(subscribed) })
	for source := range heartbeat {
		c.readers.Go(func() {
			c.read(source, func(msg *message) {
				if source == iopub {
					markSubscribed() // The first message is normally iopub_welcome.
				} else if msg.Type == "kernel_info_reply" && len(infoReplies) == 0 {
					infoReplies <- msg.parts[contentPart]
				}
				deliver(source, msg)
			})
		})
	}
	c.conns[iopub].SubscribeAll()
	// ipykernel can miss the subscription event while it publishes. Then only a later status confirms the subscription.
	for isWaiting := true; isWaiting; {
		c.conns[shell].Send(signer.compose(nil, "kernel_info_request", nil, object{}))
		select {
		case <-subscribed:
			isWaiting = false
		case <-c.broken:
			return io.EOF
		case <-time.After(time.Second):
		}
	}
	select {
	case c.info = <-infoReplies:
		return nil
	case <-c.broken:
		return io.EOF
	}
}

func (c *child) read(channel channel, deliver func(*message)) {
	defer c.markBroken()
	for {
		frames, err := c.conns[channel].Receive()
		if err != nil {
			return
		}
		if msg, err := decode(frames); err == nil {
			deliver(msg)
		}
	}
}

// wait gives the process exitTimeout to exit, kills it, and returns its exit status.
func (c *child) wait() string {
	select {
	case <-c.exited:
	case <-time.After(exitTimeout):
	}
	c.kill()
	return c.command.ProcessState.String()
}

// kill terminates the process and its descendants, and delivers the messages that they had already sent.
func (c *child) kill() {
	c.group.Kill()
	_ = c.command.Process.Kill() // It may have left the group.
	<-c.exited
	disconnect := func() {
		for _, conn := range c.conns {
			if conn != nil {
				conn.Close()
			}
		}
	}
	timer := time.AfterFunc(drainTimeout, disconnect)
	c.readers.Wait()
	timer.Stop()
	disconnect()
	os.RemoveAll(c.directory)
}

package kernel

import (
	"context"
	"log"
	"log/slog"
	"net"
	"sync"
	"time"

	"synapsekernel/internal/zmtp"
)

var clientLimits = zmtp.Limits{Handshake: 10 * time.Second, Message: 1 << 30, Backlog: 256 << 20}

// clients is the five sockets that Jupyter's clients connect to.
type clients struct {
	*signer
	routers [channelCount]zmtp.Router
	iopub   zmtp.Publisher
}

// serve passes each verified message to handle, until ctx is done and the sockets are closed.
func (c *clients) serve(ctx context.Context, listeners [channelCount]net.Listener, handle func(channel, *message)) {
	var sockets sync.WaitGroup
	defer sockets.Wait()
	for _, channel := range []channel{shell, control, stdin} {
		sockets.Go(func() {
			c.routers[channel].Serve(ctx, listeners[channel], clientLimits, func(frames zmtp.Frames) {
				msg, err := decode(frames)
				if err == nil {
					err = c.verify(msg)
				}
				if err != nil {
					log.Printf("synapse-kernel: ignored a message: %v", err)
					slog.Debug("ignored a Jupyter message", "error", err)
					return
				}
				handle(channel, msg)
			})
		})
	}
	sockets.Go(func() {
		echo := &c.routers[heartbeat]
		echo.Serve(ctx, listeners[heartbeat], clientLimits, echo.Send)
	})
	c.iopub.Serve(ctx, listeners[iopub], clientLimits, func(topic []byte) zmtp.Frames {
		return c.compose(zmtp.Frames{topic}, "iopub_welcome", nil, object{"subscription": string(topic)})
	})
}

func (c *clients) reply(channel channel, request *message, content any) {
	c.routers[channel].Send(c.compose(request.route, request.replyType(), request, content))
}

func (c *clients) publish(messageType string, parent *message, content any) {
	topic := []byte("kernel." + c.session + "." + messageType)
	c.iopub.Send(c.compose(zmtp.Frames{topic}, messageType, parent, content))
}

func (c *clients) publishStatus(state string, parent *message) {
	c.publish("status", parent, object{"execution_state": state})
}

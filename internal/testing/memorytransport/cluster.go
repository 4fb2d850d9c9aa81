// Package memorytransport is an in-memory session.Transport with a scriptable driver, for tests.
// It blocks only on channels and timers, so it works under testing/synctest.
package memorytransport

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/transport"
	"synapsekernel/session"
)

// Cluster implements session.Providers. Set its fields before the first session starts.
type Cluster struct {
	// Handle runs every task except a StatusQuery. ctx is done when the task is interrupted or the driver terminates.
	// By default, every task succeeds with no output.
	Handle func(ctx context.Context, task *Task) protocol.DoneEvent
	// RunScala, if set, makes the transports implement session.ScalaRunner.
	RunScala func(ctx context.Context, code string) transport.ScalaResult
	// Status is the result of a StatusQuery, except for Unread.
	Status protocol.Status
	Limits transport.Limits

	mutex   sync.Mutex
	drivers []*Driver
	faults  map[string]func(context.Context) error
	calls   map[string]int
}

// NewCluster returns a cluster with no drivers.
func NewCluster() *Cluster {
	driver := protocol.DriverInfo{
		SparkVersion: "4.0.0", PythonVersion: "3.12.0", ApplicationID: "app-1", TimeZone: "UTC",
		HeapBytes: 1 << 30, IdleTimeoutEnforced: true,
	}
	return &Cluster{
		Handle: func(context.Context, *Task) protocol.DoneEvent { return protocol.DoneEvent{} },
		Status: protocol.Status{DriverInfo: driver, ProtocolVersion: protocol.Version},
		Limits: transport.Limits{
			RequestBytes: 1 << 20, ReplyBytes: 1 << 20, PollTimeout: time.Second, KeepAliveInterval: time.Minute,
		},
		faults: map[string]func(context.Context) error{}, calls: map[string]int{},
	}
}

// NewPool returns a pool with persistent sessions.
func NewPool(name string) *pool.Pool {
	target := &pool.Pool{Name: name, Capabilities: pool.Capabilities{Sessions: true, Persistent: true}}
	target.Type = "memory"
	return target
}

// Reopen returns NewPool(ref.Name).
func (c *Cluster) Reopen(ref pool.Ref) (*pool.Pool, error) { return NewPool(ref.Name), nil }

// NewTransport implements session.Providers.
func (c *Cluster) NewTransport(ctx context.Context, settings pool.Resolved, name string) (session.Transport, error) {
	return c.wrap(&memoryTransport{c, name, settings}), c.enter(ctx, "NewTransport")
}

// OpenTransport implements session.Providers.
func (c *Cluster) OpenTransport(
	ctx context.Context, _ *pool.Pool, record sessionstore.Record,
) (session.Transport, error) {
	return c.wrap(&memoryTransport{cluster: c, name: record.RemoteName}), c.enter(ctx, "OpenTransport")
}

func (c *Cluster) wrap(base *memoryTransport) session.Transport {
	if c.RunScala != nil {
		return scalaTransport{base}
	}
	return base
}

// Drivers returns every driver that was started, oldest first.
func (c *Cluster) Drivers() []*Driver {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.drivers)
}

// SetFault makes each call of a method of the transports, or of NewTransport or OpenTransport, run fault first, and
// fail if that does. For "Start", fault runs after the driver is created. A nil fault removes the previous one.
func (c *Cluster) SetFault(method string, fault func(context.Context) error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.faults[method] = fault
}

// CountCalls returns the number of calls of a method that SetFault accepts.
func (c *Cluster) CountCalls(method string) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.calls[method]
}

func (c *Cluster) enter(ctx context.Context, method string) error {
	c.mutex.Lock()
	c.calls[method]++
	fault := c.faults[method]
	c.mutex.Unlock()
	if fault != nil {
		if err := fault(ctx); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// memoryTransport behaves like Livy: a crashed driver is listed, with its log, until it is deleted.
type memoryTransport struct {
	cluster  *Cluster
	name     string
	settings pool.Resolved
}

func (t *memoryTransport) findDriver(ctx context.Context, method string) (*Driver, error) {
	if err := t.cluster.enter(ctx, method); err != nil {
		return nil, err
	}
	for _, driver := range t.cluster.Drivers() {
		if driver.Name == t.name && !driver.isUnlisted.Load() {
			return driver, nil
		}
	}
	return nil, &transport.TerminatedError{Reason: "the pool no longer lists it", IsUnlisted: true}
}

func (t *memoryTransport) Start(
	ctx context.Context, helper protocol.HelperSettings, report func(transport.Status),
) error {
	t.cluster.mutex.Lock()
	driver := newDriver(t.cluster, t.name, strconv.Itoa(len(t.cluster.drivers)))
	driver.Settings, driver.HelperSettings = t.settings, helper
	t.cluster.drivers = append(t.cluster.drivers, driver)
	t.cluster.mutex.Unlock()
	report(driver.getStatus())
	if err := t.cluster.enter(ctx, "Start"); err != nil {
		return err
	}
	driver.isReady.Store(true)
	report(driver.getStatus())
	return nil
}

func (t *memoryTransport) Exchange(ctx context.Context, request []byte, _ *transport.PollSchedule) ([]byte, error) {
	driver, err := t.findDriver(ctx, "Exchange")
	if err != nil {
		return nil, err
	}
	return driver.serve(ctx, request)
}

func (t *memoryTransport) Send(ctx context.Context, request []byte) error {
	driver, err := t.findDriver(ctx, "Send")
	if err == nil {
		_, err = driver.serve(ctx, request)
	}
	return err
}

func (t *memoryTransport) Limits() transport.Limits { return t.cluster.Limits }

func (t *memoryTransport) GetStatus(ctx context.Context) (transport.Status, error) {
	driver, err := t.findDriver(ctx, "GetStatus")
	if err != nil {
		return transport.Status{}, err
	}
	return driver.getStatus(), context.Cause(driver.lifetime)
}

func (t *memoryTransport) KeepAlive(ctx context.Context) error {
	_, err := t.findDriver(ctx, "KeepAlive")
	return err
}

func (t *memoryTransport) ReadLog(ctx context.Context) (string, error) {
	driver, err := t.findDriver(ctx, "ReadLog")
	if err != nil {
		return "", err
	}
	driver.mutex.Lock()
	defer driver.mutex.Unlock()
	return driver.log, nil
}

func (t *memoryTransport) Stop(ctx context.Context) error {
	driver, err := t.findDriver(ctx, "Stop")
	if err == nil {
		driver.Crash("")
		driver.Unlist()
	}
	return err
}

type scalaTransport struct{ *memoryTransport }

func (t scalaTransport) RunScala(
	ctx context.Context, code string, queued func(), progress func(float64),
) (transport.ScalaResult, error) {
	if _, err := t.findDriver(ctx, "RunScala"); err != nil {
		return transport.ScalaResult{}, err
	}
	queued()
	progress(0)
	return t.cluster.RunScala(ctx, code), context.Cause(ctx)
}

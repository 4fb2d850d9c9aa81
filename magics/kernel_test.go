package magics

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/testing/memorytransport"
	"synapsekernel/session"
)

// fakePools has every pool name. The default is "a", and the environment "missing.yml" does not exist.
type fakePools struct{}

func (fakePools) Find(selection pool.Selection) (*pool.Pool, error) {
	target := memorytransport.NewPool(cmp.Or(selection.Name, "a"))
	target.Capabilities.Local = target.Name == "local"
	target.Capabilities.Persistent = !target.Capabilities.Local
	target.Conf = map[string]string{"from.pool": "1"}
	return target, nil
}

func (fakePools) List(context.Context, pool.Selection) ([]pool.Listing, error) {
	return []pool.Listing{{Name: "a", Default: true}}, nil
}

func (fakePools) ListNames() []string { return []string{"a", "big"} }

func (fakePools) ResolveSettings(_ context.Context, target *pool.Pool, requested pool.Settings) (pool.Resolved, error) {
	if requested.Environment == "missing.yml" || requested.Resources.NumExecutors > 100 {
		return pool.Resolved{}, errors.New("the pool rejects these settings")
	}
	return target.Resolve(requested, nil)
}

func (fakePools) ResolveURI(_ context.Context, target *pool.Pool, reference string) (string, error) {
	return "abfss://" + target.Name + "/" + reference, nil
}

// testKernel is Magics with a fake Notebook, whose variables are strings that encode as themselves.
type testKernel struct {
	*Magics
	t       *testing.T
	cluster *memorytransport.Cluster
	history History

	mutex          sync.Mutex
	executionCount int
	variables      map[string]string
	events         []protocol.Event
}

// runWithKernel runs test under synctest, with a kernel on an in-memory cluster.
func runWithKernel(t *testing.T, test func(*testing.T, *testKernel)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cluster := memorytransport.NewCluster()
		manager := session.Manager{Store: sessionstore.Store{Directory: t.TempDir()}, Providers: cluster}
		test(t, newTestKernel(t, cluster, manager))
	})
}

func newTestKernel(t *testing.T, cluster *memorytransport.Cluster, manager session.Manager) *testKernel {
	printArgs := func(_ context.Context, args []string, stdout, _ io.Writer) error {
		_, err := fmt.Fprintln(stdout, "command line:", args)
		return err
	}
	magics := New(Options{Sessions: manager, Pools: fakePools{}, RunCommandLine: printArgs})
	t.Cleanup(func() {
		if err := magics.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return &testKernel{Magics: magics, t: t, cluster: cluster, variables: map[string]string{}}
}

// restart shuts the kernel down, and returns a new one with the same cluster and records.
func (k *testKernel) restart() *testKernel {
	if err := k.Shutdown(k.t.Context()); err != nil {
		k.t.Fatal(err)
	}
	synctest.Wait()
	return newTestKernel(k.t, k.cluster, k.options.Sessions)
}

func (k *testKernel) Emit(event protocol.Event) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.events = append(k.events, event)
}

func (k *testKernel) Encode(request EncodeRequest) ([]byte, error) {
	if value, found := k.variables[request.Name]; found {
		return []byte(value), nil
	}
	return nil, errors.New("no such local variable")
}

func (k *testKernel) PrepareAssign() {}

func (k *testKernel) Assign(names []string, preview bool) (protocol.Bundle, error) {
	for _, name := range names {
		k.variables[name] = ""
		for _, chunk := range listEvents[protocol.ChunkEvent](k) {
			if chunk.Name == name {
				k.variables[name] += string(chunk.Data)
			}
		}
	}
	if preview {
		return protocol.Bundle{"text/plain": memorytransport.Marshal("preview of " + names[0])}, nil
	}
	return nil, nil
}

func (k *testKernel) GetHistory() (History, error) { return k.history, nil }

// listEvents returns the last cell's events of type E.
func listEvents[E protocol.Event](k *testKernel) (events []E) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, event := range k.events {
		if typed, ok := event.(E); ok {
			events = append(events, typed)
		}
	}
	return events
}

var colorPattern = regexp.MustCompile("\x1b\\[\\d+m")

// execute runs a cell as the extension would. It returns all of its text output, and its traceback.
func (k *testKernel) execute(ctx context.Context, source string) (output, traceback string) {
	k.mutex.Lock()
	k.executionCount++
	k.events = nil
	call := Call{Form: FullCell, Body: source, ExecutionCount: k.executionCount}
	k.mutex.Unlock()
	if line, isLineMagic := cell.CutLineMagic(source); isLineMagic {
		call.Form, call.Line = LineMagic, line
	} else if header, _ := cell.FindHeader(source); header.IsSynapse() {
		call.Form, call.Line, call.Body = CellMagic, header.Line, source[header.BodyStart:]
	}
	if failure := k.Run(ctx, call, k); failure != nil {
		traceback = colorPattern.ReplaceAllString(strings.Join(failure.Traceback, "\n"), "")
	}
	for _, text := range listEvents[protocol.TextEvent](k) {
		output += string(text.Text)
	}
	for _, display := range listEvents[protocol.DisplayEvent](k) {
		output += getText(display)
	}
	return output, traceback
}

func getText(display protocol.DisplayEvent) (text string) {
	_ = json.Unmarshal(display.Data["text/plain"], &text) // A blank display has none.
	return text
}

// expectOutput runs a cell that must succeed, with each of fragments in its output.
func (k *testKernel) expectOutput(source string, fragments ...string) string {
	k.t.Helper()
	output, traceback := k.execute(k.t.Context(), source)
	if traceback != "" {
		k.t.Fatalf("%q failed: %s", source, traceback)
	}
	expectFragments(k.t, output, fragments...)
	return output
}

func (k *testKernel) expectFailure(source, fragment string) {
	k.t.Helper()
	_, traceback := k.execute(k.t.Context(), source)
	expectFragments(k.t, traceback, fragment)
}

// expectInterrupt interrupts a cell after a second.
func (k *testKernel) expectInterrupt(source, fragment string) {
	k.t.Helper()
	ctx, cancel := context.WithCancel(k.t.Context())
	defer cancel()
	time.AfterFunc(time.Second, cancel)
	_, traceback := k.execute(ctx, source)
	expectFragments(k.t, traceback, "KeyboardInterrupt", fragment)
}

func expectFragments(t *testing.T, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("expected %q in %q", fragment, text)
		}
	}
}

// expectDrivers checks whether each driver that was ever started is running.
func (k *testKernel) expectDrivers(expected ...bool) {
	k.t.Helper()
	var got []bool
	for _, driver := range k.cluster.Drivers() {
		got = append(got, driver.IsRunning())
	}
	if fmt.Sprint(got) != fmt.Sprint(expected) {
		k.t.Errorf("running drivers: got %v, expected %v", got, expected)
	}
}

func blockUntilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

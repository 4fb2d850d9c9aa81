// Package faults injects faults into the requests to a fake service.
package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"synapsekernel/internal/testing/fake/requestlog"
	"synapsekernel/internal/testing/fake/web"
)

// Fault is an injected failure of one request.
type Fault string

// LoseReply, Stall and BadGateway occur after the service has handled the request. The other faults prevent that.
const (
	Drop         Fault = "drop"       // The connection closes before the request is handled.
	LoseReply    Fault = "lose-reply" // The connection closes before the response is sent.
	Stall        Fault = "stall"      // The response is delayed.
	BadGateway   Fault = "502"        // An error replaces the response.
	Unavailable  Fault = "503"
	Unauthorized Fault = "401"
	Forbidden    Fault = "403"
	NotFound     Fault = "404"
	Throttled    Fault = "429"
	AtCapacity   Fault = "430"
	OverQuota    Fault = "quota"
)

var (
	transientFaults = []Fault{Drop, LoseReply, Stall, Throttled, BadGateway, Unavailable}
	allFaults       = append([]Fault{Unauthorized, Forbidden, NotFound, AtCapacity, OverQuota}, transientFaults...)
	createPath      = regexp.MustCompile(`/(sessions|batches)$`)
)

// Validate returns an error if f is not a defined fault.
func (f Fault) Validate() error {
	if !slices.Contains(allFaults, f) {
		return fmt.Errorf("unknown fault %q: choose from %v", f, allFaults)
	}
	return nil
}

// Settings configure the fault injection. They may change between requests.
type Settings struct {
	// Probability is the fraction of requests that get a transient fault. Seed seeds the selection.
	Probability float64
	Seed        uint64
	Stall       time.Duration
	// Delay is added to each round trip: half before the request is handled, and half after.
	Delay  time.Duration
	Outage bool
	// CreateFault is injected into every request that creates a session or a batch.
	CreateFault Fault
}

// Rule injects Fault into the next Times requests that match all its patterns, or into all if Times is negative.
type Rule struct {
	Fault              Fault
	Method, Path, Body *regexp.Regexp
	Times              int
}

// ErrorWriter writes the vendor's error response for a fault. It returns false if the vendor defines none.
type ErrorWriter func(http.ResponseWriter, *http.Request, Fault) bool

// Injector selects and applies the fault of each request.
type Injector struct {
	settings func() Settings

	mu     sync.Mutex
	rules  []Rule
	seed   uint64
	random *rand.Rand
}

// New returns an injector that calls settings for each request.
func New(settings func() Settings) *Injector { return &Injector{settings: settings} }

// Add appends rule. The first matching rule applies.
func (injector *Injector) Add(rule Rule) {
	injector.mu.Lock()
	defer injector.mu.Unlock()
	injector.rules = append(injector.rules, rule)
}

// Clear removes every rule.
func (injector *Injector) Clear() {
	injector.mu.Lock()
	defer injector.mu.Unlock()
	injector.rules = nil
}

func (injector *Injector) selectFault(r *http.Request, body []byte, settings Settings) Fault {
	if settings.Outage {
		return Drop
	}
	injector.mu.Lock()
	defer injector.mu.Unlock()
	for index, rule := range injector.rules {
		if rule.Times != 0 && rule.Method.MatchString(r.Method) && rule.Path.MatchString(r.URL.Path) &&
			rule.Body.Match(body) {
			injector.rules[index].Times--
			return rule.Fault
		}
	}
	if settings.CreateFault != "" && r.Method == http.MethodPost && createPath.MatchString(r.URL.Path) {
		return settings.CreateFault
	}
	if settings.Probability == 0 {
		return ""
	}
	if injector.random == nil || injector.seed != settings.Seed {
		injector.seed, injector.random = settings.Seed, rand.New(rand.NewPCG(settings.Seed, 0))
	}
	if injector.random.Float64() < settings.Probability {
		return transientFaults[injector.random.IntN(len(transientFaults))]
	}
	return ""
}

// Wrap returns a handler that injects faults into the requests to next. writeFault may be nil.
func (injector *Injector) Wrap(next http.Handler, writeFault ErrorWriter) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		settings := injector.settings()
		fault := injector.selectFault(r, web.ReadBody(r), settings)
		if fault == "" && settings.Delay == 0 {
			next.ServeHTTP(w, r)
			return
		}
		if fault != "" {
			requestlog.RecordFault(r, string(fault))
		}
		time.Sleep(settings.Delay / 2)
		var response web.Response
		switch fault {
		case Drop:
		case "", LoseReply, Stall, BadGateway:
			response = web.Relay(next, r)
		default:
			response = web.Relay(newErrorHandler(fault, writeFault), r)
		}
		time.Sleep(settings.Delay / 2)
		writeResponse(w, r, response, fault, settings.Stall)
	})
}

func writeResponse(w http.ResponseWriter, r *http.Request, response web.Response, fault Fault, stall time.Duration) {
	switch fault {
	case Drop, LoseReply:
		panic(http.ErrAbortHandler)
	case BadGateway:
		writeDefaultError(w, fault)
		return
	case Stall:
		select {
		case <-time.After(stall):
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	response.Send(w)
}

func newErrorHandler(fault Fault, writeFault ErrorWriter) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if fault == Throttled {
			w.Header().Set("Retry-After", "1")
		}
		if writeFault == nil || !writeFault(w, r, fault) {
			writeDefaultError(w, fault)
		}
	}
}

// writeDefaultError writes the response of a Livy behind a generic reverse proxy.
func writeDefaultError(w http.ResponseWriter, fault Fault) {
	if fault == OverQuota {
		web.WriteJSON(w, http.StatusBadRequest, web.Object{"msg": "Rejected, too many sessions are being created!"})
		return
	}
	var status int
	_, _ = fmt.Sscan(string(fault), &status) // The name of every other fault is its HTTP status.
	w.Header().Set("Content-Type", "text/html")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<html><body><h1>%d %s</h1></body></html>", status, http.StatusText(status))
}

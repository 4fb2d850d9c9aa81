package livyserver

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"synapsekernel/internal/testing/fake/web"
)

// application is the common interface of sessions and batches.
type application interface {
	comparable
	start()
	stop()
	// recordHeartbeat records that a client has sent a request for the application.
	recordHeartbeat()
	isExpired() bool
	getState() string
	getLog() []string
	describe() web.Object
}

type entry[A application] struct {
	id   int
	name string
	app  A
}

func (item entry[A]) describe() web.Object {
	view, log := item.app.describe(), item.app.getLog()
	view["id"], view["name"], view["state"] = item.id, emptyToNull(item.name), item.app.getState()
	view["appId"], view["owner"], view["proxyUser"] = nil, nil, nil
	view["appInfo"] = web.Object{"driverLogUrl": nil, "executorLogUrls": nil, "sparkUiUrl": nil}
	view["log"] = web.Page(log, len(log)-10, 10)
	return view
}

// registry assigns ids to applications, and serves the routes that sessions and batches share.
type registry[A application] struct {
	mu      sync.Mutex
	next    int
	entries []entry[A]
}

func (reg *registry[A]) listEntries() []entry[A] {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	return slices.Clone(reg.entries)
}

// create starts app and writes the response. A terminated application reserves its name until it is deleted.
func (reg *registry[A]) create(w http.ResponseWriter, r *http.Request, name string, app A) {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	added := entry[A]{reg.next, name, app}
	reg.next++
	if name != "" && slices.ContainsFunc(reg.entries, func(item entry[A]) bool { return item.name == name }) {
		writeRejection(w, fmt.Errorf("Duplicate session name: Some(%s) for session %d", name, added.id))
		return
	}
	app.start()
	reg.entries = append(reg.entries, added)
	w.Header().Set("Location", fmt.Sprintf("%s/%d", r.URL.Path, added.id))
	view := added.describe()
	view["state"] = "starting" // Also for a batch, which later requests report as running.
	web.WriteJSON(w, http.StatusCreated, view)
}

func writeRejection(w http.ResponseWriter, reason error) {
	writeMessage(w, http.StatusBadRequest, "Rejected, Reason: %v", reason)
}

func (reg *registry[A]) remove(app A) {
	app.stop()
	reg.mu.Lock()
	defer reg.mu.Unlock()
	reg.entries = slices.DeleteFunc(reg.entries, func(item entry[A]) bool { return item.app == app })
}

func (reg *registry[A]) removeExpired() {
	for _, item := range reg.listEntries() {
		if item.app.isExpired() {
			reg.remove(item.app)
		}
	}
}

// withEntry passes handle the entry that the path specifies: by id if the segment is numeric, else by name.
func (reg *registry[A]) withEntry(handle func(http.ResponseWriter, *http.Request, entry[A])) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := r.PathValue("id")
		id, err := strconv.ParseUint(key, 10, 31)
		for _, item := range reg.listEntries() {
			if err == nil && item.id == int(id) || err != nil && item.name == key {
				item.app.recordHeartbeat()
				handle(w, r, item)
				return
			}
		}
		writeMessage(w, http.StatusNotFound, "Session '%s' not found.", key)
	}
}

func (reg *registry[A]) registerRoutes(mux *http.ServeMux, root string) {
	mux.HandleFunc("GET "+root, func(w http.ResponseWriter, r *http.Request) {
		entries, from, views := reg.listEntries(), web.QueryInt(r, "from", 0), []web.Object{}
		for _, item := range web.Page(entries, from, web.QueryInt(r, "size", 100)) {
			views = append(views, item.describe())
		}
		web.WriteJSON(w, http.StatusOK, web.Object{"from": from, "total": len(entries), "sessions": views})
	})
	mux.Handle("GET "+root+"/{id}", reg.withEntry(func(w http.ResponseWriter, _ *http.Request, item entry[A]) {
		web.WriteJSON(w, http.StatusOK, item.describe())
	}))
	mux.Handle("GET "+root+"/{id}/state", reg.withEntry(func(w http.ResponseWriter, _ *http.Request, item entry[A]) {
		web.WriteJSON(w, http.StatusOK, web.Object{"id": item.id, "state": item.app.getState()})
	}))
	mux.Handle("GET "+root+"/{id}/log", reg.withEntry(func(w http.ResponseWriter, r *http.Request, item entry[A]) {
		lines, from, size := item.app.getLog(), web.QueryInt(r, "from", -1), web.QueryInt(r, "size", 100)
		if size < 0 {
			size = len(lines)
		}
		if from < 0 {
			from = max(len(lines)-size, 0)
		}
		web.WriteJSON(w, http.StatusOK,
			web.Object{"id": item.id, "from": from, "total": len(lines), "log": web.Page(lines, from, size)})
	}))
	mux.Handle("DELETE "+root+"/{id}", reg.withEntry(func(w http.ResponseWriter, _ *http.Request, item entry[A]) {
		reg.remove(item.app)
		writeMessage(w, http.StatusOK, "deleted")
	}))
}

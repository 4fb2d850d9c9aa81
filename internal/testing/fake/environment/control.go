package environment

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"synapsekernel/internal/testing/fake/faults"
	"synapsekernel/internal/testing/fake/web"
)

// newControlHandler serves the API with which a test configures and inspects the fake.
func (env *Environment) newControlHandler() http.Handler {
	mux := http.NewServeMux()
	for pattern, action := range map[string]func(*http.Request) (any, error){
		"GET /requests":    func(*http.Request) (any, error) { return env.requestLog.Requests(), nil },
		"GET /counts":      func(*http.Request) (any, error) { return env.requestLog.Counts(), nil },
		"DELETE /requests": func(*http.Request) (any, error) { env.requestLog.Clear(); return nil, nil },
		"DELETE /rules": func(*http.Request) (any, error) {
			env.faults.Clear()
			env.blobFaults.Clear()
			return nil, nil
		},
		"POST /rules":      env.addRule,
		"POST /settings":   env.changeSettings,
		"GET /sessions":    func(*http.Request) (any, error) { return env.listActiveSessions() },
		"GET /batches":     func(*http.Request) (any, error) { return env.listApplications("/batches") },
		"DELETE /sessions": env.expireSessions,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if result, err := action(r); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			} else {
				web.WriteJSON(w, http.StatusOK, result)
			}
		})
	}
	return mux
}

func (env *Environment) addRule(r *http.Request) (any, error) {
	var rule struct {
		faults.Rule
		Blobs bool
	}
	if err := json.NewDecoder(r.Body).Decode(&rule); err != nil {
		return nil, err
	}
	if err := rule.Fault.Validate(); err != nil {
		return nil, err
	}
	if rule.Blobs {
		env.blobFaults.Add(rule.Rule)
	} else {
		env.faults.Add(rule.Rule)
	}
	return nil, nil
}

func (env *Environment) changeSettings(r *http.Request) (any, error) {
	var values map[string]string
	if err := json.NewDecoder(r.Body).Decode(&values); err != nil {
		return nil, err
	}
	return nil, env.Settings.Set(values)
}

// listApplications queries the backend Livy directly, so faults and vendor dialects do not affect the result.
func (env *Environment) listApplications(root string) ([]web.Object, error) {
	page := struct{ Sessions []web.Object }{[]web.Object{}}
	if env.livy == nil {
		return page.Sessions, nil
	}
	err := web.Call(env.livy, http.MethodGet, root+"?size=10000", nil).Decode(&page)
	return page.Sessions, err
}

// listActiveSessions returns the billable sessions. A session in the error state still has a driver.
func (env *Environment) listActiveSessions() ([]web.Object, error) {
	sessions, err := env.listApplications("/sessions")
	return slices.DeleteFunc(sessions,
		func(session web.Object) bool { return session["state"] == "dead" || session["state"] == "killed" }), err
}

func (env *Environment) expireSessions(*http.Request) (any, error) {
	sessions, err := env.listApplications("/sessions")
	for _, session := range sessions {
		web.Call(env.livy, http.MethodDelete, fmt.Sprint("/sessions/", session["id"]), nil)
	}
	return nil, err
}

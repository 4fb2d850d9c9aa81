package pooltest

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"synapsekernel/livy"
)

// LivyServer lists no sessions and rejects each new one. It records the requests.
type LivyServer struct {
	*httptest.Server
	Requests chan *http.Request
	// Specs receives the body of each POST.
	Specs chan livy.Spec
}

// NewLivyServer returns a server that is not started.
func NewLivyServer(t *testing.T) *LivyServer {
	server := &LivyServer{Requests: make(chan *http.Request, 32), Specs: make(chan livy.Spec, 32)}
	server.Server = httptest.NewUnstartedServer(server)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func (s *LivyServer) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	s.Requests <- request
	var spec livy.Spec
	if json.NewDecoder(request.Body).Decode(&spec) == nil {
		s.Specs <- spec
		writer.WriteHeader(http.StatusBadRequest)
	}
	fmt.Fprint(writer, `{"total":0,"sessions":[]}`)
}

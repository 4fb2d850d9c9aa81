// Package gateway routes the requests of unmodified clients to the fakes, by the clouds' real host names.
//
// It is an HTTPS proxy on loopback that terminates its tunnels with certificates from a test CA. It rejects every host
// that has no fake, and opens no outbound connection.
package gateway

import (
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"sync"

	"synapsekernel/internal/testing/fake/web"
)

// Gateway is the proxy.
type Gateway struct {
	CA       *CA
	Address  *net.TCPAddr
	onReject func(host string)

	tunnels      tunnelListener
	hosts        sync.Map // Host name, or "*.suffix", to http.Handler.
	certificates sync.Map
}

// Start serves until the process exits, and calls onReject with each host that it rejects.
func Start(dir string, onReject func(host string)) (*Gateway, error) {
	ca, err := NewCA(dir)
	if err != nil {
		return nil, err
	}
	gateway := &Gateway{CA: ca, onReject: onReject, tunnels: make(tunnelListener)}
	gateway.Address, err = web.Listen(http.HandlerFunc(gateway.connect))
	if err != nil {
		return nil, err
	}
	web.Serve(tls.NewListener(gateway.tunnels, &tls.Config{GetCertificate: gateway.getCertificate}), gateway)
	return gateway, nil
}

// Handle registers handler for host. "*.example.com" matches every name one label below example.com.
func (g *Gateway) Handle(host string, handler http.Handler) { g.hosts.Store(host, handler) }

func (g *Gateway) findHandler(authority string) http.Handler {
	host := strings.TrimSuffix(strings.ToLower(authority), ":443")
	_, parent, _ := strings.Cut(host, ".")
	for _, key := range []string{host, "*." + parent} {
		if handler, found := g.hosts.Load(key); found {
			return handler.(http.Handler)
		}
	}
	return nil
}

// ServeHTTP routes r by its Host header.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler := g.findHandler(r.Host); handler != nil {
		handler.ServeHTTP(w, r)
		return
	}
	g.reject(w, r)
}

func (g *Gateway) reject(w http.ResponseWriter, r *http.Request) {
	g.onReject(r.Host)
	http.Error(w, "no fake serves "+r.Host, http.StatusForbidden)
}

func (g *Gateway) connect(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || g.findHandler(r.Host) == nil {
		g.reject(w, r)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	if _, err := conn.Write([]byte("HTTP/1.1 200 Connection established\r\n\r\n")); err != nil {
		conn.Close()
		return
	}
	g.tunnels <- conn
}

func (g *Gateway) getCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if cached, found := g.certificates.Load(hello.ServerName); found {
		return cached.(*tls.Certificate), nil
	}
	issued, err := g.CA.Issue(hello.ServerName)
	if err != nil {
		return nil, err
	}
	g.certificates.Store(hello.ServerName, &issued)
	return &issued, nil
}

// tunnelListener is a net.Listener that accepts the connections sent to the channel.
type tunnelListener chan net.Conn

func (t tunnelListener) Accept() (net.Conn, error) { return <-t, nil }
func (t tunnelListener) Close() error              { return nil }
func (t tunnelListener) Addr() net.Addr            { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

// Package metastore is the catalog of a local warehouse. It serves the part of the Hive metastore's Thrift API that
// Spark calls. Each Spark process has its own Server, and the servers share one transactional file in the warehouse,
// so no process outlives its Spark. Nothing is written until the catalog first changes.
package metastore

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"reflect"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"synapsekernel/internal/retry"
)

const authenticationTimeout = time.Minute

// Server serves one warehouse's catalog on a loopback port.
type Server struct {
	catalog     *catalog
	listener    net.Listener
	password    string
	cancel      context.CancelFunc
	connections sync.WaitGroup
}

// Start serves the catalog of warehouse, an absolute path that need not exist.
// resolvePath maps the local path of each new table, partition or database to the path that is stored.
func Start(warehouse string, resolvePath func(path string) string) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{catalog: newCatalog(warehouse, resolvePath), listener: listener, password: rand.Text(), cancel: cancel}
	s.connections.Go(func() {
		for connection := range retry.AcceptConnections(listener) {
			s.connections.Go(func() {
				slog.DebugContext(ctx, "metastore connection closed", "error", s.serveConnection(ctx, connection))
			})
		}
	})
	return s, nil
}

// Conf returns the Spark conf that selects this server. The JVM also requires the file of FormatTokenFile.
func (s *Server) Conf() map[string]string {
	return map[string]string{
		"spark.sql.catalogImplementation":           "hive",
		"spark.hadoop.hive.metastore.uris":          "thrift://" + s.listener.Addr().String(),
		"spark.hadoop.hive.metastore.sasl.enabled":  "true",
		"spark.sql.legacy.createHiveTableByDefault": "false",
		// Hive's default authorizer changes the conf at its first use, which closes the connection that is in use.
		"spark.hadoop.hive.security.authorization.manager": "org.apache.hadoop.hive.ql.security.authorization." +
			"DefaultHiveAuthorizationProvider",
	}
}

// ListTableNames returns the names of the tables and views in all databases, and whether any is a Delta table.
func (s *Server) ListTableNames() (names []string, hasDeltaTable bool, err error) {
	err = s.catalog.runTransaction(readOnly, func(t *transaction) error {
		databaseNames, err := t.listAllDatabases()
		for _, databaseName := range databaseNames {
			tables, listErr := t.loadTables(databaseName)
			for _, table := range tables {
				names, hasDeltaTable = append(names, table.Name), hasDeltaTable || table.isDelta()
			}
			err = errors.Join(err, listErr)
		}
		return err
	})
	return names, hasDeltaTable, err
}

// Close disconnects the clients, and restores each table whose overwrite they did not finish.
func (s *Server) Close() {
	_ = s.listener.Close()
	s.cancel()
	s.connections.Wait()
	slog.Debug("metastore closed", "error", s.catalog.closeTrash())
}

func (s *Server) serveConnection(ctx context.Context, connection net.Conn) error {
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	_ = connection.SetDeadline(time.Now().Add(authenticationTimeout))
	if err := authenticateClient(connection, s.password); err != nil {
		return err
	}
	_ = connection.SetDeadline(time.Time{})
	protocol := newProtocol(connection)
	for {
		if err := s.serveCall(ctx, protocol); err != nil {
			return err
		}
	}
}

// newProtocol returns the protocol that follows the SASL negotiation, in which each message has a length prefix.
func newProtocol(connection net.Conn) thrift.TProtocol {
	configuration := &thrift.TConfiguration{MaxFrameSize: thrift.DEFAULT_MAX_MESSAGE_SIZE}
	transport := thrift.NewTFramedTransportConf(thrift.NewStreamTransportRW(connection), configuration)
	return thrift.NewTBinaryProtocolConf(transport, configuration)
}

// serveCall reads one call and writes its reply. An error ends the connection.
func (s *Server) serveCall(ctx context.Context, protocol thrift.TProtocol) error {
	name, _, sequenceID, err := protocol.ReadMessageBegin(ctx)
	if err != nil {
		return err
	}
	method, isKnown := methods[name]
	if !isKnown {
		failure := thrift.NewTApplicationException(thrift.UNKNOWN_METHOD,
			"the catalog of the local pool does not support the Hive metastore call "+name)
		return errors.Join(protocol.Skip(ctx, thrift.STRUCT),
			protocol.WriteMessageBegin(ctx, name, thrift.EXCEPTION, sequenceID),
			failure.Write(ctx, protocol), protocol.Flush(ctx))
	}
	handler := reflect.ValueOf(method.handler)
	arguments, targets := make([]reflect.Value, handler.Type().NumIn()), fields{}
	for index := 1; index < len(arguments); index++ {
		arguments[index] = reflect.New(handler.Type().In(index)).Elem()
		targets[int16(index)] = arguments[index]
	}
	if err := readStruct(ctx, protocol, targets); err != nil {
		return err
	}
	reply, startTime := fields{}, time.Now()
	err = s.catalog.runTransaction(method.access, func(t *transaction) error {
		arguments[0] = reflect.ValueOf(t)
		results := handler.Call(arguments)
		if len(results) == 2 {
			reply[0] = results[0]
		}
		err, _ := reflect.TypeAssert[error](results[len(results)-1])
		return err
	})
	slog.DebugContext(ctx, "metastore call", "method", name, "duration", time.Since(startTime), "error", err)
	if err != nil {
		reply = fields{method.exceptions.selectFieldID(err): reflect.ValueOf(exception{err.Error()})}
	}
	return errors.Join(protocol.WriteMessageBegin(ctx, name, thrift.REPLY, sequenceID),
		writeStruct(ctx, protocol, reply), protocol.Flush(ctx))
}

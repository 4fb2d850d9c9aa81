package storage

import (
	"net/http"
	"strings"
)

// lowerCaseMetadata reverts Go's canonicalization of blob metadata headers, in requests and responses. Hadoop
// identifies a directory by the case-sensitive key hdi_isfolder.
func lowerCaseMetadata(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lowerMetadata(r.Header)
		next.ServeHTTP(metadataWriter{w}, r)
	})
}

type metadataWriter struct{ http.ResponseWriter }

func (w metadataWriter) WriteHeader(status int) {
	lowerMetadata(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

func lowerMetadata(header http.Header) {
	for name, values := range header {
		if strings.HasPrefix(name, "X-Ms-Meta-") {
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
}

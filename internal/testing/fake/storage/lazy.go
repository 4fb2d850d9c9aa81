// Package storage runs Azurite for Azure Blob Storage, and moto for S3, STS and CloudWatch Logs. Each starts on its
// first request.
package storage

import (
	"log"
	"net/http"
	"sync"
)

func newLazyHandler(start func() (http.Handler, error)) http.Handler {
	started := sync.OnceValues(start)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler, err := started()
		if err != nil {
			log.Print(err)
			// No client retries this status, so a missing dependency fails the test immediately.
			http.Error(w, err.Error(), http.StatusFailedDependency)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

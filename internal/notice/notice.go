// Package notice reports the progress of a slow call to its cell or terminal.
// The listener is a context value, because one client serves many cells.
package notice

import (
	"context"
	"fmt"
	"io"
)

// Kind determines how a listener displays a notice.
type Kind int

const (
	// Info is a slow step, such as a download.
	Info Kind = iota
	// Retrying reports that a call failed and will be retried.
	Retrying
	// Recovered follows a series of Retrying notices.
	Recovered
	// AuthPrompt prompts the user to authenticate. The call blocks until they do.
	AuthPrompt
)

// Notice is a message for the user.
type Notice struct {
	Kind Kind
	Text string
}

type listenerKey struct{}

// WithListener returns a context whose calls report to listener, possibly from several goroutines.
func WithListener(ctx context.Context, listener func(Notice)) context.Context {
	return context.WithValue(ctx, listenerKey{}, listener)
}

// WithWriter returns a context whose notices are written to output, one per line.
func WithWriter(ctx context.Context, output io.Writer) context.Context {
	return WithListener(ctx, func(notice Notice) { fmt.Fprintln(output, notice.Text) })
}

// HasListener reports whether ctx has a listener.
func HasListener(ctx context.Context) bool { return ctx.Value(listenerKey{}) != nil }

// Report sends a notice to the context's listener, if it has one.
func Report(ctx context.Context, kind Kind, format string, args ...any) {
	if listener, ok := ctx.Value(listenerKey{}).(func(Notice)); ok {
		listener(Notice{kind, fmt.Sprintf(format, args...)})
	}
}

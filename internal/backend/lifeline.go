package backend

import (
	"context"
	"os"
)

type lifelineKey struct{}

// WithLifeline attaches the open file whose closing proves this process dead.
func WithLifeline(ctx context.Context, f *os.File) context.Context {
	return context.WithValue(ctx, lifelineKey{}, f)
}

// Lifeline returns the file that WithLifeline attached, or nil. A process that
// inherits it puts off the proof of death until that process has ended too.
func Lifeline(ctx context.Context) *os.File {
	f, _ := ctx.Value(lifelineKey{}).(*os.File)
	return f
}

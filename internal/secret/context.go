package secret

import "context"

type contextKey struct{}

// Into returns a context that carries s.
func Into(ctx context.Context, s *Set) context.Context {
	return context.WithValue(ctx, contextKey{}, s)
}

// From returns the Set that ctx carries, or nil.
func From(ctx context.Context) *Set {
	s, _ := ctx.Value(contextKey{}).(*Set)
	return s
}

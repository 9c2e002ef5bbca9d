package leader

import "github.com/leadcron/leadcron/internal/backend"

// Backend stores one role's lock and ledger. The packages kube, file, postgres
// and memory make one. It has three methods:
//
//	Role() string                          // the role that it was made for
//	ForRole(role string) (*Backend, error) // a further role's, on the same connections; call it before either is used
//	Close()                                // frees its connections, once its users have stopped
type Backend = backend.Handle

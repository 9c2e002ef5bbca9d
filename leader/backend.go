package leader

import "github.com/leadcron/leadcron/internal/backend"

// Backend stores one role's lock and ledger. The packages kube, file, postgres
// and memory make one. It has two methods:
//
//	Role() string // the role that it was made for
//	Close()       // frees its connections, once its users have stopped
type Backend = backend.Handle

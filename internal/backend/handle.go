package backend

import "fmt"

// The limits of a Store.
const (
	// MaxJobs holds for a Store with Shards, and MaxJobsInRows for one with Rows.
	MaxJobs       = 10_000
	MaxJobsInRows = 100_000
	// MaxStoredInRows bounds the stored jobs beside those. The alert on a full store begins at 80%, and so above ten million.
	MaxStoredInRows = 12_500_000

	// KubernetesMaxBytes is what fits a ConfigMap. MaxBytes holds for every other backend.
	KubernetesMaxBytes = 1_000_000
	MaxBytes           = 16 << 20

	// KubernetesWriteOverhead is about the size of a ConfigMap's metadata in etcd, with its key.
	KubernetesWriteOverhead = 512

	// DefaultSmallLedger keeps a write of a ledger with no base near 40 KB.
	DefaultSmallLedger = 100
	// DefaultWindow is about a second of work at the highest rate.
	DefaultWindow = 10_000
	// DefaultHeld is as many entries as are quick to read at each scrape.
	DefaultHeld = 1000
)

// MaxJobsInHead is how many jobs always fit a ledger with no base, in a record of maxBytes.
func MaxJobsInHead(maxBytes int) int { return min(maxBytes/1000, MaxJobs) }

// Handle is what users get for a Store, under the name leader.Backend. It hides
// the Store so that the interfaces here can change between releases.
type Handle struct{ store *Store }

// Wrap hides a Store.
func Wrap(s *Store) *Handle { return &Handle{s} }

// Unwrap returns the Store that Wrap hid.
func Unwrap(h *Handle) *Store { return h.store }

// Role names the role whose lock and ledger the backend stores.
func (h *Handle) Role() string { return h.store.Role }

// ForRole returns the backend of a further role in the same place, which shares this
// one's connections and watches. Call it before either is used, and close both.
func (h *Handle) ForRole(role string) (*Handle, error) {
	if role == h.store.Role {
		return nil, fmt.Errorf("role %q is the backend's own, not a further one", role)
	}
	store, err := h.store.ForRole(role)
	if err != nil {
		return nil, err
	}
	return Wrap(store), nil
}

// Close frees the backend's connections. Call it after its users have stopped.
func (h *Handle) Close() {
	if h.store.Close != nil {
		h.store.Close()
	}
}

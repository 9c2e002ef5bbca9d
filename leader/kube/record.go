package kube

import (
	"context"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/leadcron/leadcron/internal/backend"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// record stores a V in part of an object, and leaves the rest as it finds it.
type record[T kind[T], V any] struct {
	object *object[T]
	// read returns false if the object, though it exists, counts as a missing record.
	read  func(T) (V, bool)
	write func(T, V)
}

func (r record[T, V]) snapshot(state T) backend.Snapshot[V] {
	value, found := r.read(state)
	if !exists(state) || !found {
		return backend.Snapshot[V]{}
	}
	return backend.Snapshot[V]{Value: value, Version: backend.Version(state.GetResourceVersion())}
}

func (r record[T, V]) Load(ctx context.Context) (backend.Snapshot[V], error) {
	state, err := r.object.get(ctx)
	if err != nil {
		return backend.Snapshot[V]{}, err
	}
	return r.snapshot(state), nil
}

// Swap is one request if old is the last version seen, and otherwise reads first.
// With old Missing it creates the object, or fills one that was made empty beforehand.
func (r record[T, V]) Swap(ctx context.Context, old backend.Version, value V) (backend.Version, error) {
	state := r.object.remembered()
	if old == backend.Missing || state.GetResourceVersion() != string(old) {
		latest, err := r.object.get(ctx)
		if err != nil {
			return backend.Missing, err
		}
		if r.snapshot(latest).Version != old {
			return backend.Missing, r.object.fault("update", backend.ErrConflict)
		}
		state = latest
	}
	next := state.DeepCopy()
	if !exists(next) {
		next.SetLabels(map[string]string{managedByLabel: "leadcron"})
	}
	r.write(next, value)
	stored, err := r.object.put(ctx, next)
	if err != nil {
		return backend.Missing, err
	}
	return backend.Version(stored.GetResourceVersion()), nil
}

func (r record[T, V]) Watch(ctx context.Context, seen func(backend.Snapshot[V])) error {
	return r.object.watch(ctx, func(state T) bool {
		seen(r.snapshot(state))
		return true
	})
}

// newDocument stores bytes under one key of a ConfigMap.
func newDocument(o *object[*corev1.ConfigMap], key string) backend.Record[[]byte] {
	return record[*corev1.ConfigMap, []byte]{
		object: o,
		read:   func(m *corev1.ConfigMap) ([]byte, bool) { return readDocument(m, key) },
		write:  func(m *corev1.ConfigMap, value []byte) { writeDocument(m, key, value) },
	}
}

// readDocument finds no record only in a ConfigMap with no key at all, such as
// one that an administrator made for a Role without "create". If the key is
// empty, or there are only other keys, as after a restore under a wrong name,
// the record exists and has no bytes: its reader then reports it as damaged.
func readDocument(m *corev1.ConfigMap, key string) (value []byte, found bool) {
	if text, ok := m.Data[key]; ok {
		return []byte(text), true
	}
	return m.BinaryData[key], len(m.Data)+len(m.BinaryData) > 0
}

// writeDocument stores text where kubectl shows it, and other bytes as binary data.
func writeDocument(m *corev1.ConfigMap, key string, value []byte) {
	delete(m.Data, key)
	delete(m.BinaryData, key)
	if utf8.Valid(value) {
		set(&m.Data, key, string(value))
	} else {
		set(&m.BinaryData, key, value)
	}
}

// set makes the map if it is nil.
func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

package kube

import (
	"context"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/leadcron/leadcron/internal/backend"
)

// record stores a V in part of an object, and leaves the rest as it finds it.
type record[T kind[T], V any] struct {
	object *object[T]
	read   func(T) V
	write  func(T, V)
}

func (r record[T, V]) snapshot(state T) backend.Snapshot[V] {
	if !exists(state) {
		return backend.Snapshot[V]{}
	}
	return backend.Snapshot[V]{Value: r.read(state), Version: backend.Version(state.GetResourceVersion())}
}

func (r record[T, V]) Load(ctx context.Context) (backend.Snapshot[V], error) {
	state, err := r.object.get(ctx)
	if err != nil {
		return backend.Snapshot[V]{}, err
	}
	return r.snapshot(state), nil
}

// Swap is one request if old is the last version seen, or Missing.
func (r record[T, V]) Swap(ctx context.Context, old backend.Version, value V) (backend.Version, error) {
	state := r.object.remembered()
	if old == backend.Missing {
		state = r.object.empty()
		state.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "leadcron"})
	} else if state.GetResourceVersion() != string(old) {
		var err error
		if state, err = r.object.get(ctx); err != nil {
			return backend.Missing, err
		}
		if state.GetResourceVersion() != string(old) {
			return backend.Missing, r.object.fault("update", backend.ErrConflict)
		}
	}
	next := state.DeepCopy()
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
		read: func(m *corev1.ConfigMap) []byte {
			if text, ok := m.Data[key]; ok {
				return []byte(text)
			}
			return m.BinaryData[key]
		},
		write: func(m *corev1.ConfigMap, value []byte) {
			delete(m.Data, key)
			delete(m.BinaryData, key)
			if utf8.Valid(value) {
				set(&m.Data, key, string(value))
			} else {
				set(&m.BinaryData, key, value)
			}
		},
	}
}

func set[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

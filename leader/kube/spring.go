package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/leadcron/leadcron/internal/backend"
)

// markPrefix and a role make the annotation that marks an entry as leadcron's.
const markPrefix = "holder.leadcron/"

// mark says who wrote an entry. Spring carries it along when it replaces the
// entry, so it counts only while it names the holder, and that holder's pod.
// With no incarnation, it names a pod that inherited the entry, and may be Spring's.
type mark struct {
	Holder      string    `json:"holder"`
	Incarnation string    `json:"incarnation"`
	PodUID      types.UID `json:"podUID,omitempty"`
}

// foreign reports whether the entry has a holder, and no leadcron replica wrote it.
func (m mark) foreign() bool { return m.Holder != "" && m.Incarnation == "" }

// judge applies Spring's rule, that a holder lives while its pod is Ready, to an
// entry that is not leadcron's. pod is nil if it is not known.
func (m mark) judge(pod *corev1.Pod) backend.KeyState {
	return backend.KeyState{Holder: m.Holder, Incarnation: m.Incarnation, Blocked: m.foreign() && (pod == nil || isReady(pod))}
}

// springKey is a role's entry in Spring Cloud Kubernetes' ConfigMap of leaders.
type springKey struct {
	configMap       *object[*corev1.ConfigMap]
	pods            *pods
	key, annotation string
	create          bool
}

// entry returns the holder, with its mark if it has one.
func (k *springKey) entry(m *corev1.ConfigMap) mark {
	holder := m.Data[k.key]
	if strings.TrimSpace(holder) == "" {
		return mark{}
	}
	var found mark
	if json.Unmarshal([]byte(m.Annotations[k.annotation]), &found) != nil || found.Holder != holder {
		return mark{Holder: holder}
	}
	return found
}

func (m mark) is(self backend.Member) bool {
	return m.Holder == self.Identity && m.Incarnation == self.Incarnation
}

func (k *springKey) Take(ctx context.Context, self backend.Member) error {
	var held bool
	err := k.change(ctx, func(m *corev1.ConfigMap) (_ bool, err error) {
		entry := k.entry(m)
		var pod types.UID
		if held, pod, err = k.heldByAnother(ctx, entry, self); err != nil || entry.is(self) {
			return false, err
		}
		if held {
			// A mark that has outlived its pod must give way, so that followers see the holder.
			set(&m.Annotations, k.annotation, encode(mark{Holder: entry.Holder, PodUID: pod}))
			return !entry.foreign(), nil
		}
		if !exists(m) {
			if !k.create {
				return false, fmt.Errorf("ConfigMap %s/%s does not exist, and create-config-map is false", k.configMap.namespace, k.configMap.name)
			}
			m.Labels = map[string]string{"provider": "spring-cloud-kubernetes", "kind": "leaders"}
		}
		set(&m.Data, k.key, self.Identity)
		set(&m.Annotations, k.annotation, encode(mark{self.Identity, self.Incarnation, k.pods.ownUID(self, "")}))
		return true, nil
	})
	if err == nil && held {
		return backend.ErrKeyHeld
	}
	return err
}

// heldByAnother reports whether the entry is that of a Spring pod that may be leading, and which.
func (k *springKey) heldByAnother(ctx context.Context, entry mark, self backend.Member) (bool, types.UID, error) {
	// An entry with our own name is ours, or was left by an earlier process in this pod.
	if entry.Holder == self.Identity || !entry.foreign() && entry.PodUID == "" {
		return false, "", nil
	}
	pod, err := k.pods.get(ctx, entry.Holder)
	switch {
	case apierrors.IsForbidden(err):
		return entry.foreign(), "", nil
	case err != nil:
		return false, "", err
	}
	// A StatefulSet can give a marked name to a Spring pod, which then leads without a write.
	return isReady(pod) && (entry.foreign() || pod.UID != entry.PodUID), pod.UID, nil
}

func (k *springKey) Release(ctx context.Context, self backend.Member) error {
	return k.change(ctx, func(m *corev1.ConfigMap) (bool, error) {
		if !k.entry(m).is(self) {
			return false, nil
		}
		delete(m.Data, k.key)
		delete(m.Annotations, k.annotation)
		return true, nil
	})
}

// change writes the ConfigMap if edit says so. It first tries the remembered
// state, which is safe because the write is guarded; a decision not to write is
// taken only on a fresh one.
func (k *springKey) change(ctx context.Context, edit func(*corev1.ConfigMap) (write bool, err error)) error {
	state := k.configMap.remembered()
	for fresh := false; ; fresh = true {
		if fresh || exists(state) {
			next := state.DeepCopy()
			write, err := edit(next)
			if write {
				if _, err = k.configMap.put(ctx, next); !errors.Is(err, backend.ErrConflict) {
					return err
				}
			} else if fresh {
				return err
			}
		}
		var err error
		if state, err = k.configMap.get(ctx); err != nil {
			return err
		}
	}
}

// Watch follows the ConfigMap and a Spring holder's pod, and ends when either stream does.
func (k *springKey) Watch(ctx context.Context, seen func(backend.KeyState)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		once    sync.Once
		result  error
		current mark
		stopPod = func() {}
	)
	end := func(err error) { once.Do(func() { result = err; cancel() }) }

	end(k.configMap.watch(ctx, func(m *corev1.ConfigMap) bool {
		entry := k.entry(m)
		if entry.foreign() && k.pods.isOwn(entry.PodUID) {
			entry = mark{} // this pod inherited it, so no Spring pod has led
		}
		if entry.foreign() && entry == current {
			return true
		}
		current = entry
		stopPod() // from here until the next one starts, only this goroutine calls seen
		if !entry.foreign() {
			seen(entry.judge(nil))
			return true
		}
		podCtx, cancelPod := context.WithCancel(ctx)
		var wg sync.WaitGroup
		wg.Go(func() {
			if err := k.watchHolder(podCtx, entry, seen); podCtx.Err() == nil {
				end(err)
			}
		})
		stopPod = func() { cancelPod(); wg.Wait() }
		return true
	}))
	stopPod()
	return result
}

func (k *springKey) watchHolder(ctx context.Context, entry mark, seen func(backend.KeyState)) error {
	for {
		var last backend.KeyState
		err := k.pods.watch(ctx, entry.Holder, func(pod *corev1.Pod) {
			// A repeat would vouch for the ConfigMap's stream too.
			if state := entry.judge(pod); state != last {
				last = state
				seen(state)
			}
		})
		if err == nil || ctx.Err() != nil {
			return err
		}
		seen(entry.judge(nil))
		if !apierrors.IsForbidden(err) {
			return err
		}
		if err := pause(ctx, forbiddenPause); err != nil {
			return err
		}
	}
}

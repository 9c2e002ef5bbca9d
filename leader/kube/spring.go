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
type mark struct {
	Holder      string    `json:"holder"`
	Incarnation string    `json:"incarnation"`
	PodUID      types.UID `json:"podUID,omitempty"`
}

// needsPod says whether judging the entry takes a look at the holder's pod.
func (m mark) needsPod() bool {
	return m.Holder != "" && (m.Incarnation == "" || m.PodUID != "")
}

// judge applies Spring's rule, that a holder lives while its pod is Ready, to an
// entry that is not leadcron's. pod is nil if it is not known.
func (m mark) judge(pod *corev1.Pod) backend.KeyState {
	state := backend.KeyState{Holder: m.Holder, Incarnation: m.Incarnation}
	if m.PodUID != "" && pod != nil && exists(pod) && pod.UID != m.PodUID {
		state.Incarnation = "" // a StatefulSet has used the name again
	}
	state.Blocked = state.Holder != "" && state.Incarnation == "" && (pod == nil || isReady(pod))
	return state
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
	return k.change(ctx, func(m *corev1.ConfigMap) (bool, error) {
		entry := k.entry(m)
		if entry.is(self) {
			return false, nil
		}
		// An entry with our own name was left by an earlier process in this pod.
		if entry.Holder != self.Identity && entry.needsPod() {
			pod, err := k.pods.get(ctx, entry.Holder)
			if apierrors.IsForbidden(err) {
				pod = nil
			} else if err != nil {
				return false, err
			}
			if entry.judge(pod).Blocked {
				return false, backend.ErrKeyHeld
			}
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

// Watch follows the ConfigMap and the holder's pod, and ends when either stream does.
func (k *springKey) Watch(ctx context.Context, seen func(backend.KeyState)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		once    sync.Once
		result  error
		current *mark
		stopPod = func() {}
	)
	end := func(err error) { once.Do(func() { result = err; cancel() }) }

	end(k.configMap.watch(ctx, func(m *corev1.ConfigMap) bool {
		entry := k.entry(m)
		if current != nil && *current == entry {
			return true
		}
		current = &entry
		stopPod() // from here until the next one starts, only this goroutine calls seen
		if !entry.needsPod() || entry.Incarnation != "" {
			seen(entry.judge(nil))
		}
		if entry.needsPod() {
			podCtx, cancelPod := context.WithCancel(ctx)
			var wg sync.WaitGroup
			wg.Go(func() {
				if err := k.watchHolder(podCtx, entry, seen); podCtx.Err() == nil {
					end(err)
				}
			})
			stopPod = func() { cancelPod(); wg.Wait() }
		}
		return true
	}))
	stopPod()
	return result
}

func (k *springKey) watchHolder(ctx context.Context, entry mark, seen func(backend.KeyState)) error {
	for {
		err := k.pods.watch(ctx, entry.Holder, func(pod *corev1.Pod) { seen(entry.judge(pod)) })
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

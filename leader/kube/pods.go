package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/leadcron/leadcron/internal/backend"
)

// forbiddenPause is how long a refusal to read pods is taken to last.
const forbiddenPause = time.Minute

// pods looks up identities as pods, and knows this process's own.
type pods struct {
	client               *client
	namespace, container string

	mu      sync.Mutex
	members map[string]*member // by incarnation
}

type member struct {
	identity string
	uid      types.UID // of the first pod seen under the member's identity
	place    string
	warned   bool
}

// isPodName is false for an identity that no request could find.
func isPodName(identity string) bool {
	return len(validation.IsDNS1123Subdomain(identity)) == 0
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// get returns an empty Pod if there is none of that name.
func (p *pods) get(ctx context.Context, name string) (*corev1.Pod, error) {
	if !isPodName(name) {
		return &corev1.Pod{}, nil
	}
	return p.client.pod(p.namespace, name).get(ctx)
}

// watch is object.watch for the pod of that name.
func (p *pods) watch(ctx context.Context, name string, seen func(*corev1.Pod)) error {
	if !isPodName(name) {
		seen(&corev1.Pod{})
		<-ctx.Done()
		return ctx.Err()
	}
	return p.client.pod(p.namespace, name).watch(ctx, func(pod *corev1.Pod) bool {
		seen(pod)
		return true
	})
}

// update changes what is known of self, and returns the result.
func (p *pods) update(self backend.Member, change func(*member)) member {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.members[self.Incarnation] == nil {
		set(&p.members, self.Incarnation, &member{identity: self.Identity})
	}
	change(p.members[self.Incarnation])
	return *p.members[self.Incarnation]
}

// ownUID returns the UID of self's pod. A later pod of that name is another's.
func (p *pods) ownUID(self backend.Member, found types.UID) types.UID {
	return p.update(self, func(m *member) {
		if m.uid == "" {
			m.uid = found
		}
	}).uid
}

func (p *pods) isOwn(uid types.UID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		if m.uid == uid {
			return uid != ""
		}
	}
	return false
}

func (p *pods) placeOf(incarnation string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return orZero(p.members[incarnation]).place
}

// warnBlind says once that self has no pod to go by.
func (p *pods) warnBlind(self backend.Member, why error) {
	var first bool
	p.update(self, func(m *member) { first, m.warned = !m.warned, true })
	if first && self.Log != nil {
		self.Log.Warn("pod awareness is off: readiness is ignored, and a crashed leader is replaced when its lease expires", "err", why)
	}
}

func (p *pods) noPod(self backend.Member) error {
	return fmt.Errorf("identity %q names no pod in namespace %s", self.Identity, p.namespace)
}

var (
	errPodUnready = errors.New("the pod is not ready")
	errPodDeleted = errors.New("the pod is deleted")
)

// gate is open while a member's pod is Ready and not deleted, and if there is
// no pod to go by.
type gate struct{ *pods }

func (g gate) Watch(ctx context.Context, self backend.Member, seen func(closed error)) error {
	err := g.watch(ctx, self.Identity, func(pod *corev1.Pod) {
		switch own := g.ownUID(self, pod.UID); {
		case own == "":
			g.warnBlind(self, g.noPod(self))
			seen(nil)
		case pod.UID != own || pod.DeletionTimestamp != nil:
			seen(errPodDeleted)
		case !isReady(pod):
			seen(errPodUnready)
		default:
			seen(nil)
		}
	})
	if !apierrors.IsForbidden(err) {
		return err
	}
	g.warnBlind(self, err)
	seen(nil)
	return pause(ctx, forbiddenPause)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

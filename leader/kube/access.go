package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/leadcron/leadcron/internal/backend"
)

var errNotAllowed = backend.Denied(errors.New("forbidden: grant the Role that `leadcron manifests` prints"))

// access asks the API server what this process may do with a role's ConfigMaps.
type access struct {
	client    *client
	namespace string
	// The leader reads and writes all of them, and also watches those in watched.
	watched, others []*object[*corev1.ConfigMap]
}

// check returns an error that names what is missing for the first such object. Where RBAC
// grants the rights it makes one request, for the list of this process's rules.
func (a access) check(ctx context.Context) error {
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: a.namespace}}
	if err := a.ask(ctx, "selfsubjectrulesreviews", review); err != nil {
		return err
	}
	rules := review.Status.ResourceRules
	mayCreate, err := a.allows(ctx, rules, "create", "")
	if err != nil {
		return err
	}
	for _, o := range slices.Concat(a.watched, a.others) {
		missing, err := a.missingVerbs(ctx, rules, o)
		if err != nil {
			return err
		}
		if !mayCreate && !slices.Contains(missing, "get") {
			found, err := o.get(ctx) // an administrator may have made it beforehand
			if err != nil {
				return err
			}
			if !exists(found) {
				missing = append(missing, "create")
			}
		}
		if len(missing) > 0 {
			return o.fault(strings.Join(missing, ", "), errNotAllowed)
		}
	}
	return nil
}

// missingVerbs returns those that the leader uses on an existing object, and may not.
func (a access) missingVerbs(ctx context.Context, rules []authorizationv1.ResourceRule, o *object[*corev1.ConfigMap]) (missing []string, _ error) {
	verbs := []string{"get", "update"}
	if slices.Contains(a.watched, o) {
		verbs = append(verbs, "list", "watch")
	}
	for _, verb := range verbs {
		allowed, err := a.allows(ctx, rules, verb, o.name)
		if err != nil {
			return nil, err
		}
		if !allowed {
			missing = append(missing, verb)
		}
	}
	return missing, nil
}

// allows asks about a right that the rules lack, since some authorizers cannot list theirs.
func (a access) allows(ctx context.Context, rules []authorizationv1.ResourceRule, verb, name string) (bool, error) {
	covers := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	for _, rule := range rules {
		coversName := len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, name)
		if covers(rule.APIGroups, "") && covers(rule.Resources, "configmaps") && covers(rule.Verbs, verb) && coversName {
			return true, nil
		}
	}
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Namespace: a.namespace, Verb: verb, Resource: "configmaps", Name: name}
	err := a.ask(ctx, "selfsubjectaccessreviews", review)
	return review.Status.Allowed, err
}

// ask sends a review, and fills in its status.
func (a access) ask(ctx context.Context, resource string, review runtime.Object) error {
	err := a.client.send(ctx, a.client.authorization.Post().Resource(resource).MaxRetries(0).Body(review), review)
	if apierrors.IsForbidden(err) {
		err = backend.Denied(err)
	}
	if err != nil {
		return fmt.Errorf("create %s: %w", resource, err)
	}
	return nil
}

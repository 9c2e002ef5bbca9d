package kube

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for a kubeconfig with "auth-provider: oidc"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/klog/v2"
)

// codecs knows a few kinds. client-go's typed clients would link and register
// every API group.
var codecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	s := runtime.NewScheme()
	s.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.ConfigMapList{}, &corev1.Pod{}, &corev1.PodList{}, &corev1.Event{})
	s.AddKnownTypes(coordinationv1.SchemeGroupVersion, &coordinationv1.Lease{}, &coordinationv1.LeaseList{})
	s.AddKnownTypes(authorizationv1.SchemeGroupVersion, &authorizationv1.SelfSubjectRulesReview{}, &authorizationv1.SelfSubjectAccessReview{})
	metav1.AddToGroupVersion(s, corev1.SchemeGroupVersion)
	metav1.AddToGroupVersion(s, coordinationv1.SchemeGroupVersion)
	return serializer.NewCodecFactory(s).WithoutConversion()
})

// client is one connection to the API server.
type client struct {
	core, coordination, authorization *rest.RESTClient

	retryAfter *retryAfter
	health     health
	close      func()
	// sharesWatches says that the client serves several roles, whose watches go through feeds.
	sharesWatches atomic.Bool
	feeds         feeds
}

func newClient(base *rest.Config) (*client, error) {
	c := rest.CopyConfig(base)
	c.Timeout = 0 // it would end watches
	c.QPS = -1
	c.RateLimiter = nil
	c.WarningHandler = rest.NoWarnings{}
	c.WarningHandlerWithContext = nil
	c.UserAgent = cmp.Or(c.UserAgent, "leadcron")
	c.DisableCompression = true
	c.ContentConfig = rest.ContentConfig{
		ContentType:          runtime.ContentTypeProtobuf,
		AcceptContentTypes:   runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON,
		NegotiatedSerializer: codecs(),
	}
	// client-go shares a transport among equal configs. With a dialer of its
	// own, this config equals no other.
	if c.Dial == nil {
		c.Dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(c.Dial)
	c.Dial = dialer.DialContext
	if c.Transport == nil { // the application's own transport is left as it is
		c.WrapTransport = transport.Wrappers(pingOften, c.WrapTransport)
	}

	sender, err := rest.TransportFor(c)
	if err != nil {
		return nil, fmt.Errorf("making a Kubernetes client: %w", err)
	}
	if c.ExecProvider != nil || c.AuthProvider != nil {
		sender = newCancellable(sender)
	}
	made := &client{retryAfter: &retryAfter{next: sender}, close: dialer.CloseAll}
	httpClient := &http.Client{Transport: made.retryAfter}
	made.core, err = groupClient(*c, httpClient, "/api", corev1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	made.coordination, err = groupClient(*c, httpClient, "/apis", coordinationv1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	made.authorization, err = groupClient(*c, httpClient, "/apis", authorizationv1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	return made, nil
}

// groupClient returns a client for one API group.
func groupClient(c rest.Config, httpClient *http.Client, path string, group schema.GroupVersion) (*rest.RESTClient, error) {
	c.APIPath = path
	c.GroupVersion = &group
	made, err := rest.RESTClientForConfigAndClient(&c, httpClient)
	if err != nil {
		return nil, fmt.Errorf("making a Kubernetes client: %w", err)
	}
	return made, nil
}

// server is the API server's address, without any password that the URL has.
func (c *client) server() string {
	url := c.core.Get().URL()
	return url.Scheme + "://" + url.Host + strings.TrimSuffix(url.Path, "/api/v1")
}

func (c *client) lease(namespace, name string) *object[*coordinationv1.Lease] {
	return &object[*coordinationv1.Lease]{
		client: c, rest: c.coordination, resource: "leases", namespace: namespace, name: name,
		empty:     func() *coordinationv1.Lease { return &coordinationv1.Lease{} },
		emptyList: func() list { return &coordinationv1.LeaseList{} },
	}
}

func (c *client) configMap(namespace, name string) *object[*corev1.ConfigMap] {
	return &object[*corev1.ConfigMap]{
		client: c, rest: c.core, resource: "configmaps", namespace: namespace, name: name,
		empty:     func() *corev1.ConfigMap { return &corev1.ConfigMap{} },
		emptyList: func() list { return &corev1.ConfigMapList{} },
	}
}

func (c *client) pod(namespace, name string) *object[*corev1.Pod] {
	return &object[*corev1.Pod]{
		client: c, rest: c.core, resource: "pods", namespace: namespace, name: name,
		empty:     func() *corev1.Pod { return &corev1.Pod{} },
		emptyList: func() list { return &corev1.PodList{} },
	}
}

// quiet keeps client-go from logging a fault that it also returns.
func quiet(ctx context.Context) context.Context {
	return klog.NewContext(ctx, klog.Logger{})
}

package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/klog/v2"
)

// codecs knows four kinds. client-go's typed clients would link and register
// every API group.
var codecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	s := runtime.NewScheme()
	s.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.ConfigMapList{}, &corev1.Pod{}, &corev1.PodList{}, &corev1.Event{})
	s.AddKnownTypes(coordinationv1.SchemeGroupVersion, &coordinationv1.Lease{}, &coordinationv1.LeaseList{})
	metav1.AddToGroupVersion(s, corev1.SchemeGroupVersion)
	metav1.AddToGroupVersion(s, coordinationv1.SchemeGroupVersion)
	return serializer.NewCodecFactory(s).WithoutConversion()
})

// client is one connection to the API server.
type client struct {
	core, coordination *rest.RESTClient
	close              func()
}

func newClient(base *rest.Config) (*client, error) {
	c := rest.CopyConfig(base)
	c.Timeout = 0 // it would end watches
	c.QPS, c.RateLimiter = -1, nil
	c.WarningHandler, c.WarningHandlerWithContext = rest.NoWarnings{}, nil
	c.UserAgent = cmp.Or(c.UserAgent, "leadcron")
	c.DisableCompression = true
	c.ContentConfig = rest.ContentConfig{
		ContentType:          runtime.ContentTypeProtobuf,
		AcceptContentTypes:   runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON,
		NegotiatedSerializer: codecs(),
	}
	// With a dialer of its own, a config shares its transport with no other.
	if c.Dial == nil {
		c.Dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(c.Dial)
	c.Dial = dialer.DialContext

	httpClient, err := rest.HTTPClientFor(c)
	if err != nil {
		return nil, fmt.Errorf("making a Kubernetes client: %w", err)
	}
	group := func(path string, gv schema.GroupVersion) (*rest.RESTClient, error) {
		c.APIPath, c.GroupVersion = path, &gv
		return rest.RESTClientForConfigAndClient(c, httpClient)
	}
	made := &client{close: dialer.CloseAll}
	if made.core, err = group("/api", corev1.SchemeGroupVersion); err == nil {
		made.coordination, err = group("/apis", coordinationv1.SchemeGroupVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("making a Kubernetes client: %w", err)
	}
	return made, nil
}

func (c *client) lease(namespace, name string) *object[*coordinationv1.Lease] {
	return &object[*coordinationv1.Lease]{
		rest: c.coordination, resource: "leases", namespace: namespace, name: name,
		empty:     func() *coordinationv1.Lease { return &coordinationv1.Lease{} },
		emptyList: func() list { return &coordinationv1.LeaseList{} },
	}
}

func (c *client) configMap(namespace, name string) *object[*corev1.ConfigMap] {
	return &object[*corev1.ConfigMap]{
		rest: c.core, resource: "configmaps", namespace: namespace, name: name,
		empty:     func() *corev1.ConfigMap { return &corev1.ConfigMap{} },
		emptyList: func() list { return &corev1.ConfigMapList{} },
	}
}

func (c *client) pod(namespace, name string) *object[*corev1.Pod] {
	return &object[*corev1.Pod]{
		rest: c.core, resource: "pods", namespace: namespace, name: name,
		empty:     func() *corev1.Pod { return &corev1.Pod{} },
		emptyList: func() list { return &corev1.PodList{} },
	}
}

// quiet keeps client-go from logging a fault that it also returns.
func quiet(ctx context.Context) context.Context {
	return klog.NewContext(ctx, klog.Logger{})
}

// send makes one request. If it times out, its connection is closed, which also
// ends the watches on it: HTTP/2 would go on using a dead one for 45 s.
func send(ctx context.Context, request *rest.Request, into runtime.Object) error {
	var used atomic.Pointer[net.Conn]
	traced := httptrace.WithClientTrace(quiet(ctx), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { used.Store(&info.Conn) },
	})
	err := request.Do(traced).Into(into)
	if conn := used.Load(); err != nil && conn != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		raw := *conn
		if secure, ok := raw.(*tls.Conn); ok {
			raw = secure.NetConn() // saying goodbye in TLS can block
		}
		raw.Close()
	}
	return err
}

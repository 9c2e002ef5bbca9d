package app

import (
	"cmp"
	"errors"
	"net/http"
	"os"

	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/kubejob"
)

// newJobClient is called only for an application that has a Kubernetes Job.
func newJobClient(s *setup) (*kubejob.Client, error) { return s.jobClient() }

// connectForJobs finds the cluster as a Kubernetes backend would, whatever the backend is.
func (s *setup) connectForJobs() (*kubejob.Client, error) {
	if s.overrides != nil {
		return kubejob.NewClient(&rest.Config{Transport: noCluster{}}, "default")
	}
	if s.connect.REST != nil && s.connect.Kubeconfig == "" {
		namespace := os.Getenv("POD_NAMESPACE")
		if namespace == "" && inPod() {
			namespace, _, _ = podLoader().Namespace() // without one, the default below applies
		}
		return kubejob.NewClient(s.connect.REST, cmp.Or(namespace, s.config.Leader.Namespace, "default"))
	}
	cluster, namespace, err := findCluster("a Kubernetes Job", s.config.Leader.Cluster, s.connect)
	if err != nil {
		return nil, err
	}
	return kubejob.NewClient(cluster, namespace)
}

// noCluster keeps a test's replicas from reaching any.
type noCluster struct{}

func (noCluster) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("there is no cluster in a test")
}

func (s *setup) remoteFor(k *config.KubernetesJob) (scheduler.Remote, error) {
	client, err := s.jobClient()
	if err != nil {
		return nil, err
	}
	return client.Remote(kubejob.Template{Spec: k.Spec, FromCronJob: k.FromCronJob, Namespace: k.Namespace, Keep: zeroIsNone(k.Keep)})
}

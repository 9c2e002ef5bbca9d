package app

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// This file chooses between a pod's own cluster and that of a kubeconfig. A pod may have a
// kubeconfig for the sake of its jobs' commands, and client-go would prefer that.

// findCluster returns the way to the cluster of the election and of Kubernetes Jobs, and this
// process's namespace there. user says what needs it, for an error. choice is leader.cluster.
func findCluster(user, choice string, o BackendOptions) (cluster *rest.Config, namespace string, _ error) {
	loader, err := chooseLoader(choice, o)
	if err != nil {
		return nil, "", err
	}
	cluster, err = loader.ClientConfig()
	namespace = os.Getenv("POD_NAMESPACE")
	if err == nil && namespace == "" {
		namespace, _, err = loader.Namespace()
	}
	switch {
	case inPod() && clientcmd.IsEmptyConfig(err):
		return nil, "", fmt.Errorf("%s needs the token of this pod's service account, which is not mounted", user)
	case err != nil:
		return nil, "", fmt.Errorf("%s needs a pod or a usable kubeconfig: %w", user, err)
	}
	return cluster, namespace, nil
}

// chooseLoader lets choice matter only in a pod, and only if no kubeconfig was given to
// leadcron itself. So an operator can use the pods' config from anywhere.
func chooseLoader(choice string, o BackendOptions) (clientcmd.ClientConfig, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.Kubeconfig
	kubeconfig := loaderOf(rules)
	switch {
	case !slices.Contains([]string{"", "pod", "kubeconfig"}, choice):
		return nil, fmt.Errorf("leader.cluster %q is neither pod nor kubeconfig", choice)
	case !inPod() || o.Kubeconfig != "":
		return kubeconfig, nil
	case choice == "pod":
		return podLoader(), nil
	}

	files := strings.Join(rules.GetLoadingPrecedence(), string(os.PathListSeparator))
	server, err := serverOf(kubeconfig)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w. If that file is not meant for leadcron, set leader.cluster to pod", err)
	case server == "" && choice == "kubeconfig":
		return nil, fmt.Errorf("leader.cluster is kubeconfig, but no kubeconfig names a server in %s", files)
	case server == "":
		return podLoader(), nil
	case choice == "" && !isPodsServer(server):
		return nil, fmt.Errorf("this pod has both its own cluster and the kubeconfig %s, for %s: "+
			"set leader.cluster to pod if that file is for the jobs' commands, or else to kubeconfig", files, server)
	}
	if o.Log != nil {
		o.Log.Info("this pod uses a kubeconfig, not its service account", "kubeconfig", files, "server", server)
	}
	return kubeconfig, nil
}

// loaderOf returns a loader that uses the pod's service account if rules lead to no server.
func loaderOf(rules *clientcmd.ClientConfigLoadingRules) clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
}

// podLoader reads no kubeconfig.
func podLoader() clientcmd.ClientConfig { return loaderOf(&clientcmd.ClientConfigLoadingRules{}) }

// serverOf returns the URL of the current context's server, or "".
func serverOf(kubeconfig clientcmd.ClientConfig) (string, error) {
	loaded, err := kubeconfig.RawConfig()
	if err != nil {
		return "", err
	}
	current := loaded.Contexts[loaded.CurrentContext]
	if current == nil || loaded.Clusters[current.Cluster] == nil {
		return "", nil
	}
	return loaded.Clusters[current.Cluster].Server, nil
}

// isPodsServer reports whether a URL has the address of the pod's API server, or the name of its Service.
func isPodsServer(server string) bool {
	u, err := url.Parse(server)
	if err != nil || strings.Trim(u.Path, "/") != "" { // a proxy may lead to any cluster
		return false
	}
	hosts := []string{os.Getenv("KUBERNETES_SERVICE_HOST"), "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}
	return slices.Contains(hosts, u.Hostname()) && cmp.Or(u.Port(), "443") == os.Getenv("KUBERNETES_SERVICE_PORT")
}

package cluster

import (
	"fmt"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Namespace is one test's share of a cluster. Its methods fail that test.
type Namespace struct {
	*Cluster
	Name string
	t    testing.TB
}

// Namespace makes a new, empty one.
func (c *Cluster) Namespace(t testing.TB) *Namespace {
	t.Helper()
	n := &Namespace{c, fmt.Sprintf("test-%d", c.namespaces.Add(1)), t}
	_, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: named(n.Name)}, metav1.CreateOptions{})
	require(t, err)
	return n
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// Kubeconfig writes config to a file whose context has this namespace, and
// returns the path.
func (n *Namespace) Kubeconfig(config *rest.Config) string {
	n.t.Helper()
	path := filepath.Join(n.t.TempDir(), "kubeconfig")
	require(n.t, writeKubeconfig(path, config, n.Name))
	return path
}

func writeKubeconfig(path string, config *rest.Config, namespace string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "test",
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: namespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {
			Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData,
		}},
	}, path)
}

// ServiceAccount makes one with these rights, and returns its Token.
func (n *Namespace) ServiceAccount(name string, rules ...rbacv1.PolicyRule) *rest.Config {
	n.t.Helper()
	_, err := n.Client.CoreV1().ServiceAccounts(n.Name).Create(n.t.Context(), &corev1.ServiceAccount{ObjectMeta: named(name)}, metav1.CreateOptions{})
	require(n.t, err)
	n.Grant(name, rules...)
	return n.Token(name)
}

// Token returns a config that acts as an existing ServiceAccount.
func (n *Namespace) Token(account string) *rest.Config {
	n.t.Helper()
	token, err := n.Client.CoreV1().ServiceAccounts(n.Name).CreateToken(n.t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require(n.t, err)
	config := rest.AnonymousClientConfig(n.admin)
	config.BearerToken = token.Status.Token
	return config
}

// Grant adds to a ServiceAccount's rights, and waits until they are in force.
func (n *Namespace) Grant(account string, rules ...rbacv1.PolicyRule) {
	n.t.Helper()
	if len(rules) == 0 {
		return
	}
	ctx, rbac := n.t.Context(), n.Client.RbacV1()
	role, err := rbac.Roles(n.Name).Create(ctx, &rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{GenerateName: account + "-"}, Rules: rules,
	}, metav1.CreateOptions{})
	require(n.t, err)
	_, err = rbac.RoleBindings(n.Name).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named(role.Name),
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: n.Name, Name: account}},
	}, metav1.CreateOptions{})
	require(n.t, err)
	for _, rule := range rules {
		n.AwaitRight(account, rule)
	}
}

// AwaitRight waits until the API server allows a ServiceAccount the rule's first
// verb on its first resource.
func (n *Namespace) AwaitRight(account string, rule rbacv1.PolicyRule) {
	n.t.Helper()
	right := &authorizationv1.ResourceAttributes{Namespace: n.Name, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
	if len(rule.ResourceNames) > 0 {
		right.Name = rule.ResourceNames[0]
	}
	Eventually(n.t, "the right to "+right.Verb+" "+right.Resource, func() bool {
		review, err := n.Client.AuthorizationV1().SubjectAccessReviews().Create(n.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + n.Name + ":" + account, ResourceAttributes: right},
		}, metav1.CreateOptions{})
		require(n.t, err)
		return review.Status.Allowed
	})
}

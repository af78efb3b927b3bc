package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// markerGroup names no real API. Each Grant includes one rule in it, which
// shows when that Grant takes effect or ends even if others overlap with it.
const markerGroup = "marker.duckwatch.test"

func uniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }

// Namespace creates a namespace with a unique name, and returns the name.
func (s *Server) Namespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: uniqueName("ns")}}
	_, err := s.client.CoreV1().Namespaces().Create(context.Background(), namespace, metav1.CreateOptions{})
	must(t, err)
	return namespace.Name
}

// Account is a ServiceAccount. Until it is granted more, it can only do what
// any authenticated user can, such as read discovery.
type Account struct {
	Namespace, Name string
	// User is the name that the server knows it by.
	User string
	// Token is its bearer token, good for a day.
	Token string

	server *Server
}

// ServiceAccount creates an Account with a unique name in the default namespace.
func (s *Server) ServiceAccount(t testing.TB) *Account {
	t.Helper()
	ctx := context.Background()
	a := &Account{Namespace: metav1.NamespaceDefault, Name: uniqueName("account"), server: s}
	a.User = "system:serviceaccount:" + a.Namespace + ":" + a.Name

	accounts := s.client.CoreV1().ServiceAccounts(a.Namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: a.Name}}, metav1.CreateOptions{})
	must(t, err)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	request, err = accounts.CreateToken(ctx, a.Name, request, metav1.CreateOptions{})
	must(t, err)
	a.Token = request.Status.Token
	return a
}

// Config returns a fresh client configuration for the Account.
func (a *Account) Config() *rest.Config {
	config := a.server.Config()
	config.BearerToken = a.Token
	return config
}

// Kubeconfig writes a kubeconfig for the Account and returns its path.
func (a *Account) Kubeconfig(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, serving.WriteKubeconfig(path, "cluster", a.Config()))
	return path
}

// Rule allows verbs on one resource.
func Rule(gvr schema.GroupVersionResource, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{gvr.Group}, Resources: []string{gvr.Resource}, Verbs: verbs}
}

// Grant is a role and its binding to an Account.
type Grant struct {
	account         *Account
	namespace, name string
}

// Grant gives the Account rules in one namespace, or across the cluster if
// namespace is empty, and returns once they are in force.
func (a *Account) Grant(t testing.TB, namespace string, rules ...rbacv1.PolicyRule) *Grant {
	t.Helper()
	g := &Grant{account: a, namespace: namespace, name: uniqueName("grant")}
	marker := Rule(schema.GroupVersionResource{Group: markerGroup, Resource: g.name}, "get")
	must(t, g.create(context.Background(), append([]rbacv1.PolicyRule{marker}, rules...)))
	g.await(t, true)
	return g
}

func (g *Grant) create(ctx context.Context, rules []rbacv1.PolicyRule) error {
	rbac, opts := g.account.server.client.RbacV1(), metav1.CreateOptions{}
	meta := metav1.ObjectMeta{Name: g.name}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: g.account.Namespace, Name: g.account.Name}}
	if g.namespace == "" {
		ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: g.name}
		_, roleErr := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, opts)
		_, err := rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}, opts)
		return errors.Join(roleErr, err)
	}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: g.name}
	_, roleErr := rbac.Roles(g.namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules}, opts)
	_, err := rbac.RoleBindings(g.namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}, opts)
	return errors.Join(roleErr, err)
}

// Revoke ends the Grant and returns once new requests are refused. The server
// does not end watches that are open already: cut those with a faultproxy.
func (g *Grant) Revoke(t testing.TB) {
	t.Helper()
	rbac := g.account.server.client.RbacV1()
	deleteBinding := rbac.ClusterRoleBindings().Delete
	if g.namespace != "" {
		deleteBinding = rbac.RoleBindings(g.namespace).Delete
	}
	must(t, deleteBinding(context.Background(), g.name, metav1.DeleteOptions{}))
	g.await(t, false)
}

func (g *Grant) await(t testing.TB, allowed bool) {
	t.Helper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               g.account.User,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: g.namespace, Verb: "get", Group: markerGroup, Resource: g.name},
	}}
	fixture.Eventually(t, func() error {
		got, err := g.account.server.client.AuthorizationV1().SubjectAccessReviews().Create(context.Background(), review, metav1.CreateOptions{})
		if err == nil && got.Status.Allowed != allowed {
			return fmt.Errorf("%s in force: %t, want %t", g.name, got.Status.Allowed, allowed)
		}
		return err
	})
}

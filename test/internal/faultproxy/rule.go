package faultproxy

import (
	"net/http"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rule applies a Fault to new requests. Open ones go on as they were, so follow
// Add with CutConnections to make a running informer meet it. A request passes
// through each matching Rule in the order they were added, until one answers it.
type Rule struct {
	// Verbs are the requests to match. The default is all that the Fault suits.
	Verbs Verb
	// Resource is the resource to match. An empty field matches anything.
	Resource schema.GroupVersionResource
	// Namespace, if set, is the namespace to match.
	Namespace string
	// Times, if set, is how many requests the Rule applies to.
	Times int
	Fault Fault
}

// ActiveRule is a Rule that has been added to a Proxy.
type ActiveRule struct {
	rule  Rule
	proxy *Proxy
	hits  atomic.Int64
}

// Add puts a Rule in force.
func (p *Proxy) Add(rule Rule) *ActiveRule {
	active := &ActiveRule{rule: rule, proxy: p}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, active)
	return active
}

// Clear removes every Rule.
func (p *Proxy) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = nil
}

// Remove ends the Rule for new requests. A response that it silenced stays silent.
func (a *ActiveRule) Remove() {
	a.proxy.mu.Lock()
	defer a.proxy.mu.Unlock()
	a.proxy.rules = slices.DeleteFunc(a.proxy.rules, func(other *ActiveRule) bool { return other == a })
}

// Hits returns how many requests the Rule has been applied to. Check it, so
// that a test cannot pass by never meeting its fault.
func (a *ActiveRule) Hits() int { return int(a.hits.Load()) }

// claim counts a hit if the Rule applies to r.
func (a *ActiveRule) claim(r Request) bool {
	a.proxy.mu.Lock()
	defer a.proxy.mu.Unlock()
	rule := a.rule
	applies := r.matches(rule.Verbs, rule.Resource) && wildcard(rule.Namespace, r.Namespace) &&
		(rule.Fault.suits == nil || rule.Fault.suits(r)) &&
		(rule.Times == 0 || a.Hits() < rule.Times)
	if applies {
		a.hits.Add(1)
	}
	return applies
}

// handlerFor chains the rules now in force in front of forward.
func (p *Proxy) handlerFor(request Request) handler {
	p.mu.Lock()
	defer p.mu.Unlock()
	chain := handler(p.forward)
	for _, active := range slices.Backward(p.rules) {
		next := chain
		chain = func(w http.ResponseWriter, r *http.Request) error {
			if !active.claim(request) {
				return next(w, r)
			}
			return active.rule.Fault.serve(w, r, next)
		}
	}
	return chain
}

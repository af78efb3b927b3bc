package faultproxy

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
)

// Verb is a kind of request. Combine several with |.
type Verb uint8

const (
	// List is a list, or one page of one.
	List Verb = 1 << iota
	// Watch is a plain watch.
	Watch
	// StreamingList is a watch that starts with the initial events (WatchList).
	StreamingList
	// Get reads one object.
	Get
	// Write is any change.
	Write
	// Discovery is a request for no resource: discovery, OpenAPI, health.
	Discovery

	// Any matches every request.
	Any Verb = 0
	// AnyWatch matches both forms of watch.
	AnyWatch = Watch | StreamingList
	// AnyList matches both ways of reading a whole collection.
	AnyList = List | StreamingList
)

func (v Verb) String() string {
	var names []string
	for i, name := range []string{"list", "watch", "streaming-list", "get", "write", "discovery"} {
		if v == Any || v&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, "|")
}

// Request is the record of one request, as the client sent it.
type Request struct {
	Time            time.Time
	Verb            Verb
	Resource        schema.GroupVersionResource
	Namespace, Name string
	Path            string
	Query           url.Values
	Accept          string

	// Code is the response's status, or 0 if no headers have been sent.
	Code int
	// Bytes counts the response's body so far.
	Bytes int64
	// Done tells whether the response has ended.
	Done bool
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s?%s: %d, %d bytes", r.Time.Format("15:04:05.000"), r.Verb, r.Path, r.Query.Encode(), r.Code, r.Bytes)
}

// matches treats Any and each empty field of resource as a wildcard.
func (r Request) matches(verbs Verb, resource schema.GroupVersionResource) bool {
	return (verbs == Any || verbs&r.Verb != 0) &&
		wildcard(resource.Group, r.Resource.Group) &&
		wildcard(resource.Version, r.Resource.Version) &&
		wildcard(resource.Resource, r.Resource.Resource)
}

func wildcard(want, got string) bool { return want == "" || want == got }

var parser = apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func describe(r *http.Request) Request {
	request := Request{Time: time.Now(), Verb: Discovery, Path: r.URL.Path, Query: r.URL.Query(), Accept: r.Header.Get("Accept")}
	info, err := parser.NewRequestInfo(r)
	if err != nil || !info.IsResourceRequest {
		return request
	}
	request.Resource = schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	request.Namespace, request.Name = info.Namespace, info.Name
	switch {
	case info.Verb == "list":
		request.Verb = List
	case info.Verb == "watch" && request.Query.Get("sendInitialEvents") == "true":
		request.Verb = StreamingList
	case info.Verb == "watch":
		request.Verb = Watch
	case info.Verb == "get":
		request.Verb = Get
	default:
		request.Verb = Write
	}
	return request
}

// Requests returns the requests so far, oldest first, open ones included.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var requests []Request
	for _, x := range p.exchanges[p.forgotten:] {
		r := x.request
		r.Done, r.Code, r.Bytes = x.done.Load(), int(x.code.Load()), x.bytes.Load()
		requests = append(requests, r)
	}
	return requests
}

// RequestsFor returns those of Requests that match, as a Rule's fields do.
func (p *Proxy) RequestsFor(verbs Verb, resource schema.GroupVersionResource) []Request {
	return slices.DeleteFunc(p.Requests(), func(r Request) bool { return !r.matches(verbs, resource) })
}

// ResetRequests makes Requests start again from the next request.
func (p *Proxy) ResetRequests() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exchanges = slices.DeleteFunc(p.exchanges, func(x *exchange) bool { return x.done.Load() })
	p.forgotten = len(p.exchanges) // SilenceStreams still needs the open ones.
}

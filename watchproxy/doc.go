// Package watchproxy turns the list and watch streams of any Kubernetes
// resource into ducks.
//
// A [Source] reads through any dynamic.Interface. Given a [Client], it decodes
// response bodies straight into the duck, one item at a time, which is several
// times cheaper and gives the same values. [AsStructuredWatcher] converts a
// watch that the caller opens.
//
// Nothing here caches or reconnects; for that, see informerfactory.
package watchproxy

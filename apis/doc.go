// Package apis is the catalogue of ducks: those that are built in, and
// those read from files in Knative's ClusterDuckType format.
//
// Each built-in duck has a Go type, for informerfactory.Acquire, and a
// duck.Definition, which judges objects and checks schemas. The types hold part
// of an object and read it leniently, so do not write them back to a server.
package apis

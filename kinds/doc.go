// Package kinds finds out what a server serves: which kinds implement a duck,
// and which resource a reference or a name on a command line means.
//
// Discovery says what is served. CRDs supply labels and schemas, and for a user
// who may not list them, the published OpenAPI documents supply the schemas.
//
// Every request has a deadline. What could not be looked at is reported as a
// [Gap], and is never taken to be absent.
package kinds

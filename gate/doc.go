// Package gate waits until the objects of a release are healthy, whatever their
// kinds, and says what blocks them and why. It is "duckwatch wait" for installers
// and tests: apply the objects, then give them to [Wait].
//
// It judges that release alone. What an earlier one left behind does not count:
// a failure that is older than the spec, a CronJob's runs, a Helm test's pod.
// It never passes on what it could not read.
//
// It needs the rights to list and watch the objects, and a Role with their
// resourceNames is enough. Further rights only make it cheaper, or its causes deeper.
//
// It writes nothing to the cluster, and ends with its result. To follow objects
// for good, use package follow.
package gate

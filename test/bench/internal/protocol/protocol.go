// Package protocol is what the benchmark and a contestant's process say to each
// other. The contestant is given a Task as its argument. It prints a Sync once it
// has synced and is waiting for changes, and a Steady once it has seen them all.
package protocol

import "k8s.io/apimachinery/pkg/runtime/schema"

// The contestants.
const (
	Floor             = "floor"
	Knative           = "knative"
	TypedProtobuf     = "typed-protobuf"
	MetadataInformer  = "metadatainformer"
	ControllerRuntime = "controller-runtime"
	OursDynamic       = "duckwatch-dynamic"
	OursDirect        = "duckwatch-direct"
	OursSplit         = "duckwatch-split"
	OursMetadata      = "duckwatch-metadata"

	// Typed caches for controller-runtime. The whole ones have no transform.
	StockCache      = "stock-cache"
	OursCache       = "ctrlcache"
	StockCacheWhole = "stock-cache-whole"
	OursCacheWhole  = "ctrlcache-whole"
	// StockCacheInterned is StockCacheWhole, built with the tag fieldsv1string.
	StockCacheInterned = "stock-cache-fieldsv1string"
	// These hold unstructured objects.
	StockUnstructured = "stock-unstructured"
	OursUnstructured  = "ctrlcache-unstructured"
	// These also index objects by their owner, and list an owner's at each event.
	StockController = "stock-controller"
	OursController  = "ctrlcache-controller"
)

// FullLabel marks the Secrets that a split cache holds whole.
const FullLabel = "cache=full"

// LastGeneration marks the last change of a fast series, for a contestant that has
// fallen behind and listed again, and so will never have seen them all.
const LastGeneration = 1 << 40

// A Task is one run of one contestant.
type Task struct {
	Contestant string
	Kubeconfig string
	Resource   schema.GroupVersionResource
	Kind       string
	Streaming  bool
	Objects    int
	// Events is how many changes follow the sync. It may be none.
	Events int
	// UntilLast has the run end with LastGeneration, and not with the count of Events.
	UntilLast bool
	// Profile, if set, starts the names of the CPU and heap profiles to write.
	Profile string
}

// Sync is the cost of the initial sync. Memory is for the whole process.
type Sync struct {
	WallSeconds, CPUSeconds float64
	PeakMB, HeapMB          float64
	// AddedMB is the live heap beyond what the process had before it began.
	AddedMB float64
	Reads
}

// Reads is the CPU of one read of a controller's cache, in microseconds.
type Reads struct{ Get, ByNamespace, ByLabel, ByIndex float64 }

// Steady is the cost of one watch event.
type Steady struct {
	EventMicros, EventAllocs float64
	// LaterAddedMB is AddedMB once all the events have been seen.
	LaterAddedMB float64
}

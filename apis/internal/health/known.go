package health

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// knownKinds has, by group, widely used kinds that may have a status and by
// default never say in it how they are doing. Their schemas cannot tell us that.
var knownKinds = map[string]string{
	// The Prometheus operator writes theirs only under the feature gate
	// StatusForConfigurationResources: see the notes of its release 0.86.0.
	"monitoring.coreos.com": "AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor",

	// Istio's status is off unless it is installed with PILOT_ENABLE_STATUS or
	// enableAnalysis: see https://istio.io/latest/docs/reference/config/config-status/.
	"extensions.istio.io": "WasmPlugin",
	"networking.istio.io": "DestinationRule EnvoyFilter Gateway ProxyConfig ServiceEntry Sidecar VirtualService WorkloadEntry WorkloadGroup",
	"security.istio.io":   "AuthorizationPolicy PeerAuthentication RequestAuthentication",
	"telemetry.istio.io":  "Telemetry",

	// For the rest, the source is the Go type of the status in the project's API.
	"argoproj.io":                "AppProject",                                         // AppProjectStatus lists tokens
	"cloud.google.com":           "BackendConfig",                                      // BackendConfigStatus is empty
	"keda.sh":                    "ClusterTriggerAuthentication TriggerAuthentication", // TriggerAuthenticationStatus lists its users
	"metallb.io":                 "BGPAdvertisement IPAddressPool L2Advertisement",     // L2AdvertisementStatus and the like are empty, or count addresses
	"opentelemetry.io":           "Instrumentation",                                    // InstrumentationStatus is empty, or lists versions
	"secrets-store.csi.x-k8s.io": "SecretProviderClass",                                // SecretProviderClassStatus is empty, or lists pods
}

func isKnownKind(kind schema.GroupKind) bool {
	return slices.Contains(strings.Fields(knownKinds[kind.Group]), kind.Kind)
}

package cli

import (
	"context"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/zapr"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// serveGCPercent halves the room that Go leaves for garbage. The service's heap
// is nearly all cache, so that saves much memory and costs few collections.
const serveGCPercent = 50

type serveFlags struct {
	server.Options
	only           bool
	selector       string
	shard, shardBy string
	backlog        resource.QuantityValue
	logLevel       string
}

func (a *app) serveCommand() *cobra.Command {
	f := serveFlags{Options: server.DefaultOptions()}
	f.backlog.Quantity = *resource.NewQuantity(f.MaxBacklog, resource.BinarySI)
	cmd := &cobra.Command{
		Use:   "serve [DUCK...]",
		Short: "Serve live lists and streams of ducks over HTTP",
		Long: `Serve /ducks, /ducks/DUCK, /ducks/DUCK?watch=true, /why/RESOURCE/NAME, /metrics,
/livez, /readyz and a live page at /. The ducks that are named are followed from
the start, and the others when a client asks for them. All namespaces are
covered by default.

On loopback, a caller sees what your kubeconfig can, and needs the token in the
URL that is printed. On Linux, you yourself need none. Any other address needs
TLS and --delegate-access.`,
		Example: a.examples(`
# Browse every duck at http://127.0.0.1:8080
duckwatch serve

# Follow the health of every object, and name the unhealthy ones in /metrics
duckwatch serve health --object-metrics

# Serve one duck, from two namespaces
duckwatch serve conditions --only --namespaces team-a,team-b

# Hold the first quarter of a large cluster
duckwatch serve health --shard 0/4

# Serve other machines, showing each caller what its own token may list
duckwatch serve conditions --listen :8443 --delegate-access --tls-cert-file tls.crt --tls-private-key-file tls.key`),
		ValidArgsFunction: a.completeDucks,
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset shell variable must not widen an instance to the whole cluster.
			for _, name := range []string{"namespaces", "namespace", "selector", "shard", "token-audience"} {
				if flag := cmd.Flag(name); flag.Changed && strings.Trim(flag.Value.String(), "[] ") == "" {
					return usagef("--%s is empty", name)
				}
			}
			return a.serve(cmd.Context(), f, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Listen, "listen", f.Listen, "The host and port to listen on; port 0 picks a free one")
	flags.BoolVar(&f.only, "only", false, "Serve only the ducks that are named")
	flags.StringSliceVar(&f.Scope.Namespaces, "namespaces", nil, "Cover only these namespaces, and no cluster-scoped kind")
	flags.BoolVar(&f.Scope.ClusterScoped, "cluster-scoped", false, "With --namespaces, cover the cluster-scoped kinds too")
	flags.StringVarP(&f.selector, "selector", "l", "", "Cover only the objects whose labels match, as in tier=web")
	flags.StringVar(&f.shard, "shard", "", "Cover only part I of N, as in 0/4; the parts are numbered from 0")
	flags.StringVar(&f.shardBy, "shard-by", "", "With --shard, what decides an object's part: uid, the default, or namespace")
	flags.StringVar(&f.CertFile, "tls-cert-file", "", "The PEM certificate to serve HTTPS with; a renewed one is picked up")
	flags.StringVar(&f.KeyFile, "tls-private-key-file", "", "The certificate's PEM key")
	flags.BoolVar(&f.DelegateAccess, "delegate-access", false, "Require a bearer token, and show each caller only what it may list or watch itself")
	flags.StringSliceVar(&f.Audiences, "token-audience", nil, "Accept only tokens meant for one of these audiences, and not those for the API server")
	flags.DurationVar(&f.RecheckInterval, "recheck-interval", f.RecheckInterval, "How often the token and access of a stream are checked again")
	flags.IntVar(&f.MaxClients, "max-clients", f.MaxClients, "How many requests and streams may be open at once")
	flags.IntVar(&f.MaxClientsPerUser, "max-clients-per-user", f.MaxClientsPerUser, "With --delegate-access, how many of those one user may have")
	flags.Var(&f.backlog, "max-backlog", "How many bytes of events a stream may be behind, beyond the size of the duck's whole state")
	flags.DurationVar(&f.IdleTimeout, "idle-timeout", f.IdleTimeout, "How long a duck that is not named is followed after its last client")
	flags.DurationVar(&f.Heartbeat, "heartbeat-interval", f.Heartbeat, "The longest time between the bookmarks of a stream")
	flags.DurationVar(&f.StallTimeout, "stall-timeout", f.StallTimeout, "How long a client may read nothing of what waits for it")
	flags.BoolVar(&f.ObjectMetrics, "object-metrics", false, "Give a series in /metrics to each object of the named ducks that is not healthy")
	flags.IntVar(&f.MaxObjectMetrics, "max-object-metrics", f.MaxObjectMetrics, "With --object-metrics, how many such series one duck may have; the worst are kept")
	flags.StringVar(&f.logLevel, "log-level", "info", "The least level to log: debug, info, warn or error")
	return cmd
}

func (a *app) serve(ctx context.Context, f serveFlags, names []string) error {
	catalog, err := a.catalog()
	if err != nil {
		return err
	}
	if namespace := *a.connection.Namespace; namespace != "" {
		f.Scope.Namespaces = append(f.Scope.Namespaces, namespace)
	}
	options, err := f.resolve(catalog, names)
	if err != nil {
		return usageError{err}
	}
	if options.Logger, err = a.serveLogger(f.logLevel); err != nil {
		return usagef("--log-level: %w", err)
	}
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	// client-go repeats what the informers log, so it is heard only when debugging.
	if options.Logger.Level() == zap.DebugLevel {
		klog.SetLogger(zapr.NewLogger(options.Logger.Named("client-go")))
	}
	warnings := zap.NewStdLog(options.Logger.Named("apiserver")).Writer()
	config.WarningHandler = rest.NewWarningWriter(warnings, rest.WarningWriterOptions{Deduplicate: true})

	service, err := server.Listen(config, options)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(serveGCPercent))
	}
	return service.Run(ctx)
}

func (f serveFlags) resolve(catalog apis.Catalog, names []string) (server.Options, error) {
	options := f.Options
	options.Ducks, options.MaxBacklog = catalog, f.backlog.Value()
	options.Health, _ = catalog.Lookup(apis.HealthDuck.Name) // a file can replace it, but not remove it
	for _, name := range names {
		d, err := catalog.Lookup(name)
		if err != nil {
			return options, err
		}
		options.Pinned = append(options.Pinned, d)
	}
	if f.only {
		if len(names) == 0 {
			return options, usagef("--only needs the name of a duck")
		}
		options.Ducks = apis.Catalog{}.With(options.Pinned...)
	}
	var err error
	if options.Scope.Shard, err = parseShard(f.shard, f.shardBy); err != nil {
		return options, err
	}
	if f.selector != "" {
		if options.Scope.Labels, err = labels.Parse(f.selector); err != nil {
			return options, usagef("--selector: %w", err)
		}
	}
	for i, namespace := range options.Scope.Namespaces {
		options.Scope.Namespaces[i] = strings.TrimSpace(namespace)
	}
	options.Scope.Namespaces = slices.Compact(slices.Sorted(slices.Values(options.Scope.Namespaces)))
	return options, options.Validate()
}

func parseShard(text, by string) (informerfactory.Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	switch {
	case by != "" && by != "uid" && by != "namespace":
		return informerfactory.Shard{}, usagef("--shard-by %q is neither uid nor namespace", by)
	case text == "" && by != "":
		return informerfactory.Shard{}, usagef("--shard-by needs --shard")
	case text != "" && (indexErr != nil || countErr != nil || index < 0 || index >= count):
		return informerfactory.Shard{}, usagef("--shard %q is not I/N with I from 0 to N-1, as in 0/4", text)
	}
	return informerfactory.Shard{Index: index, Count: count, ByNamespace: by == "namespace"}, nil
}

// serveLogger writes to stderr: text for a terminal, and JSON otherwise.
func (a *app) serveLogger(levelName string) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(levelName)
	if err != nil {
		return nil, err
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(config)
	if terminalWidth(a.ErrOut) > 0 {
		encoder = zapcore.NewConsoleEncoder(config)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(noteWriter{a}), level)), nil
}

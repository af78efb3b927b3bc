package kinds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"weak"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/openapi"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
)

// parallelDocuments bounds the OpenAPI documents that are read at once.
const parallelDocuments = 8

// publishedFacts is all that is remembered of one OpenAPI document.
type publishedFacts struct {
	url   string // which holds a hash of the content
	kinds map[string]schemaFacts
	err   error
}

// readPublished reads the schemas of the custom kinds that no CRD accounts for. Built-in
// kinds are matched by each duck's own list, which spares reading megabytes of their schemas.
func (f *Finder) readPublished(ctx context.Context, s *Survey, ducks []*duck.Definition, known map[schema.GroupVersion]publishedFacts) map[schema.GroupVersion]publishedFacts {
	wanted := map[schema.GroupVersion][]string{}
	for _, k := range s.served {
		_, isCRD := s.crds[k.Resource.GroupResource()]
		if gv := k.Resource.GroupVersion(); !isCRD && !builtin.HasGroup(gv.Group) && k.isListable() {
			wanted[gv] = append(wanted[gv], k.Kind.Kind)
		}
	}
	versions := slices.Collect(maps.Keys(wanted))
	if len(versions) == 0 || !slices.ContainsFunc(ducks, s.usesSchemas) {
		return nil
	}
	documents, err := f.documents(ctx)
	results := make([]publishedFacts, len(versions))
	var group errgroup.Group
	group.SetLimit(parallelDocuments)
	for i, gv := range versions {
		group.Go(func() error {
			results[i] = publishedFacts{err: err}
			if err == nil {
				results[i] = factsOfDocument(documents[documentPath(gv)], ducks, known[gv])
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in the results

	published := map[schema.GroupVersion]publishedFacts{}
	for i, gv := range versions {
		facts := results[i]
		// The documents trail discovery.
		if n := slices.IndexFunc(wanted[gv], func(kind string) bool { return !facts.kinds[kind].isRead() }); n >= 0 && facts.err == nil {
			facts.err = fmt.Errorf("%s: %w", wanted[gv][n], errNotPublished)
		}
		published[gv] = facts
	}
	return published
}

func factsOfDocument(document openapi.GroupVersion, ducks []*duck.Definition, known publishedFacts) publishedFacts {
	if document != nil && document.ServerRelativeURL() == known.url && strings.Contains(known.url, "hash=") {
		return publishedFacts{url: known.url, kinds: known.kinds}
	}
	schemas, err := schemasIn(document)
	if err != nil {
		return publishedFacts{err: err}
	}
	facts := publishedFacts{url: document.ServerRelativeURL(), kinds: map[string]schemaFacts{}}
	for kind, s := range schemas {
		facts.kinds[kind] = factsOfSchema(s)
		for _, d := range ducks {
			facts.kinds[kind].ducks[weak.Make(d)] = fitOf(d.CheckSchema(s))
		}
	}
	return facts
}

// Schema returns the schema that the server publishes for kind, with its references resolved.
func (f *Finder) Schema(ctx context.Context, kind Kind) (*apiextensionsv1.JSONSchemaProps, error) {
	documents, err := f.documents(ctx)
	if err != nil {
		return nil, err
	}
	schemas, err := schemasIn(documents[documentPath(kind.Resource.GroupVersion())])
	if err == nil && schemas[kind.Kind] == nil {
		err = errNotPublished
	}
	return schemas[kind.Kind], err
}

var errNotPublished = errors.New("the server publishes no schema for it")

func (f *Finder) documents(ctx context.Context) (map[string]openapi.GroupVersion, error) {
	if f.server == nil {
		return nil, errOnlyDiscovery
	}
	client, err := f.server.client(ctx)
	if err != nil {
		return nil, err
	}
	documents, err := client.OpenAPIV3().Paths()
	if err != nil {
		return nil, fmt.Errorf("list the published schemas: %w", err)
	}
	return documents, nil
}

func documentPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "api/" + gv.Version
	}
	return "apis/" + gv.String()
}

// schemasIn returns the schema of each Kind in a document.
func schemasIn(document openapi.GroupVersion) (map[string]*apiextensionsv1.JSONSchemaProps, error) {
	if document == nil {
		return nil, errNotPublished
	}
	raw, err := document.Schema(runtime.ContentTypeJSON)
	var parsed struct {
		Components struct {
			Schemas map[string]*component `json:"schemas"`
		} `json:"components"`
	}
	if err == nil {
		err = json.Unmarshal(raw, &parsed)
	}
	if err != nil {
		return nil, fmt.Errorf("read the published schema: %w", err)
	}
	all := components(parsed.Components.Schemas)
	url, _, _ := strings.Cut(document.ServerRelativeURL(), "?")
	schemas := map[string]*apiextensionsv1.JSONSchemaProps{}
	for name, c := range all {
		for i := 0; c != nil && i < len(c.Kinds); i++ {
			if gvk := c.Kinds[i]; strings.HasSuffix(url, documentPath(gvk.GroupVersion())) {
				schemas[gvk.Kind] = new(all.resolve(name))
			}
		}
	}
	return schemas, nil
}

type component struct {
	apiextensionsv1.JSONSchemaProps
	Kinds []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`

	entered, resolved bool
}

type components map[string]*component

// resolve returns a component as a CRD would spell it. What is missing or
// refers to itself allows anything.
func (all components) resolve(name string) apiextensionsv1.JSONSchemaProps {
	c := all[name]
	if c == nil || (c.entered && !c.resolved) {
		return apiextensionsv1.JSONSchemaProps{XPreserveUnknownFields: new(true)}
	}
	if !c.entered {
		c.entered = true
		all.inline(&c.JSONSchemaProps)
		// A Go type that publishes no fields, such as RawExtension, prunes nothing.
		if c.Kinds == nil && c.Type == "object" && len(c.Properties) == 0 {
			c.XPreserveUnknownFields = new(true)
		}
		c.resolved = true
	}
	return c.JSONSchemaProps
}

func (all components) inline(s *apiextensionsv1.JSONSchemaProps) {
	ref := s.Ref
	if len(s.AllOf) == 1 && ref == nil {
		ref = s.AllOf[0].Ref
	}
	if ref != nil {
		*s = all.resolve(path.Base(*ref))
		return
	}
	for name, property := range s.Properties {
		all.inline(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		all.inline(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		all.inline(s.AdditionalProperties.Schema)
	}
}

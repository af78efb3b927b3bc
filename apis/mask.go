package apis

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// A mask names the members that a duck reads, in an object or in each item of a
// list. A nil mask keeps everything.
type mask map[string]mask

// newMask keeps what s declares, the metadata, and what tells readiness.
func newMask(s *apiextensionsv1.JSONSchemaProps) mask {
	m := maskOf(s)
	if m == nil {
		m = mask{}
	}
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata"}, {"status", "observedGeneration"}, {"status", "conditions"}} {
		m.add(path...)
	}
	return m
}

func maskOf(s *apiextensionsv1.JSONSchemaProps) mask {
	if s.Items != nil {
		return maskOf(s.Items.Schema)
	}
	if len(s.Properties) == 0 || s.AdditionalProperties != nil || (s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields) {
		return nil
	}
	m := mask{}
	for name, property := range s.Properties {
		m[name] = maskOf(&property)
	}
	return m
}

// add keeps all that is at path, which must not be empty.
func (m mask) add(path ...string) {
	inner, known := m[path[0]]
	switch {
	case len(path) == 1:
		m[path[0]] = nil
	case !known:
		m[path[0]] = mask{}
		m[path[0]].add(path[1:]...)
	case inner != nil:
		inner.add(path[1:]...)
	}
}

// trim builds new maps, because a map never gives back the room of deleted keys.
func (m mask) trim(value any) any {
	if m == nil {
		return value
	}
	switch v := value.(type) {
	case map[string]any:
		out := map[string]any{}
		for name, inner := range m {
			if member, ok := v[name]; ok {
				out[name] = inner.trim(member)
			}
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = m.trim(item)
		}
		return out
	}
	return value
}

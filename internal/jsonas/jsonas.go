// Package jsonas reads a decoded JSON value as the type that it should have.
package jsonas

// Object returns nil for any other value.
func Object(value any) map[string]any {
	object, _ := value.(map[string]any)
	return object
}

// List returns nil for any other value.
func List(value any) []any {
	list, _ := value.([]any)
	return list
}

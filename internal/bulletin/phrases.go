package bulletin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Few lists the first n names, and counts the rest.
func Few(names []string, n int) string {
	if len(names) <= n {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(names[:n], ", "), len(names)-n)
}

// Counts is Few for things with their numbers, as in "3 Pod, 1 Service".
func Counts[K ~string](counts map[K]int, n int) string {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		texts = append(texts, fmt.Sprintf("%d %s", counts[key], key))
	}
	return Few(texts, n)
}

// Joined puts colons between the parts that are not empty.
func Joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// WithGrounds puts a reason and a message after text, in brackets, if there is either.
func WithGrounds(text, reason, message string) string {
	if grounds := Joined(reason, message); grounds != "" {
		return text + " (" + grounds + ")"
	}
	return text
}

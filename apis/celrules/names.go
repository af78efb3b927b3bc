package celrules

import (
	"slices"
	"strings"
	"unicode"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/internal/builtin"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// unknownName finds a function or a variable that cannot exist. Either would
// otherwise look like a field that is still to come, and be waited for.
func unknownName(env *cel.Env, tree *ast.AST, kind schema.GroupVersionKind) (id int64, problem string) {
	root := ast.NavigateAST(tree)
	var loopVariables []string
	for _, loop := range ast.MatchDescendants(root, ast.KindMatcher(ast.ComprehensionKind)) {
		loopVariables = append(loopVariables, loop.AsComprehension().IterVar())
	}
	namespaces := map[int64]bool{}
	for _, e := range ast.MatchDescendants(root, ast.KindMatcher(ast.CallKind)) {
		call := e.AsCall()
		if name, _ := callOf(env, call); !env.HasFunction(name) {
			return e.ID(), "there is no function " + name
		} else if name != call.FunctionName() {
			namespaces[call.Target().ID()] = true
		}
	}
	for _, e := range ast.MatchDescendants(root, ast.KindMatcher(ast.IdentKind)) {
		name := e.AsIdent()
		_, isType := env.CELTypeProvider().FindIdent(name)
		if isType || name == "google" || namespaces[e.ID()] || isBound(e) { // as in google.protobuf.Timestamp
			continue
		}
		if !slices.Contains(standardMembers, name) && !mayHave(kind, name, loopVariables) {
			problem = "there is no variable " + name + "; the variables are the object's top-level members, such as metadata, spec and status"
			if builtin.TypeOf(kind) == nil {
				problem += "; if the kind has this one, write ." + name
			}
			return e.ID(), problem
		}
	}
	return 0, ""
}

// isBound reports whether an identifier is the variable of a loop around it.
func isBound(ident ast.NavigableExpr) bool {
	for inner := ident; ; {
		outer, ok := inner.Parent()
		if !ok {
			return false
		}
		if outer.Kind() == ast.ComprehensionKind {
			loop := outer.AsComprehension()
			if inner.ID() != loop.IterRange().ID() && (ident.AsIdent() == loop.IterVar() || ident.AsIdent() == loop.AccuVar()) {
				return true
			}
		}
		inner = outer
	}
}

var standardMembers = []string{"apiVersion", "kind", "metadata", "spec", "status"}

// misplacedNames are the variables of other uses of CEL, and members of the metadata or a status.
var misplacedNames = []string{
	"self", "oldSelf", "this", "obj", "object", "oldObject", "meta",
	"annotations", "labels", "generation", "observedGeneration", "conditions", "phase", "ready", "replicas", "readyReplicas", "availableReplicas",
}

// mayHave reports whether objects of a kind may have a top-level member beyond
// the standard ones. A custom kind may have any, so only a plain mistake is ruled out.
func mayHave(kind schema.GroupVersionKind, name string, loopVariables []string) bool {
	if goType := builtin.TypeOf(kind); goType != nil {
		field := plan.Of(goType).Field(name)
		return field != nil && field.Name == name
	}
	if len(name) == 1 || unicode.IsUpper(rune(name[0])) || slices.Contains(misplacedNames, name) || slices.Contains(loopVariables, name) {
		return false
	}
	return name == "specs" || !slices.ContainsFunc(standardMembers, func(standard string) bool {
		return isSlip(strings.ToLower(name), strings.ToLower(standard))
	})
}

// isSlip reports whether two words differ by at most one letter, or by two that are swapped.
func isSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= 1 || (len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0])
}

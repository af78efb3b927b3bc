package celrules

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true), ext.Strings(), ext.Sets(), ext.Encoders())
})

// compile does not check types, because the variables are whatever members an object has.
func compile(source string, kind schema.GroupVersionKind) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, errorAt(first.Location.Line(), first.Location.Column(), first.Message)
	}
	tree := parsed.NativeRep()
	if id, problem := unknownName(env, tree, kind); problem != "" {
		at := tree.SourceInfo().GetStartLocation(id)
		return nil, errorAt(at.Line(), at.Column(), problem)
	}
	return env.Program(parsed, cel.CustomDecorator(installMeters(env, tree)))
}

// errorAt counts columns from 1. An expression that is too long as a whole has no place.
func errorAt(line, column int, message string) error {
	if line < 1 {
		return errors.New(message)
	}
	return fmt.Errorf("line %d, column %d: %s", line, column+1, message)
}

// callOf returns a function's whole name and its operands: the target of sets.contains is part of its name.
func callOf(env *cel.Env, call ast.CallExpr) (name string, operands []ast.Expr) {
	if !call.IsMemberFunction() {
		return call.FunctionName(), call.Args()
	}
	if name := call.Target().AsIdent() + "." + call.FunctionName(); env.HasFunction(name) {
		return name, call.Args()
	}
	return call.FunctionName(), append([]ast.Expr{call.Target()}, call.Args()...)
}

// evaluate returns the result of a program, which must be a T.
func evaluate[T ref.Val](program cel.Program, e *evaluation) (T, error) {
	value, _, err := program.Eval(e)
	result, ok := value.(T)
	if err == nil && !ok {
		err = fmt.Errorf("its result is of type %s, and not %s", value.Type().TypeName(), result.Type().TypeName())
	}
	return result, err
}

// isMissingField goes by the text, because CEL does not export the error's type.
func isMissingField(err error) bool {
	if err == nil {
		return false
	}
	text := err.Error()
	return strings.HasPrefix(text, "no such key") || strings.HasPrefix(text, "no such attribute") || strings.HasPrefix(text, "index out of bounds")
}

package celrules

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
)

// costLimit bounds one evaluation. Reading a field or comparing two values costs
// about 1. Every object of a kind waits for those before it, so it is far below
// the limit of an API server.
const costLimit = 100_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true), ext.Strings(), ext.Sets(), ext.Encoders())
})

// compile does not check types, because the variables are whatever members an object has.
func compile(source string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, errorAt(first.Location.Line(), first.Location.Column(), first.Message)
	}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.CallKind)) {
		// The target of sets.contains is part of its name.
		call := e.AsCall()
		if name := call.FunctionName(); !env.HasFunction(name) && (!call.IsMemberFunction() || !env.HasFunction(call.Target().AsIdent()+"."+name)) {
			at := parsed.NativeRep().SourceInfo().GetStartLocation(e.ID())
			return nil, errorAt(at.Line(), at.Column(), "there is no function "+name)
		}
	}
	return env.Program(parsed, cel.CostLimit(costLimit), cel.CostTracking(bySize{}))
}

// errorAt counts columns from 1. An expression that is too long as a whole has no place.
func errorAt(line, column int, message string) error {
	if line < 1 {
		return errors.New(message)
	}
	return fmt.Errorf("line %d, column %d: %s", line, column+1, message)
}

// bySize charges a call for the size of what it works on. CEL's own charges go
// by types, and without those it charges 1 for doubling a string of any length.
type bySize struct{}

func (bySize) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	cost := uint64(1)
	if function == overloads.Size {
		return &cost
	}
	for _, value := range append(args[:len(args):len(args)], result) {
		switch v := value.(type) {
		case types.String:
			cost += uint64(len(v)) / 100
		case types.Bytes:
			cost += uint64(len(v)) / 100
		case traits.Lister:
			if n, _ := v.Size().(types.Int); function != operators.Add { // with which map and filter append
				cost += uint64(max(n, 0))
			}
		}
	}
	return &cost
}

func evaluate(program cel.Program, variables map[string]any) (bool, error) {
	value, _, err := program.Eval(variables)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("its result is of type %s, and not a boolean", value.Type().TypeName())
	}
	return bool(holds), nil
}

// isMissingField goes by the text, because CEL does not export the error's type.
func isMissingField(err error) bool {
	if err == nil {
		return false
	}
	text := err.Error()
	return strings.HasPrefix(text, "no such key") || strings.HasPrefix(text, "no such attribute") || strings.HasPrefix(text, "index out of bounds")
}

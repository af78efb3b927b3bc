package celrules

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// CEL's own cost limit charges for a call once it has returned, and its deadline
// is looked at only between the turns of a loop, so neither stops one call that
// takes minutes or gigabytes. Here each operand passes through a meter, and the
// last charges for the call before it is made. Nothing reads the clock, so an
// object gets the same answer on a busy machine.

// budget is what all the expressions of a rule may spend on one object. A step
// stands for about 100 ns or 64 bytes.
const budget = 1_000_000

// An evaluation gives the members of one object to CEL, and counts what is spent on it.
type evaluation struct {
	object map[string]any
	spent  float64
	// operands are those of the calls that are under way.
	operands map[*toll][]ref.Val
}

// evaluationName is none that an expression can write.
const evaluationName = "@evaluation"

func (e *evaluation) ResolveName(name string) (any, bool) {
	if name == evaluationName {
		return e, true
	}
	value, ok := e.object[name]
	return value, ok
}

func (*evaluation) Parent() interpreter.Activation { return nil }

// spend ends the evaluation in the way that CEL provides, which no || can catch.
func (e *evaluation) spend(steps float64) {
	if e.spent += steps; e.spent > budget {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: "it would take more than about 100 ms or 64 MB"})
	}
}

// A toll is due at one place in an expression.
type toll struct {
	function string
	operands int
	// steps is the part that does not depend on the operands.
	steps float64
}

type meter struct {
	interpreter.Interpretable // the operand

	id    int64
	toll  *toll
	index int
}

func (m *meter) ID() int64 { return m.id }

func (m *meter) Eval(variables interpreter.Activation) ref.Val {
	value := m.Interpretable.Eval(variables)
	found, _ := variables.ResolveName(evaluationName)
	e := found.(*evaluation)
	if m.toll.function == operators.Add {
		value = flattened(e, value)
	}
	operands := e.operands[m.toll]
	if operands == nil {
		operands = make([]ref.Val, m.toll.operands)
		e.operands[m.toll] = operands
	}
	if operands[m.index] = value; m.index == len(operands)-1 {
		e.spend(m.toll.steps)
		e.charge(m.toll.function, operands)
	}
	return value
}

// flattened copies a list that is to be added to another. CEL would only link
// them, and a list that has been doubled so is slow even to measure.
func flattened(e *evaluation, value ref.Val) ref.Val {
	list, isList := value.(traits.Lister)
	if _, isAccumulator := value.(traits.MutableLister); !isList || isAccumulator {
		return value
	}
	e.spend(sizeOf(list))
	items := make([]ref.Val, int(sizeOf(list)))
	for i := range items {
		items[i] = list.Get(types.Int(i))
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

// Names of functions that no expression can write.
const (
	meterFunction = "@meter"
	loopRange     = "@range"
)

// installMeters wraps each operand in a call, and returns what makes meters of those calls.
func installMeters(env *cel.Env, tree *ast.AST) interpreter.InterpretableDecorator {
	factory, nextID, meters := ast.NewExprFactory(), ast.MaxID(tree), map[int64]meter{}
	install := func(function string, steps float64, operands ...ast.Expr) {
		t := &toll{function, len(operands), steps}
		for i, operand := range operands {
			nextID++
			inner := factory.NewUnspecifiedExpr(nextID)
			inner.SetKindCase(operand)
			operand.SetKindCase(factory.NewCall(operand.ID(), meterFunction, inner))
			meters[operand.ID()] = meter{id: operand.ID(), toll: t, index: i}
		}
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			install(loopRange, 0, e.AsComprehension().IterRange())
			install("", 1+stepsIn(e.AsComprehension().LoopStep()), e.AsComprehension().LoopCondition())
		case ast.MapKind:
			for _, entry := range e.AsMap().Entries() {
				install(operators.Index, 1, entry.AsMapEntry().Key())
			}
		case ast.CallKind:
			switch function, operands := callOf(env, e.AsCall()); function {
			case operators.Index, operators.OptIndex:
				install(operators.Index, 0, operands[1])
			case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional,
				operators.NotStrictlyFalse, operators.OptSelect, "or", "orValue": // these only choose
			default:
				install(function, 1, operands...)
			}
		default:
		}
	}))
	return func(node interpreter.Interpretable) (interpreter.Interpretable, error) {
		call, ok := node.(interpreter.InterpretableCall)
		if !ok || call.Function() != meterFunction {
			return node, nil
		}
		m := meters[call.ID()]
		m.Interpretable = call.Args()[0]
		return &m, nil
	}
}

// stepsIn is the price of a loop's body apart from its calls, of which each turn may run any part.
func stepsIn(body ast.Expr) (steps float64) {
	ast.PostOrderVisit(body, ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ListKind:
			steps += 2 + float64(e.AsList().Size())/4
		case ast.MapKind, ast.StructKind, ast.ComprehensionKind:
			steps += 6
		case ast.IdentKind, ast.SelectKind:
			steps += 0.5
		default:
			steps += 0.1
		}
	}))
	return steps
}

package apis

import (
	"fmt"
	"strconv"
	"time"

	"github.com/duckwatch/duckwatch/apis/internal/health"
	"github.com/duckwatch/duckwatch/duck"
)

// statusLiberties lists what [Status] reads that the API conventions do not allow.
func statusLiberties(content map[string]any) []duck.Liberty {
	var l liberties
	status, _ := content["status"].(map[string]any)
	l.generation("status.observedGeneration", status["observedGeneration"])
	if conditions, ok := status["conditions"]; ok && conditions == nil {
		l.note("status.conditions", "null, read as an empty list")
	}
	conditions, _ := status["conditions"].([]any)
	seen := map[string]bool{}
	for i, item := range conditions {
		path := fmt.Sprintf("status.conditions[%d]", i)
		switch c := item.(type) {
		case nil:
			l.note(path, "null, passed over")
		case map[string]any:
			l.conditionType(path+".type", c["type"], seen)
			l.conditionStatus(path+".status", c["status"])
			l.generation(path+".observedGeneration", c["observedGeneration"])
			l.time(path+".lastTransitionTime", c["lastTransitionTime"])
		}
	}
	return l
}

type liberties []duck.Liberty

func (l *liberties) note(path, note string) { *l = append(*l, duck.Liberty{Path: path, Note: note}) }

func (l *liberties) generation(path string, value any) {
	text, ok := value.(string)
	if !ok {
		return
	}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		l.note(path, "a numeric string, read as an integer")
	} else {
		l.note(path, "a string that is not a number, so it cannot show whether the status is stale")
	}
}

func (l *liberties) conditionType(path string, value any, seen map[string]bool) {
	text, isText := value.(string)
	switch {
	case value == nil || value == "":
		l.note(path, "missing, so the condition is passed over")
	case isText && seen[text]:
		l.note(path, "repeats an earlier type; the last one counts")
	}
	seen[text] = true
}

func (l *liberties) conditionStatus(path string, value any) {
	switch v := value.(type) {
	case nil:
		l.note(path, "missing, read as not true unless the type names trouble")
	case bool:
		l.note(path, "a boolean, read as True or False")
	case string:
		switch standard := ConditionStatus(health.StandardStatus(v)); {
		case string(standard) != v:
			l.note(path, "in another case, read as True, False or Unknown")
		case standard != ConditionTrue && standard != ConditionFalse && standard != ConditionUnknown:
			l.note(path, "none of True, False and Unknown, read as not true")
		}
	}
}

func (l *liberties) time(path string, value any) {
	text, ok := value.(string)
	if _, err := health.ParseTime(text); !ok || err != nil {
		return
	}
	if text == "" {
		l.note(path, "empty, read as no time")
	} else if _, err := time.Parse(time.RFC3339, text); err != nil {
		l.note(path, "not RFC 3339, read by its offset")
	}
}

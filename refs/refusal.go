package refs

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// These keep the text of an error fit for a condition.
const (
	maxCauses = 8
	maxDetail = 400
)

// A reworded error has a text of its own, and still is each of its errors.
type reworded struct {
	text string
	errs []error
}

func (e *reworded) Error() string { return e.text }

func (e *reworded) Unwrap() []error { return e.errs }

// refused marks an error of this package's own as an ErrRefused.
func refused(err error) error { return &reworded{err.Error(), []error{err, ErrRefused}} }

// withoutValues rewords the server's answer to a write. A server quotes what it
// refuses, be that a whole pod template, and adds diffs on further lines.
func withoutValues(err error, held values) error {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	status, out := answer.ErrStatus, &reworded{errs: []error{err}}
	var causes []string
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Field == "" {
				continue
			}
			text := describeCause(cause)
			// What is left of these gives only the choices, or a manager.
			isSafe := strings.HasPrefix(text, "Unsupported value: supported values: ") || cause.Type == metav1.CauseTypeFieldManagerConflict
			if !isSafe && len(causes) < maxCauses {
				text = held.removeFrom(text)
			}
			causes = append(causes, strings.TrimPrefix(cause.Field+": ", "<nil>: ")+firstLine(text))
		}
	}
	if more := len(causes) - maxCauses; more > 0 {
		causes = append(causes[:maxCauses], fmt.Sprintf("and %d more", more))
	}
	if out.text = strings.Join(causes, "; "); out.text == "" {
		out.text = firstLine(held.removeFrom(dumpedValue.ReplaceAllString(status.Message, "")))
	}
	switch status.Code {
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
	default:
		// An applied object that does not fit the schema is answered with 500.
		if !strings.Contains(status.Message, "failed to create typed patch object") {
			return out
		}
	}
	out.text, out.errs = ErrRefused.Error()+": "+out.text, append(out.errs, ErrRefused)
	return out
}

// dumpedValue matches how an apply shows a value of the wrong type.
var dumpedValue = regexp.MustCompile(`, got &.*`)

// describeCause leaves the value out of "Invalid value: VALUE: detail" and its like.
func describeCause(cause metav1.StatusCause) string {
	switch field.ErrorType(cause.Type) {
	case field.ErrorTypeInvalid, field.ErrorTypeTypeInvalid, field.ErrorTypeNotSupported, field.ErrorTypeDuplicate, field.ErrorTypeNotFound:
	default:
		return cause.Message
	}
	title, rest, _ := strings.Cut(cause.Message, ": ")
	if title != field.ErrorType(cause.Type).String() {
		return cause.Message // a webhook's own words
	}
	var value json.RawMessage
	if quoted, err := strconv.QuotedPrefix(rest); err == nil {
		return title + rest[len(quoted):]
	} else if json.NewDecoder(strings.NewReader(rest)).Decode(&value) == nil && isDetail(rest[len(value):]) {
		return title + rest[len(value):]
	}
	// Servers before 1.34 write values in Go's syntax.
	if end := max(strings.LastIndex(rest, "}: "), strings.LastIndex(rest, "): ")); end >= 0 {
		return title + rest[end+1:]
	} else if strings.HasSuffix(rest, "}") && strings.Contains(rest, "{") {
		return title
	}
	return cause.Message // it has no value
}

func isDetail(afterValue string) bool { return afterValue == "" || strings.HasPrefix(afterValue, ": ") }

func firstLine(text string) string {
	line, _, more := strings.Cut(text, "\n")
	if len(line) > maxDetail {
		line, more = strings.ToValidUTF8(line[:maxDetail], ""), true
	}
	if more {
		return strings.TrimSpace(line) + " …"
	}
	return line
}

// unknownField matches how strict validation, and an apply, name a field that the schema lacks.
var unknownField = regexp.MustCompile(`unknown field "([^"]*)"|\.(\S+): field not declared in schema`)

// unknownFields returns the paths for which the server refused a write, if any.
func unknownFields(err error) (paths []string) {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return nil
	}
	text := answer.ErrStatus.Message
	if details := answer.ErrStatus.Details; details != nil && len(details.Causes) == 1 && details.Causes[0].Field == "patch" {
		text = describeCause(details.Causes[0])
	}
	if strings.Contains(text, "strict decoding error") || strings.Contains(text, "failed to create typed patch object") {
		for _, match := range unknownField.FindAllStringSubmatch(text, -1) {
			paths = append(paths, match[1]+match[2])
		}
	}
	return paths
}

func listed(paths []string) string {
	if more := len(paths) - maxCauses; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxCauses], ", "), more)
	}
	return strings.Join(paths, ", ")
}

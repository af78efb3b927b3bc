package faultproxy

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/watch"
)

// Fault is what a Rule does to a request.
type Fault struct {
	suits func(Request) bool // Nil suits every request.
	serve func(w http.ResponseWriter, r *http.Request, next handler) error
}

func only(verbs Verb) func(Request) bool {
	return func(r Request) bool { return r.Verb&verbs != 0 }
}

// At limits a Fault to the paths that begin with prefix.
func (f Fault) At(prefix string) Fault {
	suits := f.suits
	f.suits = func(r Request) bool { return strings.HasPrefix(r.Path, prefix) && (suits == nil || suits(r)) }
	return f
}

// Status answers with an HTTP error and the Status that a server gives for it.
func Status(code int) Fault { return Answer(statusFor(code)) }

// TooManyRequests answers 429 with a Retry-After header.
func TooManyRequests(retryAfterSeconds int) Fault {
	return Answer(apierrors.NewTooManyRequests("injected by the fault proxy", retryAfterSeconds))
}

// Answer answers with any API error, and with Retry-After if that suggests a delay.
func Answer(err *apierrors.StatusError) Fault {
	return Fault{serve: func(w http.ResponseWriter, _ *http.Request, _ handler) error {
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			w.Header().Set("Retry-After", strconv.Itoa(seconds))
		}
		return writeJSON(w, int(err.ErrStatus.Code), wireStatus(err))
	}}
}

// NoRoute answers as a gateway without a route does, with a 404 that is no Status.
func NoRoute() Fault {
	return Fault{serve: func(w http.ResponseWriter, r *http.Request, _ handler) error {
		http.NotFound(w, r)
		return nil
	}}
}

// ErrorEvent accepts a watch or streaming list with 200, sends one ERROR event
// with the given code, and ends it.
func ErrorEvent(code int) Fault { return errorEvent(statusFor(code)) }

func errorEvent(err *apierrors.StatusError) Fault {
	event := metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Object: wireStatus(err)}}
	return Fault{suits: only(AnyWatch), serve: func(w http.ResponseWriter, _ *http.Request, _ handler) error {
		return writeJSON(w, http.StatusOK, event)
	}}
}

// Lag answers as a server does whose watch cache has fallen behind. Watches end on time with
// nothing in them, what needs the cache to be current is refused, and other lists pass.
func Lag() Fault {
	tooLarge := apierrors.NewTimeoutError("Too large resource version", 0)
	tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge}}
	return Fault{suits: only(AnyList | Watch), serve: func(w http.ResponseWriter, r *http.Request, next handler) error {
		switch request := describe(r); {
		case request.Verb == StreamingList:
			return errorEvent(tooLarge).serve(w, r, next)
		case request.Verb == Watch:
			return Rewrite(func([]byte) []byte { return nil }).serve(w, r, next)
		case request.Query.Has("resourceVersionMatch"):
			return Answer(tooLarge).serve(w, r, next)
		}
		return next(w, r)
	}}
}

// ExpireContinue answers 410 to each page of a list after the first.
func ExpireContinue() Fault {
	fault := Status(http.StatusGone)
	fault.suits = func(r Request) bool { return r.Verb == List && r.Query.Get("continue") != "" }
	return fault
}

// RefuseStreamingLists answers them with 422, as Kubernetes 1.33 does by default.
func RefuseStreamingLists() Fault {
	fault := Answer(apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "ListOptions"}, "", field.ErrorList{
		field.Forbidden(field.NewPath("sendInitialEvents"), "the WatchList feature is off"),
	}))
	fault.suits = only(StreamingList)
	return fault
}

// ForcePaging makes lists come in pages of the given size, where the watch
// cache would ignore the limit at resourceVersion 0. It leaves alone a list
// without a limit, whose client would take the first page for the whole.
func ForcePaging(size int) Fault {
	return Fault{
		suits: func(r Request) bool { return r.Verb == List && r.Query.Has("limit") && r.Query.Get("limit") != "0" },
		serve: func(w http.ResponseWriter, r *http.Request, next handler) error {
			query := r.URL.Query()
			if query.Get("resourceVersion") == "0" {
				query.Del("resourceVersion")
				query.Del("resourceVersionMatch")
			}
			query.Set("limit", strconv.Itoa(size))
			r.URL.RawQuery = query.Encode()
			return next(w, r)
		},
	}
}

// Hang sends nothing, not even headers, and keeps the connection open.
func Hang() Fault {
	return Fault{serve: func(_ http.ResponseWriter, r *http.Request, _ handler) error { return silence(r.Context()) }}
}

// CutAfter aborts the response after n bytes of its body. A shorter one passes.
func CutAfter(n int) Fault {
	return after(n, func(*http.Request) error { return errLimit })
}

// EndAfter ends the response after n bytes of its body as if it were complete.
func EndAfter(n int) Fault {
	return after(n, func(*http.Request) error { return nil })
}

// SilenceAfter sends n bytes of the body and then nothing, and keeps the connection open.
func SilenceAfter(n int) Fault {
	return after(n, func(r *http.Request) error { return silence(r.Context()) })
}

var errLimit = errors.New("byte limit reached")

func after(n int, then func(*http.Request) error) Fault {
	return Fault{serve: func(w http.ResponseWriter, r *http.Request, next handler) error {
		limited := &limitWriter{ResponseWriter: w, left: n}
		err := next(limited, r)
		if limited.reached {
			return then(r)
		}
		return err
	}}
}

type limitWriter struct {
	http.ResponseWriter
	left    int
	reached bool
}

func (w *limitWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data[:min(len(data), w.left)])
	if w.left -= n; w.left == 0 && err == nil {
		w.reached, err = true, errLimit
	}
	return n, err
}

func statusFor(code int) *apierrors.StatusError {
	const message = "injected by the fault proxy"
	if code == http.StatusGone {
		return apierrors.NewResourceExpired(message)
	}
	reason := apierrors.NewGenericServerResponse(code, http.MethodGet, schema.GroupResource{}, "", "", 0, false).ErrStatus.Reason
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: int32(code), Reason: reason,
		Message: strings.ToLower(http.StatusText(code)) + ": " + message,
	}}
}

func wireStatus(err *apierrors.StatusError) *metav1.Status {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return &status
}

func writeJSON(w http.ResponseWriter, code int, body any) error {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	return json.NewEncoder(w).Encode(body)
}

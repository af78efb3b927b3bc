package faultproxy

import (
	"bytes"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Rewrite has the server answer in JSON, and passes on what edit makes of each
// line: a whole list, or one event of a watch.
func Rewrite(edit func(line []byte) []byte) Fault {
	return Fault{serve: func(w http.ResponseWriter, r *http.Request, next handler) error {
		// Clients decode whichever they get.
		r.Header.Set("Accept", strings.ReplaceAll(r.Header.Get("Accept"), runtime.ContentTypeProtobuf, runtime.ContentTypeJSON))
		editor := &lineEditor{ResponseWriter: w, edit: edit}
		err := next(editor, r)
		_, writeErr := w.Write(editor.partial)
		return errors.Join(err, writeErr)
	}}
}

type lineEditor struct {
	http.ResponseWriter
	edit    func([]byte) []byte
	partial []byte
}

func (w *lineEditor) Write(data []byte) (int, error) {
	w.partial = append(w.partial, data...)
	end := bytes.LastIndexByte(w.partial, '\n') + 1
	var edited []byte
	for line := range bytes.Lines(w.partial[:end]) {
		edited = append(edited, w.edit(line)...)
	}
	w.partial = w.partial[end:]
	_, err := w.ResponseWriter.Write(edited)
	return len(data), err
}

// DropInitialEventsEnd removes the bookmark that ends a streaming list's
// initial events, and passes everything else.
func DropInitialEventsEnd() Fault {
	fault := Rewrite(func(line []byte) []byte {
		if bytes.HasPrefix(line, []byte(`{"type":"BOOKMARK"`)) && bytes.Contains(line, []byte(metav1.InitialEventsAnnotationKey)) {
			return nil
		}
		return line
	})
	fault.suits = only(StreamingList)
	return fault
}

var versionMember = regexp.MustCompile(`"resourceVersion":"\d+`)

// ShiftVersions makes every resourceVersion of a request look higher by what
// offset holds as it begins. Lowering that looks like a restore of etcd.
func ShiftVersions(offset *atomic.Int64) Fault {
	return Fault{serve: func(w http.ResponseWriter, r *http.Request, next handler) error {
		by, query := offset.Load(), r.URL.Query()
		if asked, _ := strconv.ParseInt(query.Get("resourceVersion"), 10, 64); asked > by {
			query.Set("resourceVersion", strconv.FormatInt(asked-by, 10))
			r.URL.RawQuery = query.Encode()
		}
		return Rewrite(func(line []byte) []byte {
			return versionMember.ReplaceAllFunc(line, func(member []byte) []byte {
				digits := bytes.LastIndexByte(member, '"') + 1
				version, _ := strconv.ParseInt(string(member[digits:]), 10, 64) // the pattern has only digits there
				return strconv.AppendInt(bytes.Clone(member[:digits]), version+by, 10)
			})
		}).serve(w, r, next)
	}}
}

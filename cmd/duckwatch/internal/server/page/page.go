// Package page is the service's web page. It is one response, with its style
// and script inline, so that a browser needs no token to get any part of it.
package page

import (
	"crypto/sha256"
	_ "embed" // for the parts of the page
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"sync"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed stream.js
	streamScript string
	//go:embed table.js
	tableScript string
	//go:embed app.js
	appScript string
)

// assemble returns the document, and a policy that lets it run only its own
// script, reach only its own server and turn no string into markup.
var assemble = sync.OnceValues(func() (document, policy string) {
	// A browser hashes what it has parsed, which has no CR even if a checkout does.
	css := strings.ReplaceAll(style, "\r", "")
	js := strings.ReplaceAll(streamScript+tableScript+appScript, "\r", "")
	document = strings.NewReplacer("/*STYLE*/", css, "/*SCRIPT*/", js).Replace(markup)
	return document, "default-src 'none'; script-src " + hash(js) + "; style-src " + hash(css) + "; connect-src 'self'; img-src data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
})

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Write answers with the page, under the given status code.
func Write(w http.ResponseWriter, code int) {
	document, policy := assemble()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.WriteHeader(code)
	_, _ = io.WriteString(w, document) // a client that has gone needs no answer
}

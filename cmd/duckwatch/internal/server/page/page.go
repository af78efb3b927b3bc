// Package page is the service's web page. It is one response, with its style
// and script inline, so that a browser needs no token to get any part of it.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"strings"
	"sync"
)

//go:embed page.html page.css *.js
var parts embed.FS

// scripts become one module. Each uses only those before it.
var scripts = []string{
	"dom.js", "client.js", "view.js", "session.js", "rows.js", "fold.js", "columns.js", "table.js",
	"status.js", "filters.js", "why.js", "detail.js", "login.js", "app.js",
}

// Assemble returns the document, and a policy that lets it run only its own
// script, reach only its own server and turn no string into markup.
var Assemble = sync.OnceValues(func() (document []byte, policy string) {
	css, js := read("page.css"), read(scripts...)
	document = []byte(strings.NewReplacer("/*STYLE*/", css, "/*SCRIPT*/", js).Replace(read("page.html")))
	return document, "default-src 'none'; script-src " + hash(js) + "; style-src " + hash(css) + "; connect-src 'self'; img-src data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
})

func read(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		data, err := parts.ReadFile(name)
		if err != nil {
			panic(err) // a mistake in this file
		}
		text.Write(data)
	}
	// A browser hashes what it has parsed, which has no CR even if a checkout does.
	return strings.ReplaceAll(text.String(), "\r", "")
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

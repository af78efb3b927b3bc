// Command mirror keeps a copy of a duck from one or more instances of duckwatch
// serve, and prints what becomes of it. Give it one URL for each part of a
// divided cluster:
//
//	go run ./examples/mirror http://127.0.0.1:8080/ducks/health http://127.0.0.1:8081/ducks/health
//
// An instance that restarts, or can read only some kinds, costs the copy nothing:
//
//  1. Index objects by UID, and note which URL sent each.
//  2. When a connection ends, or is silent for two heartbeats, keep its objects, mark
//     them unconfirmed, and connect again. An event for an object confirms it.
//  3. At every bookmark, drop the unconfirmed objects, except those whose group and
//     kind are in a gap. Drop none if a gap has no kind, or the bookmark is restricted.
//  4. An object leaves the copy when no URL has it. The copy is whole while each URL's
//     last bookmark is complete and not restricted, and their scopes cover what you want.
//
// A bearer token is read from -token-file at each connection, and a private
// certificate authority from SSL_CERT_FILE.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

var tokenFile = flag.String("token-file", "", "a file with a bearer token")

func main() {
	if flag.Parse(); flag.NArg() == 0 {
		log.Fatal("usage: mirror [-token-file FILE] URL...")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	m := newMirror(flag.NArg(), os.Stdout)
	var running sync.WaitGroup
	for i, url := range flag.Args() {
		running.Go(func() {
			wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
				err := follow(ctx, url, m.parts[i])
				if m.parts[i].disconnected(); ctx.Err() == nil {
					log.Printf("%s: %v", url, err)
				}
			}, time.Second, 1, true)
		})
	}
	running.Wait()
}

// follow applies one connection's events to p, and returns why it ended.
func follow(ctx context.Context, url string, p *part) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.Minute
	silence := time.AfterFunc(patience, func() { cancel(errors.New("the service went silent")) })
	defer silence.Stop()

	body, err := open(ctx, url)
	if err != nil {
		return err
	}
	defer body.Close()
	for events := json.NewDecoder(body); ; silence.Reset(patience) {
		var e event
		if err := events.Decode(&e); err != nil {
			return err
		}
		if err := p.apply(e); err != nil {
			return err
		}
		if e.Type == "BOOKMARK" && e.Object.HeartbeatSeconds > 0 {
			patience = time.Duration(2 * e.Object.HeartbeatSeconds * float64(time.Second))
		}
	}
}

func open(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery += "&watch=true"
	if *tokenFile != "" {
		token, err := os.ReadFile(*tokenFile)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		var status object
		_ = json.NewDecoder(response.Body).Decode(&status) // a proxy's answer may be anything
		return nil, fmt.Errorf("%s: %q", response.Status, status.Message)
	}
	return response.Body, nil
}

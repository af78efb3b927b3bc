package watchproxy

import (
	"bufio"
	"io"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzip"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// inflating returns config with a faster gzip reader than net/http's, which is a third
// of the cost of a plain list. It lies below config's own wrappers, which see no change.
func inflating(config *rest.Config) *rest.Config {
	if config.DisableCompression || config.Transport != nil {
		return config
	}
	config = rest.CopyConfig(config)
	config.WrapTransport = transport.Wrappers(func(base http.RoundTripper) http.RoundTripper { return inflater{base} }, config.WrapTransport)
	return config
}

// An inflater is not gzhttp's, whose bodies may not be closed while they are read.
type inflater struct{ base http.RoundTripper }

func (t inflater) WrappedRoundTripper() http.RoundTripper { return t.base }

func (t inflater) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Accept-Encoding") != "" {
		return t.base.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := t.base.RoundTrip(request)
	if err == nil && response.Header.Get("Content-Encoding") == "gzip" {
		body := response.Body
		response.Body = inflated{body, sync.OnceValues(func() (*gzip.Reader, error) { return gzip.NewReader(bufio.NewReaderSize(body, 32<<10)) })}
		response.ContentLength, response.Uncompressed = -1, true
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
	}
	return response, err
}

type inflated struct {
	io.Closer
	open func() (*gzip.Reader, error) // which waits for the first bytes
}

func (b inflated) Read(p []byte) (int, error) {
	r, err := b.open()
	if err != nil {
		return 0, err
	}
	return r.Read(p)
}

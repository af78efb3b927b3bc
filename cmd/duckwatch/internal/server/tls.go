package server

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
)

// certificateAge is how soon a renewed certificate is used.
const certificateAge = 10 * time.Second

// A keyPair reads its files again now and then, and keeps the last good result.
type keyPair struct {
	certFile, keyFile string
	log               *zap.Logger

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
}

func newTLSConfig(certFile, keyFile string, log *zap.Logger) (*tls.Config, error) {
	pair := &keyPair{certFile: certFile, keyFile: keyFile, log: log}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.get}, pair.load()
}

func (p *keyPair) load() error {
	p.read = time.Now()
	certificate, err := tls.LoadX509KeyPair(p.certFile, p.keyFile)
	if err != nil {
		return fmt.Errorf("read the TLS certificate %s and its key %s: %w", p.certFile, p.keyFile, err)
	}
	p.current = &certificate
	return nil
}

func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.read) > certificateAge {
		if err := p.load(); err != nil {
			p.log.Warn("Keeping the previous certificate", zap.Error(err))
		}
	}
	return p.current, nil
}

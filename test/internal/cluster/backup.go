package cluster

import (
	"os"
	"testing"
)

// Backup copies etcd's folder. restore puts the copy back, which takes objects
// and resource versions back in time. Each restarts the Server.
func (s *Server) Backup(t testing.TB) (restore func()) {
	t.Helper()
	backup := t.TempDir()
	s.whileDown(t, func(dir string) error { return os.CopyFS(backup, os.DirFS(dir)) })
	return func() {
		t.Helper()
		s.whileDown(t, func(dir string) error {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
			return os.CopyFS(dir, os.DirFS(backup))
		})
	}
}

func (s *Server) whileDown(t testing.TB, use func(etcdDir string) error) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process.kill()
	must(t, s.etcd.Restart(t.Context(), use))
	must(t, s.run(t.Context()))
}

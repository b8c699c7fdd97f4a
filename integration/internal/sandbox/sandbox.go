//go:build servers && unix

// Package sandbox runs real servers for a test, on loopback.
package sandbox

import (
	"context"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

// program finds a server where Debian puts it, or else on the PATH.
func program(t *testing.T, name string) string {
	t.Helper()
	for _, dir := range []string{"/usr/lib/postgresql/*/bin", "/usr/sbin"} {
		if found, _ := filepath.Glob(filepath.Join(dir, name)); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; on Debian, install nginx-light, postgresql, pgbouncer, mariadb-server, redis-server and nats-server; .ci/run installs those and MySQL", err)
	}
	return path
}

// A Box is a temporary folder and a free loopback port for one server.
type Box struct {
	T          *testing.T
	Dir, Port  string
	credential *syscall.Credential
}

// New returns a Box that is removed at the end of the test.
func New(t *testing.T) *Box {
	// Not t.TempDir, whose parent no other user may enter.
	s := &Box{T: t, Dir: kit.Must(os.MkdirTemp("", "retry-")), Port: freePort(t)}
	t.Cleanup(func() { _ = os.RemoveAll(s.Dir) })
	if os.Geteuid() == 0 { // databases refuse to run as root
		nobody := kit.Must(user.Lookup("nobody"))
		uid, gid := kit.Must(strconv.Atoi(nobody.Uid)), kit.Must(strconv.Atoi(nobody.Gid))
		s.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		kit.Check(t, os.Chown(s.Dir, uid, gid))
	}
	return s
}

// freePort picks a port below those that the system hands out. Any socket could be given
// one of those while the server is being set up or restarted.
func freePort(t *testing.T) string {
	for range 100 {
		port := strconv.Itoa(20000 + rand.IntN(10000))
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = l.Close()
			return port
		}
	}
	t.Fatal("found no free port")
	return ""
}

// Addr returns the address on which the server is to listen.
func (s *Box) Addr() string { return "127.0.0.1:" + s.Port }

// Command prepares a program to run in the folder, as the folder's owner. The program is
// killed after ten minutes, which ends the reads of a driver that does not heed its context.
func (s *Box) Command(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	s.T.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program(s.T, name), args...)
	cmd.Dir, cmd.SysProcAttr = s.Dir, &syscall.SysProcAttr{Credential: s.credential}
	return cmd
}

// Start runs a server until its port is open, and returns a function that
// stops it with the given signal. The end of the test does that too.
func (s *Box) Start(signal syscall.Signal, name string, args ...string) (stop func()) {
	log := kit.Must(os.Create(filepath.Join(s.Dir, "output")))
	defer log.Close()
	cmd := s.Command(name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	kit.Check(s.T, cmd.Start())
	stop = func() { _ = cmd.Process.Signal(signal); _ = cmd.Wait() }
	s.T.Cleanup(stop)

	conn, err := retry.Wrap2(new(net.Dialer).DialContext, kit.Patient(nil))(kit.Context(s.T), "tcp", s.Addr())
	if err != nil {
		s.T.Fatalf("%s did not start: %v\n%s", name, err, kit.Must(os.ReadFile(log.Name())))
	}
	_ = conn.Close()
	return stop
}

// Run runs a program to its end, and fails the test if the program fails.
func (s *Box) Run(name string, args ...string) {
	if out, err := s.Command(name, args...).CombinedOutput(); err != nil {
		s.T.Fatalf("%s: %v\n%s", name, err, out)
	}
}

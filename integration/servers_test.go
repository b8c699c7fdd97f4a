//go:build servers && unix

package integration

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/robustretry/retry"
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
		t.Fatalf("%v; on Debian, install nginx-light, postgresql, pgbouncer and mariadb-server; .ci/run installs those and MySQL", err)
	}
	return path
}

// A sandbox is a temporary folder and a free loopback port for one server.
type sandbox struct {
	t          *testing.T
	dir, port  string
	credential *syscall.Credential
}

func newSandbox(t *testing.T) *sandbox {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	// Not t.TempDir, whose parent no other user may enter.
	s := &sandbox{t: t, dir: must(os.MkdirTemp("", "retry-")), port: strconv.Itoa(l.Addr().(*net.TCPAddr).Port)}
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	if os.Geteuid() == 0 { // databases refuse to run as root
		nobody := must(user.Lookup("nobody"))
		uid, gid := must(strconv.Atoi(nobody.Uid)), must(strconv.Atoi(nobody.Gid))
		s.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		check(t, os.Chown(s.dir, uid, gid))
	}
	return s
}

func (s *sandbox) addr() string { return "127.0.0.1:" + s.port }

func (s *sandbox) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(program(s.t, name), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.credential}
	return cmd
}

// start runs a server until its port is open, and returns a function that
// stops it with the given signal. The end of the test does that too.
func (s *sandbox) start(signal syscall.Signal, name string, args ...string) (stop func()) {
	log := must(os.Create(filepath.Join(s.dir, "output")))
	defer log.Close()
	cmd := s.command(name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	check(s.t, cmd.Start())
	stop = func() { _ = cmd.Process.Signal(signal); _ = cmd.Wait() }
	s.t.Cleanup(stop)

	conn, err := retry.Wrap2(new(net.Dialer).DialContext, patient(nil))(s.t.Context(), "tcp", s.addr())
	if err != nil {
		s.t.Fatalf("%s did not start: %v\n%s", name, err, must(os.ReadFile(log.Name())))
	}
	_ = conn.Close()
	return stop
}

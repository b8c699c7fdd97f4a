//go:build servers && unix

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/robustretry/retry/integration/internal/kit"
)

const nginxConfig = `daemon off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	limit_req_zone $server_port zone=one:1m rate=1r/s;
	server {
		listen %s;
		location / { proxy_pass http://%[2]s; }
		location /limited {
			limit_req zone=one; limit_req_status 429; add_header Retry-After 1 always;
			proxy_pass http://%[2]s;
		}
	}
}`

// NginxProxy starts nginx as a reverse proxy to the address upstream.
func NginxProxy(t *testing.T, upstream string) (addr string) {
	box := New(t)
	kit.Check(t, os.WriteFile(filepath.Join(box.Dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, box.Addr(), upstream), 0o644))
	box.Start(syscall.SIGTERM, "nginx", "-p", box.Dir, "-c", "nginx.conf", "-e", "stderr")
	return box.Addr()
}

//go:build servers && unix

package http_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
	"github.com/robustretry/retry/retryhttp"
)

const fileServerConfig = `daemon off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server { listen %s %s; root .; location /dated/ { alias ./; etag off; } }
}`

const downloadSize = 200_000_000

// cuttingProxy cuts each of its first 50 connections after some megabytes. Every
// tenth of those it stalls instead.
func cuttingProxy(t *testing.T, upstream string) (addr string, conns *atomic.Int64) {
	l, conns := kit.Must(net.Listen("tcp", "127.0.0.1:0")), new(atomic.Int64)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			n, server := conns.Add(1), kit.Must(net.Dial("tcp", upstream))
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			_ = server.SetDeadline(time.Now().Add(time.Minute))
			go func() { _, _ = io.Copy(server, conn); _ = server.Close(); _ = conn.Close() }()
			go func() {
				limit := 3_000_000 + 17_003*n
				if n > 50 {
					limit = 2 * downloadSize
				}
				if _, _ = io.CopyN(conn, server, limit); n%10 != 0 {
					_ = conn.Close()
				}
			}()
		}
	}()
	return l.Addr().String(), conns
}

// writeRandom replaces a file with size random bytes, and returns their hash.
func writeRandom(t *testing.T, name string, seed byte, size int64) hash.Hash {
	sum, file := sha256.New(), kit.Must(os.Create(name+".new"))
	kit.Must(io.CopyN(io.MultiWriter(file, sum), rand.NewChaCha8([32]byte{seed}), size))
	kit.Check(t, file.Close())
	kit.Check(t, os.Chtimes(file.Name(), time.Time{}, time.Unix(int64(seed), 0))) // nginx makes its ETag from the time and the size
	kit.Check(t, os.Rename(file.Name(), name))
	return sum
}

func heapInUse() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestADownloadFromNginxThroughCuts(t *testing.T) {
	for _, protocol := range []string{"", "http2"} {
		box := sandbox.New(t)
		name := filepath.Join(box.Dir, "file")
		sum := writeRandom(t, name, 1, downloadSize)
		kit.Check(t, os.WriteFile(filepath.Join(box.Dir, "nginx.conf"), fmt.Appendf(nil, fileServerConfig, box.Addr(), protocol), 0o644))
		box.Start(syscall.SIGTERM, "nginx", "-p", box.Dir, "-c", "nginx.conf", "-e", "stderr")

		get := func(path string) (io.ReadCloser, *atomic.Int64) {
			base := &http.Transport{Protocols: new(http.Protocols)}
			base.Protocols.SetHTTP1(protocol == "")
			base.Protocols.SetUnencryptedHTTP2(protocol != "")
			t.Cleanup(base.CloseIdleConnections)
			p := retry.Recommended()
			p.BaseDelay, p.Logger = time.Millisecond, kit.Silent
			addr, conns := cuttingProxy(t, box.Addr())
			client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: p, Resume: true, StallTimeout: 300 * time.Millisecond}}
			resp := kit.Must(client.Do(kit.Must(http.NewRequestWithContext(kit.Context(t), http.MethodGet, "http://"+addr+path, nil))))
			kit.Want(t, "HTTP/2", resp.ProtoMajor == 2, protocol != "")
			t.Cleanup(func() { _ = resp.Body.Close() })
			return resp.Body, conns
		}

		body, conns := get("/file")
		got, before, growth := sha256.New(), heapInUse(), int64(0)
		for range 10 {
			kit.Must(io.CopyN(got, body, downloadSize/10))
			growth = max(growth, heapInUse()-before)
		}
		kit.Want(t, "bytes past the end", kit.Must(io.Copy(got, body)), 0)
		kit.Want(t, "the hash matches", bytes.Equal(got.Sum(nil), sum.Sum(nil)), true)
		kit.Want(t, "more than 50 connections", conns.Load() > 50, true)
		t.Logf("%q: %d connections, and the heap grew by at most %d KiB", protocol, conns.Load(), growth>>10)
		kit.Want(t, "the heap stays flat", growth < 8<<20, true)

		body, _ = get("/dated/file") // with Last-Modified and no ETag
		got.Reset()
		n := kit.Must(io.CopyN(got, body, downloadSize/10))
		writeRandom(t, name, 2, downloadSize)
		more, err := io.Copy(got, body)
		kit.Want(t, fmt.Sprint(err, " is retryable"), retry.IsRetryable(err), true)
		old := writeRandom(t, name, 1, n+more)
		kit.Want(t, "all of it is from the old file", bytes.Equal(got.Sum(nil), old.Sum(nil)), true)
	}
}

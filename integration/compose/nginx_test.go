//go:build servers && unix

package compose_test

import (
	"strings"
	"testing"

	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
)

func TestTheSignalsPassThroughNginx(t *testing.T) {
	nginx := func(upstream string) string {
		return "http://" + sandbox.NginxProxy(t, strings.TrimPrefix(upstream, "http://"))
	}
	for strip, requests := range map[bool]int64{false: 4, true: 16} { // the first shows the way up, the second the way down
		kit.Want(t, "requests at the bottom", atTheBottom(t, chains["mix"], func(i int, l *link) {
			if l.strip = strip; i == 2 {
				l.proxy = nginx
			}
		}), requests)
	}
}

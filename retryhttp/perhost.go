package retryhttp

import (
	"container/list"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/robustretry/retry"
)

// PerHost returns a function for [Transport.PolicyFor] that gives each host and
// port a policy of its own, so that one dead host cannot spend the budget of the
// others. It calls policy for each new host, one call at a time.
//
// It keeps the policies of up to 8,000 hosts that are in use, and of at least 4,000 during
// a crawl over any number of others. A host that has long been out of use is
// forgotten, and starts afresh. PerHost panics if policy is nil.
func PerHost(policy func() retry.Policy) func(*http.Request) retry.Policy {
	if policy == nil {
		panic(errors.New("retryhttp: PerHost: policy is nil"))
	}
	var mu sync.Mutex
	cache := hostCache{known: map[host]*hostPolicy{}}
	return func(req *http.Request) retry.Policy {
		key := hostOf(req)
		mu.Lock()
		defer mu.Unlock()
		known := cache.known[key]
		if known == nil {
			// The key is cloned because it is part of a URL, which may be long.
			known = &hostPolicy{host: host{strings.Clone(key.name), strings.Clone(key.port)}, policy: policy()}
			cache.known[known.host] = known
		}
		cache.use(known)
		return known.policy
	}
}

type host struct{ name, port string }

func hostOf(req *http.Request) host {
	if req.URL == nil {
		return host{}
	}
	name, port := req.URL.Hostname(), ""
	if len(name) < len(req.URL.Host) {
		port = req.URL.Port()
	}
	if port == "" {
		port = "80"
		if req.URL.Scheme == "https" {
			port = "443"
		}
	}
	return host{strings.ToLower(name), port}
}

type hostPolicy struct {
	host    host
	policy  retry.Policy
	regular bool
	place   *list.Element // among the newcomers or the regulars
}

// A hostCache lists its hosts by their latest use. A host becomes a regular with its second
// request, so that a crawl over any number of new hosts does not push out those in steady use.
type hostCache struct {
	known               map[host]*hostPolicy
	newcomers, regulars list.List
}

// Either list may hold maxHosts, so that a fleet of that size is all still there when its
// first host comes round again. maxTotal bounds the memory, and leaves 4,000 regulars in a crawl.
const maxHosts, maxTotal = 8000, 12000

// use records a request to h, and forgets the host that this pushes out.
func (c *hostCache) use(h *hostPolicy) {
	hosts := &c.regulars
	switch {
	case h.regular:
		hosts.MoveToFront(h.place)
		return
	case h.place == nil:
		hosts = &c.newcomers
	default:
		c.newcomers.Remove(h.place)
		h.regular = true
	}
	h.place = hosts.PushFront(h)
	if hosts.Len() > maxHosts {
		c.forgetOldest(hosts)
	} else if len(c.known) > maxTotal {
		c.forgetOldest(&c.regulars)
	}
}

func (c *hostCache) forgetOldest(hosts *list.List) {
	delete(c.known, hosts.Remove(hosts.Back()).(*hostPolicy).host)
}

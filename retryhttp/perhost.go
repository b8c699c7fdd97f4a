package retryhttp

import (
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
// It remembers some thousands of hosts. One that has long been out of use is
// forgotten, and starts afresh. PerHost panics if policy is nil.
func PerHost(policy func() retry.Policy) func(*http.Request) retry.Policy {
	if policy == nil {
		panic(errors.New("retryhttp: PerHost: policy is nil"))
	}
	// A host becomes a regular with its second request, so that a crawl over any
	// number of new hosts does not push out those in steady use.
	var mu sync.Mutex
	var newcomers, regulars hostCache
	return func(req *http.Request) retry.Policy {
		key := hostOf(req)
		mu.Lock()
		defer mu.Unlock()
		if known := regulars.young[key]; known != nil {
			return known.policy
		}
		known := regulars.old[key]
		if known == nil {
			known = newcomers.get(key)
		}
		if known != nil {
			regulars.put(known)
			return known.policy
		}
		// The key is cloned because it is part of a URL, which may be long.
		known = &hostPolicy{host{strings.Clone(key.name), strings.Clone(key.port)}, policy()}
		newcomers.put(known)
		return known.policy
	}
}

type host struct{ name, port string }

func hostOf(req *http.Request) host {
	if req.URL == nil {
		return host{}
	}
	port := req.URL.Port()
	if port == "" {
		port = "80"
		if req.URL.Scheme == "https" {
			port = "443"
		}
	}
	return host{strings.ToLower(req.URL.Hostname()), port}
}

type hostPolicy struct {
	host   host
	policy retry.Policy
}

// A hostCache holds two generations of hosts. When the young one is full it
// becomes the old one, and the old one is dropped.
type hostCache struct{ young, old map[host]*hostPolicy }

const generationSize = 2048

func (c *hostCache) get(key host) *hostPolicy {
	if known := c.young[key]; known != nil {
		return known
	}
	return c.old[key]
}

func (c *hostCache) put(p *hostPolicy) {
	if c.young == nil || len(c.young) >= generationSize {
		c.young, c.old = map[host]*hostPolicy{}, c.young
	}
	c.young[p.host] = p
}

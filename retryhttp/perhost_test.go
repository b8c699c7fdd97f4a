package retryhttp_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retryhttp"
)

func budgeted() retry.Policy {
	p := quick()
	p.Budget = retry.NewBudget(0.1, 10)
	return p
}

func TestADeadHostLeavesTheOthersTheirRetries(t *testing.T) {
	dead, flaky := starter(1)(t, reply(503, "")), starter(1)(t, reply(503, ""), reply(200, "ok"))
	dead.transport.PolicyFor = retryhttp.PerHost(budgeted)
	for range 20 {
		text(dead.do(http.MethodGet, nil))
	}
	equal(t, "requests to the dead host", dead.requests(), 30)
	equal(t, "the other host", text(dead.client.Get(flaky.URL)), "200 ok")
}

func TestPerHostRemembersHostsInUseAndLittleElse(t *testing.T) {
	policyFor := retryhttp.PerHost(budgeted)
	get := func(url string) *http.Request { return must(http.NewRequest(http.MethodGet, url, nil)) }
	steady := get("https://steady.test/a")
	budget := policyFor(steady).Budget
	equal(t, "the same host, spelt otherwise", policyFor(get("https://STEADY.test:443/b")).Budget == budget, true)
	equal(t, "another port", policyFor(get("http://steady.test")).Budget == budget, false)
	equal(t, "allocations", testing.AllocsPerRun(100, func() { policyFor(steady) }), 0)

	before, req := liveHeap(), &http.Request{URL: new(url.URL)}
	for i := range 1_000_000 {
		req.URL.Host = strconv.Itoa(i)
		policyFor(req)
		if i%50 == 0 {
			policyFor(req)
		}
		if i%50_000 == 0 && policyFor(steady).Budget != budget {
			t.Fatalf("the steady host lost its budget after %d others", i)
		}
	}
	if grew := liveHeap() - before; grew > 8<<20 {
		t.Errorf("the heap grew by %d bytes", grew)
	}
	policyFor(steady) // keeps the cache alive until it has been measured
}

func TestAnInvalidPolicyForARequestIsItsError(t *testing.T) {
	transport := &retryhttp.Transport{Base: canned(200, nil), PolicyFor: func(*http.Request) retry.Policy { return retry.Policy{MaxDelay: -1} }}
	got := text(transport.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)))
	equal(t, got, strings.Contains(got, "MaxDelay is -1ns"), true)
}

func TestPerHostKeepsThousandsOfHostsThatArePolledInTurn(t *testing.T) {
	made := 0
	policyFor := retryhttp.PerHost(func() retry.Policy { made++; return retry.Policy{} })
	for fleet, hosts := range []int{4200, 8000, 8000} { // each fleet replaces the one before
		made = 0
		for i := range 3 * hosts {
			policyFor(&http.Request{URL: &url.URL{Host: strconv.Itoa(fleet) + "-" + strconv.Itoa(i%hosts)}})
		}
		equal(t, "policies", made, hosts)
	}
}

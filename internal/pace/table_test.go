package pace_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/robustretry/retry/internal/quota"
)

const ms = time.Millisecond

func bucket(rate, burst float64, calls int, latency time.Duration) job {
	return job{
		name: fmt.Sprintf("bucket of %v at %.3g/s", burst, rate), rate: rate, calls: calls, latency: latency,
		limit: func() quota.Limit { return &quota.Bucket{Rate: rate, Burst: burst} },
	}
}

func window(n float64, period time.Duration, calls int, latency time.Duration) job {
	return job{
		name: fmt.Sprintf("window of %v in %v", n, period), rate: n / period.Seconds(), calls: calls, latency: latency,
		limit: func() quota.Limit { return &quota.Window{Quota: n, Period: period} },
	}
}

func sliding(n float64, period time.Duration, calls int, latency time.Duration) job {
	j := window(n, period, calls, latency)
	j.name, j.limit = "sliding "+j.name, func() quota.Limit { return &quota.Sliding{Quota: n, Period: period} }
	return j
}

func slots(n, calls int, latency time.Duration) job {
	return job{
		name: fmt.Sprintf("%d slots", n), rate: float64(n) / latency.Seconds(), calls: calls, latency: latency, holdsSlot: true,
		limit: func() quota.Limit { return &quota.Concurrency{Slots: n} },
	}
}

// changing is a bucket whose rate is halved for the second of every three periods.
type changing struct {
	quota.Bucket
	full   float64
	period time.Duration
	began  time.Duration
}

func (c *changing) Admit(now time.Duration, cost float64) time.Duration {
	if c.began == 0 {
		c.began = now
	}
	c.Rate = c.full
	if (now-c.began)/c.period%3 == 1 {
		c.Rate /= 2
	}
	return c.Bucket.Admit(now, cost)
}

func halved(rate, burst float64, period, latency time.Duration) job {
	j := bucket(rate, burst, int(2.5*rate*period.Seconds()), latency)
	j.limit = func() quota.Limit { return &changing{Bucket: quota.Bucket{Burst: burst}, full: rate, period: period} }
	return j
}

func counting(j job) job {
	plain := j.limit
	j.limit = func() quota.Limit {
		limit := plain()
		switch l := limit.(type) {
		case *quota.Bucket:
			l.CountsRefusals = true
		case *quota.Sliding:
			l.CountsRefusals = true
		}
		return limit
	}
	return j
}

func varied(j job) job               { j.variedCost = true; return j }
func slow(j job) job                 { j.slowRefusals = true; return j }
func noisy(share float64, j job) job { j.noise = share; return j }
func hinted(j job) job               { j.noiseHint = time.Second; return j }
func shared(j job) job               { j.processes = 8; return j }
func constant(j job) job             { j.constantHint = time.Minute; return j }

// A row is a kind of limit, and what the means of its runs must reach, in percent.
type row struct {
	name          string
	used, refused float64
	slack         float64 // how far under used a single run may be
	jobs          []job
}

var table = []row{
	{"a small bucket", 94, 3, 10, []job{bucket(10, 10, 4000, 100*ms), bucket(2, 5, 2000, 500*ms), slow(bucket(50, 20, 12000, 50*ms))}},
	{"a large bucket", 96, 3, 10, []job{bucket(10, 600, 6000, 200*ms), bucket(1, 60, 2000, 2*time.Second)}},
	{"1,000 a second", 90, 2, 10, []job{bucket(1000, 1000, 40_000, 20*ms)}},
	{"a fixed window", 94, 3.5, 10, []job{window(100, time.Minute, 2000, 200*ms), window(600, time.Minute, 9000, 100*ms), window(20, time.Second, 5000, 100*ms)}},
	{"a sliding window", 90, 3.5, 10, []job{sliding(100, time.Minute, 2000, 200*ms), sliding(600, time.Minute, 9000, 100*ms), sliding(100, 10*time.Second, 4000, 100*ms)}},
	{"varied cost", 92, 3.5, 20, []job{varied(bucket(2, 120, 2500, time.Second)), varied(window(120, time.Minute, 2500, time.Second))}},
	{"refusals count", 93, 4, 10, []job{counting(bucket(10, 10, 4000, 100*ms)), counting(sliding(100, 10*time.Second, 5000, 100*ms))}},
	{"halved, then doubled", 91, 3.5, 10, []job{halved(10, 10, 200*time.Second, 100*ms), halved(2, 20, 10*time.Minute, 500*ms)}},
	{"concurrency", 72, 4, 10, []job{slots(10, 4000, time.Second), slots(20, 8000, 200*ms)}},
	{"short jobs", 90, 8, 10, []job{bucket(10, 10, 600, 100*ms), bucket(20, 20, 500, 100*ms), bucket(2, 10, 400, 300*ms), window(100, 10*time.Second, 1000, 100*ms)}},
	{"1% at random", 65, 5, 0, []job{noisy(0.01, bucket(10, 10, 4000, 100*ms)), noisy(0.01, bucket(100, 100, 15000, 20*ms))}},
	{"eight processes", 94, 4, 10, []job{shared(bucket(20, 20, 10000, 100*ms)), shared(bucket(100, 100, 20000, 50*ms))}},
	{"any other rate", 88, 5, 10, []job{
		window(20, time.Minute, 800, time.Second), sliding(20, time.Minute, 800, time.Second), bucket(1.0/3, 1, 800, ms),
		bucket(10, 1, 4000, 10*ms), bucket(5, 50, 4000, 30*time.Second), window(200, time.Second, 20000, ms),
	}},
	{"one in ten seconds", 88, 5, 10, []job{bucket(0.1, 1, 800, time.Second), bucket(0.1, 3, 800, 30*time.Second)}},
	{"slow refusals", 88, 5, 10, []job{slow(bucket(5, 50, 10000, 10*time.Second)), slow(bucket(10, 10, 5000, time.Second))}},

	// These are known limits, and their rows only keep them from getting worse.
	{"refusals that take 30 s", 88, 20, 10, []job{slow(bucket(1, 10, 6000, 30*time.Second))}},
	{"5% at random", 75, 10, 25, []job{noisy(0.05, bucket(10, 10, 4000, 100*ms)), noisy(0.05, bucket(100, 100, 15000, 20*ms)), noisy(0.05, bucket(1, 10, 2000, 100*ms))}},
	{"5% at random, with a hint", 25, 10, 22, []job{hinted(noisy(0.05, bucket(10, 10, 4000, 100*ms))), hinted(noisy(0.05, bucket(1, 10, 2000, 100*ms)))}},
	{"10% at random", 5, 12, 4.5, []job{noisy(0.1, bucket(10, 10, 4000, 100*ms))}},
	{"a constant hint", 65, 3, 15, []job{constant(bucket(10, 10, 15000, 100*ms)), constant(bucket(2, 20, 4000, 100*ms)), constant(window(100, time.Minute, 3000, 100*ms))}},
}

// runs returns the row's jobs for each pool that can use up their quota, with hints and without.
func (r row) runs(seed uint64) (runs []job) {
	for _, j := range r.jobs {
		for _, workers := range []int{4, 50, 500} {
			if float64(workers) < 1.2*j.rate*j.latency.Seconds() || workers < j.processes || workers > j.calls {
				continue
			}
			for _, hints := range []bool{false, true} {
				if hints || j.constantHint == 0 {
					j.workers, j.hints, j.seed = workers, hints, seed<<8+uint64(len(runs))
					runs = append(runs, j)
				}
			}
		}
	}
	return runs
}

// Run it with -v to see the figures.
func TestPoolsUseMostOfAQuotaAndAreSeldomRefused(t *testing.T) {
	for _, r := range table {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			var used, refused, fairness float64
			runs := r.runs(0)
			for _, j := range runs {
				got, n := j.run(), float64(len(runs))
				if got.failed > 0 || 100*got.used < r.used-r.slack || 100*got.refused > r.refused+3 {
					t.Errorf("%s, latency %v, %d workers, hints %v: %+v", j.name, j.latency, j.workers, j.hints, got)
				}
				used, refused, fairness = used+100*got.used/n, refused+100*got.refused/n, fairness+got.fairness/n
			}
			t.Logf("%d runs: %.1f%% of the quota used, %.1f%% of requests refused, fairness %.2f", len(runs), used, refused, fairness)
			if used < r.used || refused > r.refused || fairness < 0.82 {
				t.Errorf("want at least %v%% used, at most %v%% refused, and a fairness of 0.82", r.used, r.refused)
			}
		})
	}
}

package retrysim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/quota"
)

// A plan is a scenario with its defaults filled in.
type plan struct {
	assumed Scenario

	calls   int           // exact, or expected if until is set
	rate    float64       // of one client's calls; zero means a client for each call, all at time zero
	until   time.Duration // if not zero, calls arrive until then
	surge   surge
	quota   quota.Bucket // with no Rate if there is none; each run has a copy
	clients int          // among which the calls are shared; zero means 1

	foresee      func(retry.Policy) error // if not nil, refuses a run that is sure to pass a limit
	independent  bool                     // the model treats each call alike, whatever the others do
	attemptLimit int                      // of one run

	deadline time.Duration // of each call; zero means none
	depth    int           // of a chain; zero in any other scenario
	signals  Signals

	model       func(*rand.Rand) model // makes one run's
	timeout     time.Duration          // for policies that have none
	recovery    recovery
	retriesOnly bool // leave first attempts out of the timeline

	runs int           // by default
	step time.Duration // the timeline's finest
}

// policyOf returns a new policy of c's, as it runs under the plan.
func (p *plan) policyOf(c Candidate) retry.Policy {
	policy := c.Policy()
	if policy.AttemptTimeout == 0 && !c.NoTimeout {
		policy.AttemptTimeout = p.timeout
	}
	return policy
}

// prepare checks everything that it can before any work is done.
func prepare(s Scenario, cs []Candidate, o Options) (plan, error) {
	if s == nil {
		return plan{}, errors.New("retrysim: the scenario is nil")
	}
	p, err := s.plan()
	if err = errors.Join(err, inRange("Runs", o.Runs, 0, maxRuns)); err != nil {
		return p, err
	}
	for _, c := range cs {
		if c.Policy == nil {
			return p, fmt.Errorf("retrysim: candidate %q has no Policy", c.Name)
		}
		if err := p.check(c); err != nil {
			return p, fmt.Errorf("retrysim: policy %q: %w", c.Name, err)
		}
	}
	return p, nil
}

// check refuses a policy that is invalid, or whose run would pass a limit.
func (p *plan) check(c Candidate) error {
	policy := p.policyOf(c)
	err := policy.Validate()
	if err == nil && p.foresee != nil {
		err = p.foresee(policy)
	}
	if err == nil && p.independent {
		err = foreseeBySample(*p, policy)
	}
	return err
}

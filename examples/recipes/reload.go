package recipes

import (
	"sync/atomic"

	"github.com/robustretry/retry"
)

type reloadable struct{ current atomic.Pointer[retry.Policy] }

func newReloadable() *reloadable {
	r := new(reloadable)
	r.current.Store(new(retry.Recommended()))
	return r
}

func (r *reloadable) policy() retry.Policy { return *r.current.Load() }

func (r *reloadable) reload(settings retry.Settings) error {
	defaults := retry.Recommended()
	defaults.Budget = r.policy().Budget // so that a reload in an outage refills nothing
	policy, err := settings.Apply(defaults)
	if err == nil {
		r.current.Store(&policy)
	}
	return err
}

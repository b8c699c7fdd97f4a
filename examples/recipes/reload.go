package recipes

import (
	"sync/atomic"

	"github.com/robustretry/retry"
)

type reloadable struct {
	defaults retry.Policy
	current  atomic.Pointer[retry.Policy]
}

func newReloadable() *reloadable {
	r := &reloadable{defaults: retry.Recommended()}
	r.current.Store(&r.defaults)
	return r
}

func (r *reloadable) policy() retry.Policy { return *r.current.Load() }

func (r *reloadable) reload(settings retry.Settings) error {
	policy, err := settings.Apply(r.defaults) // made once, so that its budget lasts
	if policy.Budget != r.defaults.Budget {   // the settings name another, which may be the one in use
		policy.Budget = r.policy().Budget
		policy, err = settings.Apply(policy)
	}
	if err == nil {
		r.current.Store(&policy)
	}
	return err
}

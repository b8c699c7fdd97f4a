package explore_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/explore"
	"github.com/robustretry/retry/retrytest"
)

type fakeCloud struct {
	charges map[string]int // by key
	locks   map[string]string
}

func newCloud() *fakeCloud { return &fakeCloud{map[string]int{}, map[string]string{}} }

func (c *fakeCloud) Charge(_ context.Context, key string, cents int) error {
	if key == "" {
		key = rand.Text()
	}
	c.charges[key] = cents
	return nil
}

func (c *fakeCloud) charged() (cents int) {
	for _, charge := range c.charges {
		cents += charge
	}
	return cents
}

// Lock lets only an owner with a name take its own lock again.
func (c *fakeCloud) Lock(_ context.Context, name, owner string) error {
	if holder, held := c.locks[name]; held && (owner == "" || holder != owner) {
		return errors.New("the lock is held")
	}
	c.locks[name] = owner
	return nil
}

func (c *fakeCloud) Unlock(_ context.Context, name string) error {
	delete(c.locks, name)
	return nil
}

// tokenIf returns a random token for the mended twin, and none for the other.
func tokenIf(mended bool) string {
	if mended {
		return rand.Text()
	}
	return ""
}

func TestAChargeWithNoKey(t *testing.T) {
	twins(t, func(_ *testing.T, ctx context.Context, mended bool) (int, error) {
		cloud := newCloud()
		err := explore.NewRetryingCloud(cloud, retry.Recommended()).Charge(ctx, tokenIf(mended), 500)
		return cloud.charged(), err
	}, []string{"explore.Cloud.Charge@1=lost-reply"})
}

func TestALockTakenTwice(t *testing.T) {
	twins(t, func(_ *testing.T, ctx context.Context, mended bool) (map[string]string, error) {
		cloud := newCloud()
		client := explore.NewRetryingCloud(cloud, retry.Recommended())
		if err := client.Lock(ctx, "report", tokenIf(mended)); err != nil {
			return nil, err
		}
		return cloud.locks, client.Unlock(ctx, "report")
	}, []string{"explore.Cloud.Lock@1=lost-reply"})
}

func TestAnAppendToAnOuterSlice(t *testing.T) {
	page := func(ctx context.Context, n int) (items []int, err error) {
		err = retrytest.Remote(ctx, "page", func() error { items = []int{2 * n, 2*n + 1}; return nil })
		return items, err
	}
	twins(t, func(_ *testing.T, ctx context.Context, mended bool) (all []int, err error) {
		err = retry.DoVoid(ctx, retry.Recommended(), func(ctx context.Context) error {
			if mended {
				all = nil
			}
			for n := range 2 {
				items, err := page(ctx, n)
				if err != nil {
					return err
				}
				all = append(all, items...)
			}
			return nil
		})
		return all, err
	}, []string{"page@2=refused", "page@2=lost-reply"})
}

func TestAUsedUpReader(t *testing.T) {
	twins(t, func(_ *testing.T, ctx context.Context, mended bool) (stored []byte, err error) {
		policy, file := named("upload", retry.Recommended()), strings.NewReader("the report")
		upload := func(_ context.Context, r io.Reader) (err error) {
			stored, err = io.ReadAll(r)
			return err
		}
		if mended {
			err = retry.WrapVoid1(upload, policy)(ctx, file)
		} else {
			err = retry.DoVoid(ctx, policy, func(ctx context.Context) error { return upload(ctx, file) })
		}
		return stored, err
	}, []string{"upload@1=lost-reply"})
}

func TestACounterReadAndWrittenInOneAttempt(t *testing.T) {
	twins(t, func(_ *testing.T, ctx context.Context, mended bool) (stored int, err error) {
		get := func(ctx context.Context) (n int, err error) {
			err = retrytest.Remote(ctx, "get", func() error { n = stored; return nil })
			return n, err
		}
		set := func(ctx context.Context, n int) error {
			return retrytest.Remote(ctx, "set", func() error { stored = n; return nil })
		}
		increment := func(ctx context.Context) error {
			n, err := get(ctx)
			if err != nil {
				return err
			}
			return set(ctx, n+1)
		}
		if policy := retry.Recommended(); mended {
			get, set = retry.Wrap(get, policy), retry.WrapVoid1(set, policy)
		} else {
			increment = retry.WrapVoid(increment, policy)
		}
		err = increment(ctx)
		return stored, err
	}, []string{"set@1=lost-reply"})
}

// The charge on the usual path has its key. Only the one after an outage lacks it.
func TestABugOnTheRecoveryPath(t *testing.T) {
	twins(t, func(_ *testing.T, ctx context.Context, mended bool) (int, error) {
		cloud, key := newCloud(), rand.Text()
		err := retry.WrapVoid2(cloud.Charge, named("primary", retry.Recommended()))(ctx, key, 500)
		if err != nil {
			if !mended {
				key = ""
			}
			err = retry.WrapVoid2(cloud.Charge, named("backup", retry.Recommended()))(ctx, key, 500)
		}
		return cloud.charged(), err
	}, []string{"primary@1=down+backup@1=lost-reply", "primary@1=lost-reply+primary@2=down"}, retrytest.Pairs())
}

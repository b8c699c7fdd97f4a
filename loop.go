package retry

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/robustretry/retry/internal/funcname"
	"github.com/robustretry/retry/internal/replay"
	"github.com/robustretry/retry/internal/stream"
)

// loop makes attempts until one succeeds or the policy says stop. If the first attempt
// has been made already, v and err are its outcome.
func loop[T any](c *Call, f Func[T], v T, err error) (T, error) {
	for {
		if c.state == attempting {
			if again, err := c.done(err, nil); !again {
				return v, err
			}
		}
		var ctx context.Context
		ctx, err = c.Attempt()
		if err != nil {
			return v, err
		}
		v, err = f(ctx)
		if err == nil && c.timed != nil && !c.KeepsNothing && outlives(v) {
			c.keep()
		}
	}
}

// outlives reports whether a result may go on using the context of its attempt.
func outlives[T any](v T) bool { return slices.ContainsFunc(valuesOf(v), stream.Outlives) }

// A retrier is a policy bound to one function. Nothing changes it, so calls may share it.
type retrier struct {
	Policy
	entry uintptr // of the function's code

	arguments replay.Need     // what the types of the function's arguments need
	results   stream.Lifetime // of the types of its results
}

var errNilFunc = errors.New("retry: the function is nil")

// mustBind binds p to f, and panics if either is invalid.
func mustBind[F any](f F, p Policy) *retrier {
	r := &retrier{Policy: p, entry: funcname.Entry(f)}
	if r.entry == 0 {
		panic(errNilFunc)
	}
	mustPass(p.validate())
	r.Name = cmp.Or(p.Name, funcname.Of(r.entry))
	t := reflect.TypeOf(f)
	r.arguments = replay.NeedOf(slices.Collect(t.Ins())[1:]...)
	r.results = stream.LifetimeOf(slices.Collect(t.Outs())...)
	return r
}

// begin is Begin for a policy that is known to be valid, and a context that is not done.
func (r *retrier) begin(ctx context.Context, c *Call) {
	c.start(ctx, &r.Policy)
	c.entry = r.entry
	c.expect(r.results)
}

package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/robustretry/retry"
)

// A broker is a client of some protocol that this library has never heard of.
type broker struct{ failures []error }

var (
	errNoLeader = errors.New("broker: no leader")
	errNoAck    = errors.New("broker: no acknowledgement")
)

func (b *broker) publish(context.Context, string) (err error) {
	if len(b.failures) > 0 {
		err, b.failures = b.failures[0], b.failures[1:]
	}
	return err
}

func publish(ctx context.Context, b *broker, policy *retry.Policy, message string) error {
	call, err := retry.Begin(ctx, policy)
	if err != nil {
		return err
	}
	defer call.Release()
	for {
		ctx, err := call.Attempt()
		if err != nil {
			return err
		}
		var inDoubt bool
		if inject := call.Fault("publish"); inject != nil { // only under retrytest
			inDoubt, err = inject(ctx, func(ctx context.Context) { _ = b.publish(ctx, message) })
		} else {
			err = b.publish(ctx, message)
			inDoubt = errors.Is(err, errNoAck)
		}
		if inDoubt {
			return call.Refuse(err, retry.Refusal{MayBeApplied: true, Detail: "the broker may have the message"})
		}
		if again, err := call.Done(err); !again {
			return err
		}
	}
}

func brokerPolicy() retry.Policy {
	policy := retry.Recommended()
	policy.Diagnose = func(err error) retry.Diagnosis {
		if errors.Is(err, errNoLeader) {
			return retry.Diagnosis{Kind: retry.KindTransient, NotApplied: true}
		}
		return retry.Diagnosis{}
	}
	return policy
}

// An adapter for a protocol of your own, which knows when a message may have arrived.
func ExampleCall() {
	policy := brokerPolicy()
	policy.BaseDelay, policy.Logger = time.Millisecond, slog.New(slog.DiscardHandler)

	fmt.Println(publish(context.Background(), &broker{[]error{errNoLeader}}, &policy, "hello"))
	err := publish(context.Background(), &broker{[]error{errNoAck}}, &policy, "hello")
	fmt.Println(err, "/", retry.Diagnose(err).Veto)
	// Output:
	// <nil>
	// broker: no acknowledgement / may_be_applied
}

func ExampleDiagnose() {
	err := fmt.Errorf("get: %w", retry.After(os.ErrDeadlineExceeded, 2*time.Second))
	fmt.Printf("%+v\n", retry.Diagnose(err))
	fmt.Printf("%+v\n", retry.Diagnose(retry.Permanent(err)))
	// Output:
	// {Kind:overloaded RetryAfter:2s NotApplied:false Veto:}
	// {Kind:overloaded RetryAfter:2s NotApplied:false Veto:permanent}
}

// A function of a shape that has no Middleware becomes a layer in one line.
func ExampleChain_anyShape() {
	type Transfer func(ctx context.Context, from, to string) error
	policy := retry.Recommended()
	layer := func(next Transfer) Transfer { return retry.WrapVoid2(next, policy) }

	transfer := retry.Chain(layer)(func(_ context.Context, from, to string) error {
		fmt.Println(from, "to", to)
		return nil
	})
	_ = transfer(context.Background(), "savings", "checking")
	// Output: savings to checking
}

// Package retry turns a function into the same function with retries.
//
// A [Policy] is a plain value that says when and how to try again, and [Wrap]
// returns a function of the same type that follows it:
//
//	price := retry.Wrap1(fetchPrice, retry.Recommended())
//
// [Recommended] is the policy to start from for remote calls. The zero Policy retries
// every error three times, after about 1, 2 and 4 seconds. Retry only what is
// harmless to repeat: an attempt that failed may still have been applied.
// Package retrytest shows whether your code is safe to retry.
//
// # Decorators
//
// Wrap once, in a constructor, and call the result from any goroutine. [Wrap],
// [Wrap1] and [Wrap2] take functions with no, one or two arguments after the
// context; [WrapVoid], [WrapVoid1] and [WrapVoid2] take those that return only an
// error; [WrapFunc] takes any other by reflection. [Do] and [DoVoid] make a
// single call. The command retrygen wraps a whole client.
//
// A retry gets the arguments that the first attempt got, readers included, or there
// is no retry. [Wrap1] has the rules.
//
// # Work that resumes
//
// [WrapReader] and [WrapSeq] carry on a download or a listing where it broke off,
// and [WrapBatch] sends again only the items that failed. Work of your own can say
// that it got somewhere with [Progress].
//
// # Rate limits
//
// [RateLimited] is the policy for a service with a quota. Its [Pacer] learns the rate from
// refusals, and gives the calls that share it evenly spaced turns.
//
// # Outlasting an outage
//
// [Forever] is the policy for a consumer or a watch that must not end. [Failover] moves
// to a standby, and remembers which functions are well.
//
// # Which errors are retried
//
// [Diagnose] says what a failure is, and [IsRetryable] accepts the kinds that may pass.
// Mark your own errors with [Permanent], [Retryable] and [After], or teach a policy a
// client's with [Policy.Diagnose]. [Policy.RetryIf] decides, but no policy retries a
// Permanent error. Build a [Classifier] of your own from [Is], [As], [Or], [And] and [Not].
//
// An error that is not retried comes back as it is. When the policy gives up on
// one that it would have retried, the caller gets an [*Error], in which
// [errors.Is] finds both the last failure and the reason. A call never begins a
// wait that would outlast the caller's deadline.
//
// # Staying safe under load
//
// Retries add load just when a server can least bear it. [Jitter] keeps clients
// from returning together. A [Budget], shared by all the calls to a dependency,
// stops retries while few calls succeed. To keep nested policies from
// multiplying attempts, the outer RetryIf must reject errors for which
// [IsExhausted] is true, as IsRetryable does.
//
// Across services, [Serving] keeps them from multiplying too.
//
// # Composing
//
// [Middleware] makes a policy a layer, and [Chain] stacks it with circuit
// breakers, rate limiters and the like from other libraries. [Hedge] answers
// slowness rather than failure. [Settings] reads a policy from a flag, the
// environment or a config file. [Call] is for an adapter that makes its own attempts.
//
// # Watching
//
// Each retry logs the warning "retrying", and giving up logs the error
// "giving up" unless the caller cancelled. The attributes are name, attempt,
// max_attempts (unless [Unlimited]), delay or reason, error and error_type. A failure that
// is not retried logs "not retrying" at level Debug, with [Event.Reason]. For
// metrics, set [Policy.Observer].
//
// # Testing
//
// Package retrytest puts faults into the calls that your code retries, and skips the waits.
// Time comes from package time, so [testing/synctest] is the fake clock. Set
// [Policy.Rand] or [NoJitter] for exact waits, or MaxAttempts to 1 for none.
package retry

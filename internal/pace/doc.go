// Package pace learns a rate limit from refusals, and spaces attempts to stay just under it.
//
// A [Pace] is the arithmetic. It takes the time as an argument, so a simulator can drive it on
// virtual time. A [Line] is a Pace on the real clock, with a queue for goroutines.
//
// To drive a Pace, keep a queue of the calls that want to make an attempt, first tries and
// retries alike. Whenever one joins, and again at the time that Due returns, do this:
//
//	for len(queue) > 0 && p.Due() <= now {
//		call := queue[0]
//		queue, call.turn = queue[1:], p.Take(now)
//		send(call)
//	}
//
// When a refusal comes back, call p.Refused(now, call.turn, hint). No other outcome is reported.
// A refusal may move Due later, and nothing moves it earlier while a call waits. A call with a
// deadline does not join if p.Forecast(now, len(queue)) is not before it.
//
// retry.Policy.Next decides as if there were no pacer. So a simulator gives each simulated
// process a zero Pace of its own if the policy's Pacer is not nil, and never uses that Pacer. For
// a refusal it asks Next of a copy of the policy that has no Budget, a Backoff of zero and
// NoJitter. The call joins the queue again after the wait that it gets, which is the hint. If that
// retry succeeds it earns by Budget.Deposit. A hint over MaxRetryAfter is given to Refused as zero.
package pace

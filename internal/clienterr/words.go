package clienterr

import (
	"reflect"
	"time"
)

// A Word is what a server's name for an error means. Among several the highest wins.
type Word uint8

// The meanings.
const (
	NoWord      Word = iota
	TooSlow          // the request's body did not come in time
	Overloaded       // the server has too much to do
	SlowDown         // the client is sending too much
	OutOfCredit      // a quota that no wait of ours would outlast
)

// wordFor is the one table of words. It has none that a program might well use for
// something else, such as "timeout", "unavailable" or "server_error".
func wordFor(code string) Word {
	switch code {
	case "RequestTimeout", "RequestTimeoutException": // AWS
		return TooSlow
	case "overloaded_error", // Anthropic
		"server_is_overloaded": // OpenAI
		return Overloaded
	case "Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestThrottledException",
		"EC2ThrottledException", "TooManyRequestsException", "ProvisionedThroughputExceededException", "SlowDown",
		"RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceededException",
		"TransactionInProgressException", "PriorRequestNotComplete", // aws-sdk-go-v2, aws/retry
		"SlowDownRead", "SlowDownWrite", // MinIO
		"rateLimitExceeded", "userRateLimitExceeded", // Google
		"rate_limit_exceeded", // OpenAI
		"rate_limit_error":    // Anthropic
		return SlowDown
	case "insufficient_quota", // OpenAI
		"dailyLimitExceeded": // Google
		return OutOfCredit
	}
	return NoWord
}

// maxItems is how many of an error's reasons or details are read. A server decides how many there are.
const maxItems = 64

// A wordShape is where a type keeps its server's name for the error.
type wordShape struct {
	fields         []path
	getters        []reflect.Value
	errors, reason path // a list, and the field of its items
}

func learnWords(t reflect.Type) (s wordShape) {
	code, _ := t.MethodByName("Code") // aws-sdk-go v1
	kind, _ := t.MethodByName("Type") // anthropic-sdk-go
	for _, m := range []reflect.Method{code, kind} {
		if returns(m, isString) {
			s.getters = append(s.getters, m.Func)
		}
	}
	t = indirect(t)
	s.fields = present(find(t, isString, "Code"), find(t, isString, "Type")) // minio-go, openai-go
	s.errors = find(t, func(list reflect.Type) bool {                        // googleapi
		if list.Kind() == reflect.Slice {
			s.reason = find(indirect(list.Elem()), isString, "Reason")
		}
		return s.reason != nil
	}, "Errors")
	return s
}

func (s *wordShape) read(err error) (w Word) {
	for _, p := range s.fields {
		w = max(w, wordFor(p.in(err).String()))
	}
	for _, getter := range s.getters {
		w = max(w, wordFor(ask(getter, err).String()))
	}
	if list := s.errors.in(err); list.IsValid() {
		for i := range min(list.Len(), maxItems) {
			w = max(w, wordFor(s.reason.from(list.Index(i)).String()))
		}
	}
	return w
}

// secondaryLimit corrects the report on go-github's error for a secondary rate limit. With no
// Retry-After GitHub asks for a minute, while go-github gives the reset of another quota.
func (r *Report) secondaryLimit() {
	fromServer := len(r.Header) > 0 // go-github also refuses calls itself, and then knows for how long
	if fromServer && len(r.Header["Retry-After"]) == 0 {
		r.Hint = time.Minute
	}
}

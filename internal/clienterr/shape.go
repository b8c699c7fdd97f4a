// Package clienterr reads what the errors of other people's clients say about
// themselves. It imports none of them, and goes by the shape of an error's type.
package clienterr

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/robustretry/retry/internal/response"
)

// A Shape is what reflection has learnt about one type of error: where it keeps
// each fact, if it has it.
type Shape struct {
	methods bool // it has one that a Report reads

	status     []path // any of these may be set
	header     []path
	sentHeader path // of the request
	attempts   path

	wait, waitSeconds path // a hint, as a Duration or in seconds
	reset, remaining  path // of a rate limit

	grpcStatus, grpcCode reflect.Value // methods
	rpc                  rpcShape
	words                wordShape

	replyCode path // of another protocol
	reply     func(code int64) Reply

	secondaryLimit bool // it is go-github's error for one
	retriesSpent   bool // it is AWS's error for a client that has used up its quota of retries
}

// ShapeOf returns nil for a type in which Read would find nothing, as most are. It is
// slow, so keep its result.
func ShapeOf(t reflect.Type) *Shape {
	s := learn(t)
	s.methods = slices.ContainsFunc(methods, t.Implements)
	if reflect.DeepEqual(s, new(Shape)) {
		return nil
	}
	return s
}

// learn holds the shapes that we know. Each names a client that has it.
func learn(t reflect.Type) *Shape {
	s := new(Shape)
	s.grpcStatus, s.grpcCode = grpcMethods(t)
	s.rpc, s.words = learnRPC(t), learnWords(t)
	t = indirect(t)
	if t.Kind() != reflect.Struct {
		return s
	}
	s.replyCode, s.reply = learnProtocol(t)
	s.secondaryLimit = t.Name() == "AbuseRateLimitError"
	s.retriesSpent = t.Name() == "QuotaExceededError" && strings.HasSuffix(t.PkgPath(), "/aws/ratelimit")

	s.status = present(
		find(t, isInteger, "StatusCode"),     // minio-go, openai-go, Azure
		find(t, isInteger, "HTTPStatusCode"), // Stripe
		find(t, isInteger, "HttpStatusCode"), // Twilio
		find(t, isInteger, "HTTPStatus"))
	s.header = present(find(t, isHeader, "Header"), find(t, isHeader, "Headers"))
	s.status = append(s.status, present(statusByCode(t, len(s.header) > 0))...)
	if len(s.status) > 0 {
		s.waitSeconds = find(t, isCount, "RetryAfter") // Telegram, InfluxDB
	}
	for _, field := range reflect.VisibleFields(t) {
		status, header := find(t, isInteger, field.Name, "StatusCode"), find(t, isHeader, field.Name, "Header")
		if status != nil && header != nil { // a response: go-github, x/oauth2, smithy-go
			s.status, s.header = append(s.status, status), append(s.header, header)
			s.sentHeader = find(t, isHeader, field.Name, "Request", "Header")
		}
		if wait := find(t, isInteger, field.Name, "Details", "RetryAfterSeconds"); wait != nil { // Kubernetes
			s.status, s.waitSeconds = append(s.status, find(t, isInteger, field.Name, "Code")), wait
		}
	}

	s.wait = find(t, is[time.Duration], "RetryAfter")                                                               // go-github, Slack
	s.reset, s.remaining = find(t, is[time.Time], "Rate", "Reset", "Time"), find(t, isInteger, "Rate", "Remaining") // go-github
	for _, name := range []string{"Attempt", "Attempts"} {                                                          // AWS
		if p := find(t, isInteger, name); p != nil {
			s.attempts = p
		}
	}
	return s
}

// statusByCode returns the field that holds an HTTP status in a type with an integer Code. A
// Code alone may be anything, since SMTP and AMQP use the same numbers.
func statusByCode(t reflect.Type, hasHeader bool) path {
	code := find(t, isInteger, "Code")
	if code == nil {
		return nil
	}
	if status := find(t, isInteger, "Status"); status != nil && !hasHeader {
		return status // Twilio, whose Code is a number of its own
	}
	beside := present(
		find(t, isString, "Status"),    // genai
		find(t, isText, "Body"),        // Consul
		find(t, isCount, "RetryAfter")) // Telegram
	if hasHeader || beside != nil { // googleapi
		return code
	}
	return nil
}

// A path leads from a struct to one of its fields, or to a field of that, through
// any pointers. It is nil if there is no such field.
type path []int

// find returns the path through the exported fields with the given names, if the
// last has a wanted type.
func find(t reflect.Type, wanted func(reflect.Type) bool, names ...string) (p path) {
	for _, name := range names {
		if t.Kind() != reflect.Struct {
			return nil
		}
		field, ok := t.FieldByName(name)
		if !ok || !field.IsExported() {
			return nil
		}
		p, t = append(p, field.Index...), indirect(field.Type)
	}
	if !wanted(t) {
		return nil
	}
	return p
}

// present returns the paths that exist.
func present(paths ...path) []path {
	return append([]path(nil), slices.DeleteFunc(paths, func(p path) bool { return p == nil })...) // nil if there are none
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func isInteger(t reflect.Type) bool { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Uint64 }
func isCount(t reflect.Type) bool   { return isInteger(t) && t.PkgPath() == "" } // so not a Duration
func isString(t reflect.Type) bool  { return t.Kind() == reflect.String }
func isText(t reflect.Type) bool    { return isString(t) || is[[]byte](t) }
func isHeader(t reflect.Type) bool  { return t.ConvertibleTo(headerType) }
func is[T any](t reflect.Type) bool { return t == reflect.TypeFor[T]() }

var headerType = reflect.TypeFor[response.Header]()

// in returns the field of err, or the zero Value if p or a pointer on the way is nil.
func (p path) in(err error) (v reflect.Value) {
	if p == nil {
		return v
	}
	return p.from(reflect.ValueOf(err))
}

func (p path) from(v reflect.Value) reflect.Value {
	v = reflect.Indirect(v)
	for _, i := range p {
		if !v.IsValid() {
			break
		}
		v = reflect.Indirect(v.Field(i))
	}
	return v
}

func (p path) integer(err error) int64 {
	v := p.in(err)
	switch {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	}
	return 0
}

func (p path) header(err error) (h response.Header) {
	switch v := p.in(err); {
	case v.CanAddr():
		// isHeader has shown that the two types are alike. Convert would check that again,
		// at a third of the cost of IsRetryable.
		return *(*response.Header)(v.Addr().UnsafePointer())
	case v.IsValid():
		h, _ = reflect.TypeAssert[response.Header](v.Convert(headerType))
	}
	return h
}

// isGetter reports whether m can be called with no arguments, for one result.
func isGetter(m reflect.Method) bool {
	return m.Func.IsValid() && m.Type.NumIn() == 1 && m.Type.NumOut() == 1
}

// returns reports whether m is a getter whose result has a wanted type.
func returns(m reflect.Method, wanted func(reflect.Type) bool) bool {
	return isGetter(m) && wanted(m.Type.Out(0))
}

func ask(getter reflect.Value, err error) reflect.Value { return call(getter, reflect.ValueOf(err)) }

func call(getter, receiver reflect.Value) reflect.Value {
	return getter.Call([]reflect.Value{receiver})[0]
}

// ignorePanic is deferred around calls of other people's methods. An error whose
// method panics says nothing.
func ignorePanic() { _ = recover() }

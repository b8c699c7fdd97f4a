package clienterr

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robustretry/retry/internal/response"
)

// An rpcShape is where a type other than grpc-go's keeps gRPC's codes and details.
type rpcShape struct {
	code    reflect.Value // a method: Connect's returns a number, and Twirp's a name
	meta    path          // Connect's headers
	details reflect.Value // a method that returns Connect's list, or gax's struct
	delay   path          // in gax's struct
	json    path          // a list of details as JSON decodes them: genai, googleapi
}

type (
	twirpError interface {
		Msg() string
		Meta(key string) string
	}
	connectDetail interface {
		Type() string
		Bytes() []byte
	}
)

func learnRPC(t reflect.Type) (s rpcShape) {
	code, _ := t.MethodByName("Code")
	meta, _ := t.MethodByName("Meta")
	details, _ := t.MethodByName("Details")
	switch {
	case returns(code, isString) && t.Implements(reflect.TypeFor[twirpError]()):
		s.code = code.Func
	case returns(code, isUint32) && returns(meta, isHeader) && returns(details, isConnectDetails):
		s.code, s.details, s.meta = code.Func, details.Func, headerField(indirect(t))
	case isGetter(details):
		s.delay = find(details.Type.Out(0), isDurationMessage, "RetryInfo", "RetryDelay")
		if s.delay != nil {
			s.details = details.Func
		}
	}
	s.json = find(indirect(t), func(t reflect.Type) bool { return is[[]any](t) || is[[]map[string]any](t) }, "Details")
	return s
}

func isUint32(t reflect.Type) bool { return t.Kind() == reflect.Uint32 }

func isConnectDetails(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Implements(reflect.TypeFor[connectDetail]())
}

type durationMessage interface{ AsDuration() time.Duration }

func isDurationMessage(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[durationMessage]())
}

// headerField finds the field behind Connect's method Meta. That method writes to an
// error that has no headers, which is a data race if goroutines share the error.
func headerField(t reflect.Type) path {
	if t.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(t) {
			if isHeader(field.Type) {
				return field.Index
			}
		}
	}
	return nil
}

func (r *Report) readRPC(s *rpcShape, err error) {
	if s.code.IsValid() {
		if code := ask(s.code, err); code.CanUint() {
			r.readConnect(Code(code.Uint()), s.meta.header(err))
		} else {
			r.readTwirp(code.String(), err.(twirpError))
		}
	}
	if s.details.IsValid() {
		r.readDetails(s, ask(s.details, err))
	}
	if list := s.json.in(err); list.IsValid() {
		for i := range min(list.Len(), maxItems) {
			detail, _ := reflect.TypeAssert[map[string]any](list.Index(i))
			r.Hint = max(r.Hint, delayInJSON(detail))
		}
	}
}

func (r *Report) readConnect(code Code, meta response.Header) {
	r.GRPC.Code, r.Header, r.Carried = code, meta, true
	// gRPC's proposal A6: a pushback that is negative or unreadable asks for no retry.
	if pushback := meta["Grpc-Retry-Pushback-Ms"]; len(pushback) > 0 {
		ms, err := strconv.ParseUint(pushback[0], 10, 31)
		if err == nil {
			r.Hint = time.Duration(ms) * time.Millisecond
		}
		r.Stop = err != nil
	}
}

func (r *Report) readTwirp(name string, err twirpError) {
	if err.Meta("http_error_from_intermediary") == "true" { // the code is only Twirp's guess from this status
		status, _ := strconv.Atoi(err.Meta("status_code"))
		r.setStatus(status)
		return
	}
	switch name { // where Twirp's names are not gRPC's
	case "canceled":
		name = "cancelled"
	case "malformed":
		name = "invalid_argument"
	case "bad_route":
		name = "unimplemented"
	}
	code := slices.IndexFunc(codeNames[:], func(known string) bool { return strings.EqualFold(known, name) })
	r.GRPC.Code, r.Carried = Code(max(code, 0)), true
}

const (
	retryInfoName = "google.rpc.RetryInfo"
	longestDelay  = math.MaxInt32 * time.Second
)

// readDetails finds the RetryInfo in the result of a method Details.
func (r *Report) readDetails(s *rpcShape, details reflect.Value) {
	if s.delay != nil {
		if v := s.delay.from(details); v.CanAddr() {
			r.Hint = max(r.Hint, min(v.Addr().Interface().(durationMessage).AsDuration(), longestDelay))
		}
		return
	}
	for i := range min(details.Len(), maxItems) {
		if detail := details.Index(i).Interface().(connectDetail); detail.Type() == retryInfoName {
			r.Hint, r.GRPC.HasRetryInfo = max(r.Hint, decodeRetryInfo(detail.Bytes())), true
		}
	}
}

// delayInJSON reads {"@type": "…/google.rpc.RetryInfo", "retryDelay": "1.5s"}. Anything else gives zero.
func delayInJSON(detail map[string]any) time.Duration {
	name, _ := detail["@type"].(string)
	text, _ := detail["retryDelay"].(string)
	number, inSeconds := strings.CutSuffix(text, "s")
	seconds, err := strconv.ParseFloat(number, 64)
	if err == nil && inSeconds && seconds > 0 && strings.HasSuffix(name, "/"+retryInfoName) {
		return time.Duration(min(seconds, longestDelay.Seconds()) * float64(time.Second))
	}
	return 0
}

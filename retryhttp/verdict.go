package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/internal/neterr"
)

// A verdict is what a Transport made of a response that it returned with a nil
// error. Check reads it, and so does the request that follows a redirect.
type verdict struct {
	gaveUp    *retry.Error // without its Err; nil if the Transport did not give up
	permanent bool         // sending the caller's request afresh is not safe

	// For the request that follows a redirect:
	delivered bool   // an earlier attempt of this write may have been applied
	key       string // the key, if it was the Transport's own
}

// err returns status with the marks that the verdict calls for.
func (v verdict) err(status *StatusError) error {
	var err error = status
	if v.gaveUp != nil {
		gaveUp := *v.gaveUp
		gaveUp.Err = status
		err = &gaveUp
	}
	if v.permanent {
		return retry.Permanent(appliedError{err})
	}
	return err
}

// An appliedError is the failure of a request that may have been applied.
type appliedError struct{ error }

func (e appliedError) Unwrap() error    { return e.error }
func (appliedError) MayBeApplied() bool { return true }

// unsafeToRepeat marks err as permanent, and says so in words too, because the
// words are all that outlasts an http.Client's Timeout.
func unsafeToRepeat(err error) error {
	return retry.Permanent(appliedError{fmt.Errorf("%w (%s)", err, neterr.MayBeApplied)})
}

// attach puts v in resp's Request and in its Body, so that it outlasts a RoundTripper
// that keeps either. A response has no field for it, and a header would reach the
// clients of a proxy. req is the request that was sent.
func (v verdict) attach(resp *http.Response, req *http.Request) {
	if v == (verdict{}) {
		return
	}
	req = cmp.Or(resp.Request, req)
	ctx := &judgedContext{Context: req.Context(), verdict: v, status: resp.StatusCode}
	ctx.req = req.WithContext(ctx)
	resp.Request = ctx.req
	if _, upgraded := resp.Body.(io.Writer); !upgraded || resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = &judgedBody{resp.Body, v}
	}
}

// verdictOn returns resp's verdict, or the zero verdict if it has none.
func verdictOn(resp *http.Response) verdict {
	if ctx := judgedContextOf(resp.Request); ctx != nil && ctx.status == resp.StatusCode {
		return ctx.verdict
	}
	search := bodySearch{steps: 1000}
	if body := search.in(reflect.ValueOf(resp.Body)); body != nil {
		return body.verdict
	}
	return verdict{}
}

// A judgedContext is the context of a response's Request. It names that request and
// the status, so that a later request that reuses the context does not inherit the verdict.
type judgedContext struct {
	context.Context
	verdict verdict
	req     *http.Request
	status  int
}

// judgedContextOf returns nil unless attach made req.
func judgedContextOf(req *http.Request) *judgedContext {
	if req == nil {
		return nil
	}
	if ctx, ok := req.Context().(*judgedContext); ok && ctx.req == req {
		return ctx
	}
	return nil
}

// A judgedBody is a response's body with the verdict on that response.
type judgedBody struct {
	io.ReadCloser
	verdict verdict
}

// withoutVerdict returns body as it was before attach.
func withoutVerdict(body io.ReadCloser) io.ReadCloser {
	if judged, ok := body.(*judgedBody); ok {
		return withoutVerdict(judged.ReadCloser)
	}
	return body
}

// A bodySearch looks for a judgedBody inside the wrappers around it. Readers have no
// Unwrap method, so it follows the fields that hold a reader or a closer, and reads no others.
type bodySearch struct {
	steps int // that are left; wrappers may form a cycle
}

func (s *bodySearch) in(v reflect.Value) (found *judgedBody) {
	s.steps--
	if s.steps < 0 {
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.Type() == reflect.TypeFor[*judgedBody]() {
			return (*judgedBody)(v.UnsafePointer()) // Interface would refuse an unexported field
		}
		return s.in(v.Elem())
	case reflect.Struct:
		for i := 0; i < v.NumField() && found == nil; i++ {
			if field := v.Field(i); mayHoldBody(v.Type(), field.Type()) {
				found = s.in(field)
			}
		}
	case reflect.Slice:
		for i := 0; v.Type().Elem().Kind() == reflect.Interface && i < v.Len() && found == nil; i++ {
			found = s.in(v.Index(i))
		}
	}
	return found
}

// mayHoldBody reports whether a field of a wrapper may hold the body that it wraps.
func mayHoldBody(wrapper, field reflect.Type) bool {
	if strings.HasPrefix(wrapper.PkgPath(), "net/http") {
		// Its other readers lead to the connection, which other goroutines are using.
		return field == reflect.TypeFor[io.ReadCloser]()
	}
	return field.Kind() == reflect.Struct || field.Implements(reflect.TypeFor[io.Reader]()) ||
		field == reflect.TypeFor[io.Closer]() || field == reflect.TypeFor[[]io.Reader]()
}

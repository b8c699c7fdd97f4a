package hook

import (
	"context"
	"io"
)

// A Fault is what happens at a point in place of the usual.
type Fault struct {
	Err  error // what the caller sees
	Left bool  // as far as the caller can tell, the request may have arrived
	Runs bool  // the request is applied at once, and its reply is lost

	// Later, if not nil, takes the request, to apply it after the caller has moved on.
	Later func(send func())
}

// Inject calls send now, later or never, as f says, and returns what the caller sees.
func (f *Fault) Inject(ctx context.Context, send func(context.Context)) error {
	if f.Later != nil {
		// The request has left, so neither the end of its attempt nor another fault can stop it.
		ctx := context.WithValue(context.WithoutCancel(ctx), key{}, nil)
		f.Later(func() { loseReply(ctx, send) })
	}
	return f.InjectNow(ctx, send)
}

// InjectNow is Inject for a point that has no late fault. It does not keep send, which
// may therefore stay on the stack.
func (f *Fault) InjectNow(ctx context.Context, send func(context.Context)) error {
	if f.Runs {
		loseReply(ctx, send)
	}
	return f.Err
}

// loseReply ends the context of send, which frees the rows or the body that nobody will read.
func loseReply(ctx context.Context, send func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	send(ctx)
}

// Cut returns a body that fails with f.Err after its first byte, or in place of its end if it is empty.
func (f *Fault) Cut(body io.ReadCloser) io.ReadCloser { return &cutBody{ReadCloser: body, err: f.Err} }

type cutBody struct {
	io.ReadCloser
	err error
	cut bool
}

func (b *cutBody) Read(p []byte) (int, error) {
	if b.cut {
		return 0, b.err
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), 1)])
	b.cut = n > 0 || err != nil
	return n, nil
}

package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/robustretry/retry"
)

type region struct {
	name string
	down bool
}

func (r region) Get(_ context.Context, key string) (string, error) {
	if r.down {
		return "", syscall.ECONNREFUSED
	}
	return key + " from " + r.name, nil
}

func ExampleFailover1() {
	primary, standby := region{"east", true}, region{"west", false}

	get := retry.Failover1(retry.Recommended(), primary.Get, standby.Get)

	fmt.Println(get(context.Background(), "tea"))
	// Output: tea from west <nil>
}

func ExampleForever() {
	ctx := context.Background()
	ends := []error{io.EOF, errors.New("the subscription was revoked")}
	consume := func(context.Context) (err error) {
		err, ends = ends[0], ends[1:]
		return err
	}

	err := retry.DoVoid(ctx, retry.Forever(), consume)

	fmt.Println(err)
	// Output: the subscription was revoked
}

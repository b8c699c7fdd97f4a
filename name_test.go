package retry_test

import (
	"testing"

	"github.com/robustretry/retry"
)

type client struct{}

func (*client) Charge(ctxT) (int, error) { return 0, errFlaky }
func (client) Refund(ctxT, int) error    { return errFlaky }

func TestDefaultNameIsTheFunctions(t *testing.T) {
	name := func(_ int, err error) string { return gaveUp(t, err).Name }
	ctx, c := t.Context(), &client{}
	equal(t, "Wrap", name(retry.Wrap(c.Charge, instant())(ctx)), "retry_test.(*client).Charge")
	equal(t, "Do", name(retry.Do(ctx, instant(), c.Charge)), "retry_test.(*client).Charge")
	equal(t, "WrapFunc", name(retry.WrapFunc(fail, instant())(ctx)), "retry_test.fail")
	equal(t, "WrapVoid1", name(0, retry.WrapVoid1(c.Refund, instant())(ctx, 1)), "retry_test.client.Refund")

	p := instant()
	p.Name = "mine"
	equal(t, "a given name", name(retry.Wrap(fail, p)(ctx)), "mine")
}

func TestNamesLoseTheirImportPath(t *testing.T) {
	for symbol, want := range map[string]string{
		"example.com/billing.(*Client).Charge-fm":    "billing.(*Client).Charge",
		"example.com/billing/v2.(*Client).Charge-fm": "billing.(*Client).Charge",
		"example.com/api/core/v1.Get":                "v1.Get", // no module ends in v1, so it is a package's name
		"gopkg.in/yaml%2ev3.Load":                    "yaml.Load",
		"example.com/cache.Get[...]":                 "cache.Get[...]",
		"main.main.func1":                            "main.main.func1",
	} {
		equal(t, symbol, retry.ShortName(symbol), want)
	}
}

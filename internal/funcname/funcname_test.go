package funcname

import "testing"

func TestNamesLoseTheirImportPath(t *testing.T) {
	for symbol, want := range map[string]string{
		"example.com/billing.(*Client).Charge-fm":    "billing.(*Client).Charge",
		"example.com/billing/v2.(*Client).Charge-fm": "billing.(*Client).Charge",
		"example.com/api/core/v1.Get":                "v1.Get", // no module ends in v1, so it is a package's name
		"gopkg.in/yaml%2ev3.Load":                    "yaml.Load",
		"example.com/cache.Get[...]":                 "cache.Get[...]",
		"main.main.func1":                            "main.main.func1",
	} {
		if got := shortName(symbol); got != want {
			t.Errorf("%s: got %s, want %s", symbol, got, want)
		}
	}
}

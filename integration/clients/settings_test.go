package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/robustretry/retry"
)

type config struct {
	Retry retry.Settings `env:"RETRY"`
}

func fromViper(format string) func(string, *config) error {
	return func(text string, c *config) error {
		v := viper.New()
		v.SetConfigType(format)
		if err := v.ReadConfig(strings.NewReader(text)); err != nil {
			return err
		}
		return v.Unmarshal(c)
	}
}

var loaders = map[string]func(text string, c *config) error{
	"yaml":       func(text string, c *config) error { return yaml.Unmarshal([]byte(text), c) },
	"viper yaml": fromViper("yaml"),
	"viper json": fromViper("json"),
	"viper toml": fromViper("toml"),
	"env": func(text string, c *config) error {
		return env.ParseWithOptions(c, env.Options{Environment: map[string]string{"RETRY": text}})
	},
}

func TestSettingsThroughRealLoaders(t *testing.T) {
	const read, unchanged = "attempts=5 base=200ms max=10s multiplier=1.5 ", "attempts=4 base=1s "
	type row struct{ loaders, text, want string }
	for _, c := range []row{
		{"yaml", "retry: attempts=5, base=200ms, multiplier=1.5", read},
		{"yaml", "retry:\n  Attempts: 5\n  base: 200 ms\n  multiplier: 1.5\n", read},
		{"yaml", "retry: |\n  attempts=5 # a, b\n  base=200ms\n  multiplier=1.5\n", read},
		{"yaml", "other: 1", unchanged},
		{"yaml", "retry:", unchanged},
		{"yaml", "retry: {}", unchanged},
		{"yaml", "retry: {atempts: 5}", `unknown key "atempts"`},
		{"yaml", "retry: {base: 200}", `base is "200" (the unit is missing)`},
		{"yaml", "retry: {base: 1s, base: 2s}", `"base" already defined`},
		{"yaml", "retry: base=1s, base=2s", "base is repeated"},
		{"yaml", "retry: multiplier=1,5", "write decimals with a point"},
		{"json", `{"retry": {"attempts": 5, "base": "200ms", "multiplier": 1.5, "budget": "adaptive", "burst": 1000000}}`, read},
		{"toml", "[retry]\nattempts = 5\nbase = '200ms'\nmultiplier = 1.5", read},
		{"env", "attempts=5,base=200ms,multiplier=1.5", read},
		{"env", "", unchanged},
		{"env", "base=200", `base is "200" (the unit is missing)`},
	} {
		for name, load := range loaders {
			if !strings.HasSuffix(name, c.loaders) {
				continue
			}
			var loaded config
			var p retry.Policy
			err := load(c.text, &loaded)
			if err == nil {
				p, err = loaded.Retry.Apply(p)
			}
			got := p.String()
			if err != nil {
				got = fmt.Sprint(err)
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("%s: %q gives %s, want %s", name, c.text, got, c.want)
			}
		}
	}
}

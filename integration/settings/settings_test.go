package settings_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/caarlos0/env/v11"
	gotoml "github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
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
	"yaml":            func(text string, c *config) error { return yaml.Unmarshal([]byte(text), c) },
	"viper yaml":      fromViper("yaml"),
	"viper json":      fromViper("json"),
	"viper toml":      fromViper("toml"),
	"BurntSushi toml": func(text string, c *config) error { return toml.Unmarshal([]byte(text), c) },
	"pelletier toml":  func(text string, c *config) error { return gotoml.Unmarshal([]byte(text), c) },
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
		{"yaml", "retry: {budget: off, timeout: false}", unchanged},
		{"yaml", "retry:\n- attempts=5\n- base: 200ms\n- multiplier=1.5", read},
		{"yaml", "retry: {atempts: 5}", `unknown key "atempts"`},
		{"yaml", "retry: {base: 200}", `base is "200" (the unit is missing)`},
		{"yaml", "retry: {base: 1s, base: 2s}", `"base" already defined`},
		{"yaml", "retry: base=1s, base=2s", "base is repeated"},
		{"yaml", "retry: multiplier=1,5", "write decimals with a point"},
		{"json", `{"retry": {"attempts": 5, "base": "200ms", "multiplier": 1.5, "budget": "adaptive", "burst": 1000000}}`, read},
		{"toml", "[retry]\nattempts = 5\nbase = '200ms'\nmultiplier = 1.5", read},
		{"toml", "retry = 'attempts=5, base=200ms, multiplier=1.5'", read},
		{"BurntSushi toml", "retry = {attempts = 5, base = '200ms', multiplier = 1.5}", read},
		{"viper toml", "retry = {attempts = 5, base = '200ms', multiplier = 1.5}", read},
		{"pelletier toml", "retry = {attempts = 5}", "cannot decode TOML inline table"}, // the manual says so
		{"toml", "retry.attempts = 5\nretry.base = '200ms'\nretry.multiplier = 1.5", read},
		{"toml", "[retry]", unchanged},
		{"toml", "[retry]\nbudget = false\nmax_attempts = 4", unchanged},
		{"toml", "[retry]\nbase = 200", `base is "200" (the unit is missing)`},
		{"toml", "[retry]\natempts = 5", `unknown key "atempts"`},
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

func TestSettingsAsAPflagValue(t *testing.T) {
	var s retry.Settings
	flags := pflag.NewFlagSet("app", pflag.ContinueOnError)
	flags.VarP(&s, "retry", "r", "the retry policy")
	if err := flags.Parse([]string{"--retry=attempts=5,base=1s", "-r", "base=200ms"}); err != nil || s.String() != "attempts=5 base=200ms" {
		t.Errorf("got %q, %v", s, err)
	}
	if usage := flags.FlagUsages(); !strings.Contains(usage, "--retry policy") || strings.Contains(usage, "default") {
		t.Errorf("the usage is %q", usage)
	}

	v := viper.New()
	var c config
	if err := errors.Join(v.BindPFlags(flags), v.Unmarshal(&c)); err != nil || c.Retry.String() != s.String() {
		t.Errorf("through viper: got %q, %v", c.Retry, err)
	}
}

// The manual says to call BindEnv, because Unmarshal asks only for the keys that viper knows.
func TestViperReadsTheEnvironmentOnlyForABoundKey(t *testing.T) {
	t.Setenv("RETRY", "attempts=5,base=200ms")
	v := viper.New()
	v.AutomaticEnv()
	var c config
	if err := v.Unmarshal(&c); err != nil || c.Retry != nil {
		t.Errorf("with AutomaticEnv alone: got %q, %v", c.Retry, err)
	}
	if err := errors.Join(v.BindEnv("retry"), v.Unmarshal(&c)); err != nil || c.Retry.String() != "attempts=5 base=200ms" {
		t.Errorf("with BindEnv: got %q, %v", c.Retry, err)
	}
}

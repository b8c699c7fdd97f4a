package retry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/robustretry/retry/internal/policytext"
)

// Settings is policy text (see [ParsePolicy]) as a value, for a field of a config
// struct or a flag. Its zero value changes nothing.
//
// It works with [flag.Var], pflag, environment loaders, JSON, YAML, TOML and viper. In a
// file it is either the one string or a mapping of the same keys:
//
//	retry: attempts=5 base=200ms
//	retry: {attempts: 5, base: 200ms}
//
// A mistake is an error from the loader or, with viper and go-toml, from Apply.
//
// It is a slice only because viper fills no other kind of type from both forms.
// Use its methods, and leave its elements alone.
//
// Some loaders have limits of their own:
//
//   - To set the policy from the environment with viper, call BindEnv("retry"). AutomaticEnv is not
//     enough, because Unmarshal drops a variable whose key viper has not heard of.
//   - viper merges repeated keys before Settings sees them.
//   - viper, and pelletier/go-toml for a table, report no mistakes themselves. The error comes from
//     Apply.
//   - pelletier/go-toml takes a string, a [retry] table or dotted keys, and refuses an inline
//     table. BurntSushi/toml takes all four.
type Settings []any

// Apply returns base with the fields that s names overridden. With an error, which
// names each key at fault, it returns base unchanged.
//
// Unlike ParsePolicy it keeps base's Budget, tokens and all, if s describes the
// same one. So to reload a policy, apply s to the defaults with Budget set to the
// current one, and a reload during an outage refills nothing. Likewise it keeps
// base's Pacer, and the rate that it has learnt, unless s says pace=none.
func (s Settings) Apply(base Policy) (Policy, error) {
	t, err := s.split()
	if err != nil {
		return base, err
	}
	p, err := applyText(t, base)
	if p.Budget.sameKind(base.Budget) {
		p.Budget = base.Budget
	}
	if p.Pacer != nil && base.Pacer != nil {
		p.Pacer = base.Pacer
	}
	return p, err
}

// Set adds text to s, for [flag.Var]. A key that s already has is overridden, so a
// flag may be repeated, or follow a config file.
func (s *Settings) Set(text string) error {
	earlier, errEarlier := s.split()
	later, err := policytext.Split(text)
	if err := cmp.Or(err, errEarlier); err != nil {
		return err
	}
	earlier.Stray = cmp.Or(later.Stray, earlier.Stray)
	earlier.Pairs = slices.DeleteFunc(earlier.Pairs, func(old policytext.Pair) bool {
		return slices.ContainsFunc(later.Pairs, func(p policytext.Pair) bool {
			return fieldOf(p) == fieldOf(old) || p.Key == "budget" && policytext.IsNone(p.Value) && old.Key == "burst"
		})
	})
	earlier.Pairs = append(earlier.Pairs, later.Pairs...)
	return s.replace(Settings{earlier})
}

// String returns s as policy text.
func (s Settings) String() string {
	t, _ := s.split()
	return t.String()
}

// Type returns "policy", the word by which pflag's usage text calls the value.
func (s Settings) Type() string { return "policy" }

// MarshalText returns s as policy text.
func (s Settings) MarshalText() ([]byte, error) {
	_, err := s.Apply(Policy{})
	return []byte(s.String()), err
}

// UnmarshalText replaces s with policy text.
func (s *Settings) UnmarshalText(text []byte) error { return s.replace(Settings{string(text)}) }

// maxJSON leaves room for indentation and escapes around the longest policy text.
const maxJSON = 8 * policytext.MaxSize

// UnmarshalJSON replaces s with a string of policy text or an object of its keys.
func (s *Settings) UnmarshalJSON(data []byte) error {
	if len(data) > maxJSON {
		return policytext.TooLong(len(data))
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil || value == nil {
		return err
	}
	if _, isObject := value.(map[string]any); !isObject {
		return s.replace(Settings{value})
	}
	// An object is read again by tokens, because a map hides a repeated key.
	var t policytext.Text
	tokens := json.NewDecoder(bytes.NewReader(data))
	_, _ = tokens.Token() // no token can fail, since data is valid
	for tokens.More() {
		key, _ := tokens.Token()
		var member any
		_ = tokens.Decode(&member)
		t.Pairs = append(t.Pairs, pairOf(key, member))
	}
	return s.replace(Settings{t})
}

// UnmarshalYAML replaces s with a string of policy text or a mapping of its keys.
// The common YAML libraries all call a method of this form.
func (s *Settings) UnmarshalYAML(unmarshal func(any) error) error {
	var value any
	if err := unmarshal(&value); err != nil || value == nil {
		return err
	}
	return s.replace(Settings{value})
}

// UnmarshalTOML replaces s with a string of policy text or a table of its keys.
// github.com/BurntSushi/toml calls it.
func (s *Settings) UnmarshalTOML(value any) error { return s.replace(Settings{value}) }

// replace sets s to the text of loaded, if that is valid.
func (s *Settings) replace(loaded Settings) error {
	if list, ok := loaded[0].([]any); ok { // of pairs, which viper takes too
		loaded = list
	}
	text, err := loaded.MarshalText()
	if err != nil {
		return err
	}
	*s = nil
	if len(text) > 0 {
		*s = Settings{string(text)}
	}
	return nil
}

// split returns the pairs of all the elements.
func (s Settings) split() (policytext.Text, error) {
	var pieces []string
	var pairs []policytext.Pair
	for _, element := range s {
		mapping := reflect.ValueOf(element)
		if t, ok := element.(policytext.Text); ok {
			pieces = append(pieces, t.Stray)
			pairs = append(pairs, t.Pairs...)
		} else if mapping.Kind() == reflect.Map {
			for key, value := range mapping.Seq2() {
				pairs = append(pairs, pairOf(key.Interface(), value.Interface()))
			}
			slices.SortFunc(pairs, func(a, b policytext.Pair) int { return strings.Compare(a.Key, b.Key) })
		} else {
			pieces = append(pieces, fmt.Sprint(element))
		}
	}
	t, err := policytext.Split(strings.Join(pieces, ",")) // viper has cut the text at its commas
	t.Pairs = append(t.Pairs, pairs...)
	if size := len(t.String()); size > policytext.MaxSize { // or each of a huge mapping's keys would be named
		return policytext.Text{}, policytext.TooLong(size)
	}
	return t, err
}

// pairOf returns an entry of a mapping, whose value may be of any type.
func pairOf(key, value any) policytext.Pair {
	text := fmt.Sprint(value)
	switch v := value.(type) {
	case nil:
		text = ""
	case float64:
		text = strconv.FormatFloat(v, 'f', -1, 64)
	}
	clean := func(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), " ") }
	return policytext.Pair{Key: clean(fmt.Sprint(key)), Value: clean(text)}
}

package options

import (
	"fmt"
	"strings"
)

const (
	separators = ":, \t\r\n"
	quotes     = `"'`
)

// FromEnvironment returns the defaults, overridden by ASAN_OPTIONS and then by HSASAN_OPTIONS.
func FromEnvironment(getenv func(string) string) (Options, error) {
	o := Default()
	o.borrow(getenv(ASanVariable))
	if err := o.Parse(getenv(Variable)); err != nil {
		return o, fmt.Errorf("%s: %w", Variable, err)
	}
	return o, nil
}

// borrow takes what it can from ASAN_OPTIONS. That variable is ASan's, and a value that is
// wrong for us, such as exitcode=0, may be right for it.
func (o *Options) borrow(text string) {
	settings, _ := split(text)
	for _, s := range settings {
		if option, err := o.Lookup(s.key); err == nil && option.FromASan {
			_ = option.Value.Set(s.value)
		}
	}
}

// Parse applies key=value settings, separated by colons, commas or white space.
func (o *Options) Parse(text string) error {
	settings, err := split(text)
	if err != nil {
		return err
	}
	for _, s := range settings {
		if err := o.apply(s); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) apply(s setting) error {
	option, err := o.Lookup(s.key)
	switch {
	case err != nil && !s.assigned && s.after != "":
		return fmt.Errorf("%w (if it is part of the value of %s, quote that value)", err, s.after)
	case err != nil:
		return err
	case !s.assigned && option.IsToggle() && strings.HasPrefix(s.key, "--"):
		s.value = "1" // a flag, pasted from a command line
	case !s.assigned:
		return fmt.Errorf("%s has no value: write %s=VALUE, where VALUE is %s", s.key, option.Key, option.Value.Accepts())
	}
	if err := option.Value.Set(s.value); err != nil {
		return fmt.Errorf("bad value %q for %s: %w", s.value, option.Key, err)
	}
	return nil
}

// UnknownError is a key that names no option.
type UnknownError struct{ Key, Nearest string }

func (e *UnknownError) Error() string {
	return fmt.Sprintf("unknown option %.80q; the nearest is %s", e.Key, e.Nearest)
}

// Lookup finds an option by its key or its flag's name, in either case.
func (o *Options) Lookup(key string) (Option, error) {
	wanted := strings.ReplaceAll(strings.ToLower(strings.TrimLeft(key, "-")), "-", "_")
	var keys []string
	for _, option := range o.All() {
		if option.Key == wanted {
			return option, nil
		}
		keys = append(keys, option.Key)
	}
	return Option{}, &UnknownError{Key: key, Nearest: Nearest(wanted, keys)}
}

// All lists the options of every group.
func (o *Options) All() []Option {
	var all []Option
	for _, group := range o.Table() {
		all = append(all, group.Options...)
	}
	return all
}

// Setting returns the key=value text that gives the option its current value.
func (o Option) Setting() string { return o.Key + "=" + quote(o.Value.String()) }

func quote(value string) string {
	if value != "" && !strings.ContainsAny(value, separators+quotes) {
		return value
	}
	return "'" + strings.ReplaceAll(value, "'", `'"'"'`) + "'"
}

type setting struct {
	key, value string
	assigned   bool
	after      string // the key before this one
}

// split cuts text into settings. With an error it returns those before the fault.
func split(text string) ([]setting, error) {
	var settings []setting
	text, previous := strings.TrimPrefix(text, "\ufeff"), ""
	for {
		if text = strings.TrimLeft(text, separators); text == "" {
			return settings, nil
		}
		s := setting{after: previous}
		s.key, text = cutBefore(text, separators+"=")
		if rest, is := strings.CutPrefix(strings.TrimLeft(text, " \t"), "="); is {
			// "key = value" is one setting, but "log_path= color=never" is two.
			if text[0] != '=' {
				rest = strings.TrimLeft(rest, " \t")
			}
			s.assigned = true
			var closed bool
			if s.value, text, closed = cutValue(rest); !closed {
				return settings, fmt.Errorf("the value of %.80s has no closing quote", s.key)
			}
		}
		settings, previous = append(settings, s), s.key
	}
}

// cutValue reads a bare value, or quoted pieces that join as they do in a shell.
func cutValue(text string) (value, rest string, closed bool) {
	if !startsQuoted(text) {
		value, rest = cutBefore(text, separators)
		return value, rest, true
	}
	var joined strings.Builder
	for startsQuoted(text) {
		var piece string
		if piece, text, closed = strings.Cut(text[1:], text[:1]); !closed {
			return "", "", false
		}
		joined.WriteString(piece)
	}
	return joined.String(), text, true
}

func startsQuoted(text string) bool { return text != "" && strings.Contains(quotes, text[:1]) }

func cutBefore(text, stops string) (before, rest string) {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

package options

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Value is the field that an option sets.
type Value interface {
	// Set parses text. Its error says what would have been valid.
	Set(text string) error
	// String gives the current value as Set reads it.
	String() string
	// Accepts describes the valid values, for help.
	Accepts() string
}

// IsToggle reports whether the option is on or off, so that its flag needs no value.
func (o Option) IsToggle() bool {
	_, is := o.Value.(toggle)
	return is
}

type toggle struct {
	field *bool
	then  func() // called after each setting; may be nil
}

func parseToggle(text string) (on, ok bool) {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true, true
	case "0", "false", "no", "off":
		return false, true
	}
	return false, false
}

func (t toggle) Set(text string) error {
	on, ok := parseToggle(text)
	if !ok {
		return fmt.Errorf("want %s", t.Accepts())
	}
	*t.field = on
	if t.then != nil {
		t.then()
	}
	return nil
}

func (t toggle) String() string {
	if *t.field {
		return "1"
	}
	return "0"
}

func (toggle) Accepts() string { return "0 or 1" }

type number struct {
	field       *int
	least, most int
	powerOfTwo  bool
}

func (n number) Set(text string) error {
	digits, base := text, 10
	if hex, is := strings.CutPrefix(strings.ToLower(text), "0x"); is {
		digits, base = hex, 16
	}
	value, err := strconv.ParseInt(digits, base, 64)
	if err != nil {
		return fmt.Errorf("want a whole number (%s)", n.Accepts())
	}
	if valid := n.nearest(int(value)); valid != int(value) {
		return fmt.Errorf("want %s; the nearest is %d", n.Accepts(), valid)
	}
	*n.field = int(value)
	return nil
}

func (n number) nearest(value int) int {
	value = min(max(value, n.least), n.most)
	if !n.powerOfTwo {
		return value
	}
	below := 1 << (bits.Len(uint(value)) - 1)
	if value-below < 2*below-value {
		return below
	}
	return 2 * below
}

func (n number) String() string { return strconv.Itoa(*n.field) }

func (n number) Accepts() string {
	if n.powerOfTwo {
		return fmt.Sprintf("a power of two, %d to %d", n.least, n.most)
	}
	return fmt.Sprintf("%d to %d", n.least, n.most)
}

type choice[T ~string] struct {
	field *T
	names []string
}

func oneOf[T ~string](field *T, values ...T) choice[T] {
	c := choice[T]{field: field}
	for _, value := range values {
		c.names = append(c.names, string(value))
	}
	return c
}

func (c choice[T]) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(c.names, text) {
		return fmt.Errorf("want %s; the nearest is %s", c.Accepts(), Nearest(text, c.names))
	}
	*c.field = T(text)
	return nil
}

func (c choice[T]) String() string { return string(*c.field) }

func (c choice[T]) Accepts() string {
	last := len(c.names) - 1
	return strings.Join(c.names[:last], ", ") + " or " + c.names[last]
}

// optional is a choice that can be taken back, with "auto" or nothing.
type optional struct{ choice[string] }

func (o optional) Set(text string) error {
	if text == "" || strings.EqualFold(text, "auto") {
		*o.field = ""
		return nil
	}
	return o.choice.Set(text)
}

// patterns is read by internal/kernelfilter, which takes any text.
type patterns struct{ field *string }

func (p patterns) Set(text string) error {
	*p.field = text
	return nil
}

func (p patterns) String() string { return *p.field }

func (patterns) Accepts() string { return "patterns as in suppressions, with commas between" }

// colorValue also takes 0 and 1, which is what people try first.
type colorValue struct{ choice[Color] }

func (c colorValue) Set(text string) error {
	switch on, ok := parseToggle(text); {
	case !ok:
		return c.choice.Set(text)
	case on:
		return c.choice.Set(string(ColorAlways))
	default:
		return c.choice.Set(string(ColorNever))
	}
}

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/interposer/options"
)

func flagName(key string) string { return "--" + strings.ReplaceAll(key, "_", "-") }

func isFlag(argument string) bool { return len(argument) > 1 && argument[0] == '-' }

// parseRunFlags turns the flags before the program into settings for HSASAN_OPTIONS.
func parseRunFlags(arguments []string) (settings, program []string, err error) {
	for len(arguments) > 0 && isFlag(arguments[0]) {
		if arguments[0] == "--" {
			arguments = arguments[1:]
			break
		}
		if isHelpFlag(arguments[0]) {
			return nil, nil, errHelp
		}
		var setting string
		if setting, arguments, err = parseFlag(arguments[0], arguments[1:]); err != nil {
			return nil, nil, err
		}
		settings = append(settings, setting)
	}
	if len(arguments) == 0 {
		return nil, nil, errors.New("no program to run: write hsasan run [OPTION...] -- PROGRAM [ARGUMENT...]")
	}
	return settings, arguments, nil
}

func parseFlag(flag string, following []string) (setting string, rest []string, err error) {
	var scratch options.Options
	name, value, hasValue := strings.Cut(flag, "=")
	if positive, negated := strings.CutPrefix(name, "--no-"); negated && !hasValue {
		if option, err := scratch.Lookup(positive); err == nil && option.Value.Set("0") == nil && (option.IsToggle() || option.Key == "color") {
			return option.Setting(), following, nil
		}
	}
	option, err := scratch.Lookup(name)
	if unknown, is := errors.AsType[*options.UnknownError](err); is {
		return "", nil, fmt.Errorf("unknown option %s; the nearest is %s", name, flagName(unknown.Nearest))
	}
	switch {
	case hasValue:
	case option.IsToggle() && (len(following) == 0 || !slices.Contains([]string{"0", "1"}, following[0])):
		value = "1"
	case len(following) == 0 || strings.HasPrefix(following[0], "--"):
		return "", nil, fmt.Errorf("%s needs a value: %s", name, option.Value.Accepts())
	default:
		value, following = following[0], following[1:]
	}
	if err := option.Value.Set(value); err != nil {
		return "", nil, fmt.Errorf("bad value %q for %s: %w", value, name, err)
	}
	return option.Setting(), following, nil
}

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

// flagTaker applies one flag, and returns the arguments that follow it and its value.
type flagTaker func(flag string, following []string) (rest []string, err error)

// flagPlace says where a command's flags may stand. They always end at "--".
type flagPlace bool

const (
	anywhere       flagPlace = false
	beforeOperands flagPlace = true
)

// parseArguments gives each flag to take, and returns the other arguments.
func parseArguments(arguments []string, place flagPlace, take flagTaker) (operands []string, err error) {
	for len(arguments) > 0 && err == nil {
		switch argument := arguments[0]; {
		case argument == "--":
			return append(operands, arguments[1:]...), nil
		case isHelpFlag(argument):
			err = errHelp
		case isFlag(argument):
			arguments, err = take(argument, arguments[1:])
		case place == beforeOperands:
			return arguments, nil
		default:
			operands, arguments = append(operands, argument), arguments[1:]
		}
	}
	return operands, err
}

// parseOptions turns the flags into settings for HSASAN_OPTIONS.
func parseOptions(arguments []string, place flagPlace) (settings, operands []string, err error) {
	operands, err = parseArguments(arguments, place, func(flag string, following []string) ([]string, error) {
		setting, rest, err := parseFlag(flag, following)
		settings = append(settings, setting)
		return rest, err
	})
	return settings, operands, err
}

func parseRunFlags(arguments []string) (settings, program []string, err error) {
	if settings, program, err = parseOptions(arguments, beforeOperands); err == nil && len(program) == 0 {
		err = errors.New("no program to run: write hsasan run [OPTION...] -- PROGRAM [ARGUMENT...]")
	}
	return settings, program, err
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

package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hsasan/hsasan/interposer/options"
)

const helpWidth = 80

func helpCommand(arguments []string) (int, error) {
	switch len(arguments) {
	case 0:
		fmt.Print(overview())
	case 1:
		c, err := findCommand(arguments[0])
		if err != nil {
			return statusUsage, err
		}
		fmt.Print(c.help())
	default:
		return statusUsage, errors.New("help takes one command")
	}
	return 0, nil
}

func overview() string {
	text := "hsasan finds memory bugs in AMD GPU programs, with no rebuild, and with no GPU\nif you have none.\n\n" +
		"Usage: hsasan COMMAND [ARGUMENT...]\n\nCommands:\n"
	for _, c := range commands() {
		text += fmt.Sprintf("  %-10s%s\n", c.name, c.summary)
	}
	return text + "\nExample: hsasan run --device=mock --detect-leaks -- ./app\n\"hsasan help run\" lists the options.\n"
}

func (c command) help() string {
	text := fmt.Sprintf("Usage: %s\n\n%s.\n", strings.TrimSpace("hsasan "+c.name+" "+c.arguments), c.summary)
	if c.details != nil {
		text += c.details()
	}
	return text
}

func runHelp() string {
	text := "\n" + wrap("", "Each option is also a key of "+options.Variable+", with _ for -, as in "+
		options.Variable+"=device=mock:detect_leaks=1. Flags win. A flag that takes 0 or 1 means 1 by itself.")
	defaults := options.Default()
	for _, group := range defaults.Table() {
		text += "\n" + group.Title + ":\n"
		for _, option := range group.Options {
			accepts := option.Value.Accepts()
			if value := option.Value.String(); value != "" {
				accepts += "; default " + value
			}
			heading := fmt.Sprintf("  %s  (%s)", flagName(option.Key), accepts)
			if len(heading) > helpWidth {
				heading = fmt.Sprintf("  %s\n%s", flagName(option.Key), wrap("      ", "("+accepts+")"))
			}
			text += strings.TrimSuffix(heading, "\n") + "\n" + wrap("      ", option.Help)
		}
	}
	return text + "\n" + wrap("", "The exit status is the program's, with --exitcode in place of 0 if any process reported a bug, "+
		"or else 3 if any needed something unsupported or had no code for the mock. 2 is a wrong option, 4 a failure of hsasan itself, "+
		"126 a program that cannot be run and 127 one that was not found.")
}

func wrap(indent, paragraph string) string {
	text, line := "", indent
	for word := range strings.FieldsSeq(paragraph) {
		if line != indent && len(line)+1+len(word) > helpWidth {
			text, line = text+line+"\n", indent
		}
		if line != indent {
			line += " "
		}
		line += word
	}
	return text + line + "\n"
}

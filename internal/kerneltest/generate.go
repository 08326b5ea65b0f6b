package kerneltest

import (
	_ "embed" // for the support code
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

//go:embed generated.h
var support string

// Words is how many 64-bit values each work-item of a generated kernel reads, and how many it writes.
const Words = 32

// Generate returns a program of random kernels named k0, k1 and so on. It has no undefined
// behaviour, so the GPU and the CPU must agree. On the CPU it filters standard input.
func Generate(seed uint64, kernels int) string {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	source := support
	var names []string
	for k := range kernels {
		// A kernel keeps to a few types, so that their operations combine.
		g.types = []string{"u32", pick(g, allTypes), pick(g, allTypes), allTypes[(int(seed)*kernels+k)%len(allTypes)]}
		source += fmt.Sprintf("DEFINE(k%d,\n%s)\n", k, g.block(10, 2))
		names = append(names, fmt.Sprintf("k%d_item", k))
	}
	return source + "MAIN(" + strings.Join(names, ", ") + ")\n"
}

var allTypes = strings.Fields("u8 i8 u16 i16 u32 i32 u64 i64 f16 f32 f64 u16x2 i16x2 f16x2 f32x2")

// Expression templates. In them $ is an expression of the same type, @ the type, # a constant,
// ? a condition and ~ an expression of any scalar type.
var (
	integerForms = []string{
		"$ + $", "$ - $", "$ * $", "$ & $", "$ | $", "$ ^ $", "$ + $ + $", "$ * $ + $", "($ & $) | $", "-1 ^ $", "$ * #", "$ + #",
		"shl($, $)", "shr($, $)", "shl($, #) + $", "shr($, #) & 0xff", "shr($, #) & #", "rotate($, $)", "quotient($, $)",
		"remainder($, $)", "quotient<@>($, #)", "least($, $)", "most($, $)", "least(most($, $), $)", "least<@>(most<@>($, 3), 100)",
		"high($, $)", "ones($)", "leading($)", "trailing($)", "__builtin_bswap64($) >> (64 - 8 * sizeof(@))",
		"__builtin_bitreverse32($)", "saturating_add($, $)", "saturating_sub($, $)", "(u32)($ & 0xffffff) * (u32)($ & 0xffffff) ^ $",
		"($ & 0xff00ff) | ($ & 0xff00ff00)", "pick(?, $, $)", "$ + (?)", "to<@>(~)", "to<@>(~)", "bits(~)", "called($, $)",
	}
	floatForms = []string{
		"$ + $", "$ - $", "$ * $", "$ * #", "-$ * magnitude($)", "$ * $ + $", "divide($, $)", "fused($, $, $)", "fused($, #, $)",
		"least($, $)", "most($, $)", "least<@>(most<@>($, 0), 1)", "root($)", "down($)", "up($)", "chop($)", "nearest($)",
		"scaled($, bits(~))", "pick(?, $, $)", "pick(?, -$, magnitude($))", "to<@>(~)", "to<@>(~)", "called($, $)",
	}
	pairForms = []string{
		"$ + $", "$ - $", "$ * $", "$ * $ + $", "-$ + $", "($).yx * $", "($).xx + ($).yy", "pair<@>(~, ~)", "pick(?, $, $)", "$ + #",
	}
	placeholder = regexp.MustCompile(`[$@#?~]`)
)

type generator struct {
	*rand.Rand
	types []string
}

func pick(g generator, options []string) string { return options[g.IntN(len(options))] }

func (g generator) block(statements, depth int) string {
	var text string
	for range statements {
		text += g.statement(depth) + "\n"
	}
	return text
}

func (g generator) statement(depth int) string {
	typ := pick(g, g.types)
	switch kind := g.IntN(10); {
	case kind == 0 && depth > 0:
		return fmt.Sprintf("if (%s) {\n%s} else {\n%s}", g.condition(1), g.block(2, depth-1), g.block(1, depth-1))
	case kind == 1 && depth > 0:
		return fmt.Sprintf("for (u32 n = %s %% 5; n; n--) {\n%sif (%s) break;\n}",
			g.expression("u32", 1), g.block(2, depth-1), g.condition(0))
	case kind == 2:
		return fmt.Sprintf("%s = bits(%s);", g.element(), g.scalar(2))
	case kind == 3:
		return fmt.Sprintf("%s += %s;", g.variable("u32"), g.element())
	}
	// Every result is folded into a hash, so that none is lost by being overwritten.
	variable := g.variable(typ)
	return fmt.Sprintf("%s = %s; hash = hash * 33 + bits(%s);", variable, g.expression(typ, 3), variable)
}

// element indexes a private array. The small one lives in registers, and the others in scratch.
func (g generator) element() string {
	return fmt.Sprintf(pick(g, []string{"few[%s %% 12]", "many[%s %% 80]", "bytes[%s %% 71]"}), g.expression("u32", 1))
}

func (g generator) variable(typ string) string { return fmt.Sprintf("%s_%d", typ, g.IntN(2)) }

func (g generator) scalar(depth int) string {
	typ := pick(g, g.types)
	if strings.HasSuffix(typ, "x2") {
		return g.expression(typ, depth) + pick(g, []string{".x", ".y"})
	}
	return g.expression(typ, depth)
}

func (g generator) condition(depth int) string {
	typ := strings.TrimSuffix(pick(g, g.types), "x2")
	operator := pick(g, []string{"<", "<=", "==", "!=", ">", ">="})
	return pick(g, []string{"", "!"}) + "(" + g.expression(typ, depth) + operator + g.expression(typ, depth) + ")"
}

func (g generator) constant(typ string) string {
	if typ[0] == 'f' {
		return "(" + typ[:3] + ")" + pick(g, []string{"0.5", "1.0", "-2.0", "4.0", "0.0", "3.25", "-1000.0", "0.001"})
	}
	return fmt.Sprintf("(%s)%d", strings.TrimSuffix(typ, "x2"), g.Int64()>>g.IntN(64)>>g.IntN(32)-3)
}

func (g generator) expression(typ string, depth int) string {
	forms := integerForms
	switch {
	case depth <= 0 && g.IntN(4) == 0:
		return fmt.Sprintf("from<%s>(uniform[%d])", typ, g.IntN(Words))
	case depth <= 0:
		return g.variable(typ)
	case strings.HasSuffix(typ, "x2"):
		forms = pairForms
	case typ[0] == 'f':
		forms = floatForms
	}
	return "((" + typ + ")(" + placeholder.ReplaceAllStringFunc(pick(g, forms), func(mark string) string {
		below := depth - 1 - g.IntN(2)
		switch mark {
		case "$":
			return g.expression(typ, below)
		case "#":
			return g.constant(typ)
		case "?":
			return g.condition(below)
		case "~":
			return g.scalar(below)
		}
		return typ
	}) + "))"
}

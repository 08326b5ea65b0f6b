package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	transferName = regexp.MustCompile(`^(?:s|s_buffer|flat|global|scratch|buffer|ds)_(load|store|read|write)(2|2st64|_addtid)?_` +
		`(lds_)?([us]?byte|[us]?short|dword(?:x\d+)?|[biu]\d+)(_d16|_d16_hi)?$`)
	dsAtomicName = regexp.MustCompile(`^ds_(add|r?sub|inc|dec|min|max|and|or|xor|mskor|cmpst|cmpstore|wrap|wrxchg|pk_add|cond_sub|sub_clamp)` +
		`(2|2st64)?(?:_rtn)?_(b?[biuf])(\d+)$`)
	atomicName = regexp.MustCompile(`^(?:s|s_buffer|flat|global|buffer)_atomic_` +
		`(swap|cmpswap|add|sub|[su]min|[su]max|and|or|xor|inc|dec|cond_sub|sub_clamp|(?:add|min|max|cmpswap)_f(?:32|64)|pk_add_b?f16)(?:_x2)?$`)
)

// respellings turn later generations' names into the pattern of gfx9's.
var respellings = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`_2addr_stride64`), "2st64"},
	{regexp.MustCompile(`_2addr`), "2"},
	{regexp.MustCompile(`storexchg`), "wrxchg"},
	{regexp.MustCompile(`_num_`), "_"},
	{regexp.MustCompile(`_dword_addtid`), "_addtid_b32"},
	{regexp.MustCompile(`(_d16|_d16_hi)(_[biu]\d+)$`), "$2$1"},
	{regexp.MustCompile(`atomic_csub`), "atomic_sub_clamp"},
	{regexp.MustCompile(`atomic_f(min|max|cmpswap)$`), "atomic_${1}_f32"},
	{regexp.MustCompile(`atomic_f(min|max|cmpswap)_x2$`), "atomic_${1}_f64"},
	{regexp.MustCompile(`atomic_(min|max)_i\d+$`), "atomic_s$1"},
	{regexp.MustCompile(`atomic_(min|max)_u\d+$`), "atomic_u$1"},
	{regexp.MustCompile(`(atomic_\w+)_[bu](32|64)$`), "$1"},
}

// transposingLoads lacks ds_read_b96_tr_b6, whose placement is not known well enough.
var transposingLoads = map[string]struct{ size, elementBits int }{
	"ds_read_b64_tr_b4": {8, 4}, "ds_read_b64_tr_b8": {8, 8}, "ds_read_b64_tr_b16": {8, 16},
	"global_load_tr_b64": {8, 8}, "global_load_tr_b128": {16, 16},
}

// memoryMeaning describes a load, store or atomic update, and is empty for anything else.
func memoryMeaning(name string) string {
	if load, ok := transposingLoads[name]; ok {
		return fmt.Sprintf("Load +size=%d +transposes=%d", load.size, load.elementBits)
	}
	for _, r := range respellings {
		name = r.pattern.ReplaceAllString(name, r.replacement)
	}
	if match := transferName.FindStringSubmatch(name); match != nil && name != "buffer_store_lds_dword" {
		return transferMeaning(match[1], match[4], match[5]) + addressing(match[2]) + word(match[3] != "", "+tolds +readsm0")
	}
	if match := dsAtomicName.FindStringSubmatch(name); match != nil {
		return "Update +atomic=" + dsAtomic(match[1], match[3], match[4]) + addressing(match[2]) + word(match[1] == "cmpst", "+expectedfirst")
	}
	if match := atomicName.FindStringSubmatch(name); match != nil {
		return "Update +atomic=" + match[1]
	}
	return ""
}

func word(wanted bool, text string) string {
	if wanted {
		return " " + text
	}
	return ""
}

func addressing(form string) string {
	return map[string]string{"2": " +pair=1", "2st64": " +pair=64", "_addtid": " +readsm0"}[form]
}

func transferMeaning(verb, unit, half string) string {
	operation := "Load"
	if verb == "store" || verb == "write" {
		operation = "Store"
	}
	size, _ := strconv.Atoi(strings.TrimLeft(unit, "biudworx"))
	switch {
	case strings.HasSuffix(unit, "byte"):
		size = 1
	case strings.HasSuffix(unit, "short"):
		size = 2
	case strings.HasPrefix(unit, "dword"):
		size = 4 * max(size, 1)
	default:
		size /= 8
	}
	return fmt.Sprintf("%s +size=%d", operation, size) + word(unit[0] == 'i' || unit == "sbyte" || unit == "sshort", "+signed") +
		word(half == "_d16", "+half=0") + word(half == "_d16_hi", "+half=1")
}

// dsAtomic spells a DS operation as the other memory instructions do.
func dsAtomic(operation, class, bits string) string {
	switch operation {
	case "cmpst", "cmpstore":
		operation = "cmpswap"
	case "wrxchg":
		operation = "swap"
	}
	switch {
	case strings.HasSuffix(class, "f"):
		return operation + "_" + class + bits
	case class == "i":
		return "s" + operation
	case operation == "min", operation == "max":
		return "u" + operation
	}
	return operation
}

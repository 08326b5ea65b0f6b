package isa

import (
	"fmt"
	"strings"

	"github.com/hsasan/hsasan/internal/target"
)

// The values of DPP.Control above the quad permutations. Row controls add a count from 1 to 15.
const (
	RowShiftLeft    = 0x100
	RowShiftRight   = 0x110
	RowRotateRight  = 0x120
	WaveShiftLeft   = 0x130
	WaveRotateLeft  = 0x134
	WaveShiftRight  = 0x138
	WaveRotateRight = 0x13c
	RowMirror       = 0x140
	RowHalfMirror   = 0x141
	RowBroadcast15  = 0x142
	RowBroadcast31  = 0x143
	RowNewBroadcast = 0x150 // row_share, on RDNA
	RowXor          = 0x160
)

// controlText returns "" for a control that means nothing.
func (d DPP) controlText(g target.Generation) string {
	c, count := d.Control, d.Control&15
	switch {
	case c < RowShiftLeft:
		return fmt.Sprintf("quad_perm:[%d,%d,%d,%d]", c&3, c>>2&3, c>>4&3, c>>6)
	case c < WaveShiftLeft && count != 0:
		return fmt.Sprintf("row_%s:%d", [...]string{"shl", "shr", "ror"}[c>>4&3], count)
	case g >= target.GFX10 && c >= RowNewBroadcast && c < RowXor+16:
		return fmt.Sprintf("row_%s:%d", [...]string{"xmask", "share"}[c>>4&1], count)
	case g >= target.GFX10 && c != RowMirror && c != RowHalfMirror:
	case c >= WaveShiftLeft && c <= WaveRotateRight && c%4 == 0:
		return "wave_" + [...]string{"shl", "rol", "shr", "ror"}[count/4] + ":1"
	case c >= RowMirror && c <= RowBroadcast31:
		return "row_" + [...]string{"mirror", "half_mirror", "bcast:15", "bcast:31"}[count]
	case c-count == RowNewBroadcast:
		return fmt.Sprintf("row_newbcast:%d", count)
	}
	return ""
}

func (d DPP) text(g target.Generation) string {
	inactive := flag(d.FetchInactive, "fi:1")
	if !d.Eights {
		return fmt.Sprintf(" %s row_mask:%#x bank_mask:%#x", d.controlText(g), d.RowMask, d.BankMask) + flag(d.BoundControl, "bound_ctrl:1") + inactive
	}
	lanes := make([]string, 8)
	for i := range lanes {
		lanes[i] = fmt.Sprint(d.Selectors >> (3 * i) & 7)
	}
	return " dpp8:[" + strings.Join(lanes, ",") + "]" + inactive
}

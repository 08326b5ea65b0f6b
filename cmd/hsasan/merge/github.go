package merge

import (
	"fmt"
	"strings"
)

// annotations writes a workflow command for each bug. Escaping keeps a name from starting another.
func annotations(bugs []*Bug) string {
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	var out strings.Builder
	for _, bug := range bugs {
		out.WriteString("::error ")
		message := bug.message()
		if anchor := bug.Anchor(); anchor != nil && anchor.InProject() {
			fmt.Fprintf(&out, "file=%s,line=%d,", property.Replace(anchor.File), anchor.Line)
			if anchor.Column > 0 {
				fmt.Fprintf(&out, "col=%d,", anchor.Column)
			}
		} else {
			message += "\n" + bug.Title()
		}
		fmt.Fprintf(&out, "title=%s::%s\n", property.Replace("hsasan: "+bug.Kind), data.Replace(message+"\nHit "+bug.Occurrences()+"."))
	}
	return out.String()
}

//go:build linux

package main

import (
	"bytes"
	"fmt"
	"html"
)

// The chart's measures, in pixels.
const (
	chartWidth, margin   = 940, 16
	toolX, timeX, peakX  = 282, 290, 630
	longestBar, barPitch = 220, 17
	groupGap, headHeight = 14, 44
)

// drawChart draws a bar of wall time and one of peak memory for each tool. Each
// workload has its own scales, so that one slow peer does not flatten the rest.
func drawChart(rows []row) []byte {
	var body bytes.Buffer
	label := func(x, y int, attributes, text string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y+11, attributes, html.EscapeString(text))
	}
	const bold = ` font-weight="bold"`
	label(timeX, margin, bold, "Wall time (shorter is better)")
	label(peakX, margin, bold, "Peak memory (shorter is better)")

	y := headHeight
	for _, r := range rows {
		var most cost
		for _, each := range r.results() {
			most.wall = max(most.wall, each.figures().wall)
			most.peakBytes = max(most.peakBytes, each.figures().peakBytes)
		}
		fmt.Fprintf(&body, `<path d="M%d %dH%d" stroke="#e3e6ea"/>`+"\n", margin, y-groupGap/2-2, chartWidth-margin)
		label(margin, y, bold, r.scenario.title)
		for i, each := range r.results() {
			colour, weight := "#aab2bd", ""
			if i == 0 {
				colour, weight = "#0b6bcb", bold
			}
			bar := func(x int, value, most int64, text string) {
				length := max(1, int(longestBar*value/max(most, 1)))
				fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, length, barPitch-4, colour)
				label(x+length+6, y, weight, text)
			}
			label(toolX, y, ` text-anchor="end"`+weight, each.tool)
			if each.failure != "" {
				label(timeX, y, ` font-style="italic"`, each.failure)
			} else {
				text := seconds(each.wall)
				if each.mismatch != "" {
					text += ", wrong rows"
				}
				bar(timeX, int64(each.wall), int64(most.wall), text)
				bar(peakX, each.peakBytes, most.peakBytes, mebibytes(each.peakBytes))
			}
			y += barPitch
		}
		y += groupGap
	}
	label(margin, y, ` fill="#5c6670"`, "Each workload is drawn to its own scale.")
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>Wall time and peak memory of athenaload and its peers</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, chartWidth, y+barPitch+margin, &body)
}
